#include "engines/map/table.h"

#include <string.h>

enum {
    PATTERNS = 1 << 16,
    BLOCK = 1024,
    GROUP = 8,
    LEAST_COST = 16,
    LEAST_ELEMENTS = 8 * PATTERNS
};

typedef uint16_t Bits __attribute__((aligned(1), may_alias));

/* Loads and stores are the limit, so neighbours share theirs. */
typedef uint16_t Group __attribute__((vector_size(2 * GROUP)));

/* A look-up takes about a cycle, and vectors of 16 lanes are as quick as that. */
bool is_worth_tabulating(const MapKernel *kernel, const Tensor *input, const Tensor *out) {
    return kernel->cost >= LEAST_COST && kernel->inputs == 1 && dtype_is_half(input->dtype) &&
           out->dtype == input->dtype && tensor_count(input) >= LEAST_ELEMENTS &&
           tensor_count(out) == tensor_count(input) && tensor_is_contiguous(input) &&
           tensor_is_contiguous(out) && selected_isa != ISA_AVX512;
}

static Status run_patterns(const void *parameters, const Work *work) {
    Bits *patterns = work_data(work, *(const Place *)parameters);
    for (int32_t bits = 0; bits < PATTERNS; bits++) {
        patterns[bits] = (uint16_t)bits;
    }
    return ACL_SUCCESS;
}

Status plan_every_pattern(Plan *plan, DType dtype, Tensor *patterns) {
    TRY(plan_temporary(plan, patterns, dtype, SHAPE(PATTERNS)));
    return STEP(plan, run_patterns, patterns->place, 1, PATTERNS, WRITES(patterns));
}

typedef struct LookUp {
    Place table, input, out;
    int64_t elements;
} LookUp;

static Status run_look_up(const void *parameters, const Work *work) {
    const LookUp *step = parameters;
    const Bits *table = work_data(work, step->table), *input = work_data(work, step->input);
    Bits *out = work_data(work, step->out);
    const int64_t end = min_i64(work->end * BLOCK, step->elements);
    int64_t at = work->begin * BLOCK;
    for (; at + GROUP <= end; at += GROUP) {
        uint64_t words[GROUP / 4];
        memcpy(words, input + at, sizeof words);
        Group found = {0};
#pragma GCC unroll 8
        for (int i = 0; i < GROUP; i++) {
            found[i] = table[(uint16_t)(words[i / 4] >> i % 4 * 16)];
        }
        memcpy(out + at, &found, sizeof found);
    }
    for (; at < end; at++) {
        out[at] = table[input[at]];
    }
    return ACL_SUCCESS;
}

Status plan_look_up(Plan *plan, const Tensor *table, const Tensor *input, const Tensor *out) {
    LookUp step = {table->place, input->place, out->place, tensor_count(out)};
    return STEP(plan, run_look_up, step, ceil_div(step.elements, BLOCK), 10L * BLOCK, READS(table),
                READS(input), WRITES(out));
}
