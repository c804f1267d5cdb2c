#include "engines/gemm/registry.h"

#include "base/util.h"
#include "cpu/product_features.h"
#include "engines/gemm/self_test.h"
#include "settings/settings.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

/* The list. Of those that suit a product, the first is chosen. */
#define FOR_EVERY_ISA(f, isa) \
    f(f32_##isa) f(int8_weights_##isa) f(int4_weights_##isa) f(int8_quads_##isa) f(int8_##isa)
#define FOR_EVERY_CPU(f) \
    FOR_EVERY_ISA(f, generic) f(bf16_amx_model_generic) f(int8_amx_model_generic)
#if defined(EACH_MICROKERNEL) /* by a build that links only one instruction set */
#elif defined(__x86_64__)
#define EACH_MICROKERNEL(f)                                                       \
    f(bf16_amx_avx512) f(int8_amx_avx512) f(bf16_avx512) FOR_EVERY_ISA(f, avx512) \
        f(bf16_subnormal_avx512) FOR_EVERY_ISA(f, avx2) FOR_EVERY_CPU(f)
#elif defined(__aarch64__)
#define EACH_MICROKERNEL(f) \
    f(bf16_mmla_neon) f(int8_mmla_neon) FOR_EVERY_ISA(f, neon) FOR_EVERY_CPU(f)
#else
#define EACH_MICROKERNEL(f) FOR_EVERY_CPU(f)
#endif

#define DECLARE(name) extern const Microkernel microkernel_##name;
#define ADDRESS(name) &microkernel_##name,
EACH_MICROKERNEL(DECLARE)
static const Microkernel *const microkernels[] = {EACH_MICROKERNEL(ADDRESS)};

static _Atomic uint64_t calls[COUNT_OF(microkernels)];

static bool is_forcing(void) {
    return settings()->microkernel[0] != '\0';
}

static size_t index_of(const Microkernel *kernel) {
    size_t i = 0;
    while (i + 1 < COUNT_OF(microkernels) && microkernels[i] != kernel &&
           microkernels[i]->shortcut != kernel) {
        i++;
    }
    return i;
}

/* For an entry whose features the CPU has. Threads that come at once each run the test. */
static SelfTest verdict_on(const Microkernel *kernel) {
    static _Atomic SelfTest verdicts[COUNT_OF(microkernels)];
    _Atomic SelfTest *verdict = &verdicts[index_of(kernel)];
    if (*verdict == SELF_TEST_NOT_RUN) {
        SelfTest found = cpu_request(kernel->needs) ? self_test(kernel) : SELF_TEST_FAILED;
        atomic_compare_exchange_strong(verdict, &(SelfTest){SELF_TEST_NOT_RUN}, found);
    }
    return *verdict;
}

static bool is_usable(const Microkernel *kernel) {
    return (kernel->isa == selected_isa || isa_usable(kernel->isa)) && cpu_has_all(kernel->needs) &&
           verdict_on(kernel) == SELF_TEST_PASSED;
}

const Microkernel *usable_microkernel(size_t index) {
    for (size_t i = 0; i < COUNT_OF(microkernels); i++) {
        if (is_usable(microkernels[i]) && index-- == 0) {
            return microkernels[i];
        }
    }
    return NULL;
}

Status find_microkernel(const char *name, const char *argument, const Microkernel **kernel) {
    const char *problem = "which is not a microkernel";
    for (size_t i = 0; i < COUNT_OF(microkernels); i++) {
        if (strcasecmp(name, microkernels[i]->name) == 0) {
            if (is_usable(microkernels[i])) {
                *kernel = microkernels[i];
                return ACL_SUCCESS;
            }
            problem = "which this CPU cannot run";
        }
    }
    char usable[32 * COUNT_OF(microkernels)] = "";
    for (size_t i = 0; i < COUNT_OF(microkernels); i++) {
        size_t length = strlen(usable);
        if (is_usable(microkernels[i])) {
            snprintf(usable + length, sizeof usable - length, " %s", microkernels[i]->name);
        }
    }
    return FAIL(ACL_ERROR_INVALID_PARAM, "%s is \"%.64s\", %s; use one of:%s", argument, name,
                problem, usable);
}

static bool takes(const Microkernel *kernel, DType a, DType b, DType accumulator) {
    return (kernel->a_dtypes & DTYPE_BIT(a)) != 0 && (kernel->b_dtypes & DTYPE_BIT(b)) != 0 &&
           kernel->accumulator == accumulator;
}

Status choose_microkernel(DType a, DType b, DType accumulator, const Microkernel **kernel) {
    if (is_forcing()) {
        TRY(find_microkernel(settings()->microkernel, "PYACL_MICROKERNEL", kernel));
        if (takes(*kernel, a, b, accumulator)) {
            return ACL_SUCCESS;
        }
    }
    for (size_t i = 0; i < COUNT_OF(microkernels); i++) {
        const Microkernel *entry = microkernels[i];
        if ((entry->isa != selected_isa && entry->isa != ISA_GENERIC) ||
            !takes(entry, a, b, accumulator) || !cpu_has_all(entry->needs | entry->prefers)) {
            continue;
        }
        SelfTest verdict = verdict_on(entry);
        if (verdict == SELF_TEST_NOT_RUN) {
            return OUT_OF_HOST_MEMORY();
        }
        if (verdict == SELF_TEST_PASSED) {
            *kernel = entry;
            return ACL_SUCCESS;
        }
    }
    return INVALID("the product of %s and %s, summed in %s, is not supported; cast the operands",
                   dtype_name(a), dtype_name(b), dtype_name(accumulator));
}

int64_t microkernel_strip_rows(const Microkernel *kernel) {
    for (int rows = MAX_STRIP_ROWS; rows > 0; rows -= GEMM_ALIGNMENT) {
        if (rows % (int)kernel->tile_rows == 0) {
            return rows;
        }
    }
    return MAX_STRIP_ROWS;
}

static _Atomic uint64_t *counter_of(const Microkernel *kernel) {
    return &calls[index_of(kernel)];
}

static void count_call(const Microkernel *kernel) {
    if (is_forcing()) {
        atomic_fetch_add_explicit(counter_of(kernel), 1, memory_order_relaxed);
    }
}

void microkernel_multiply(const Microkernel *kernel, int64_t rows, Strip a, const Panels *b,
                          const GemmResult *result) {
    count_call(kernel);
    kernel->multiply(rows, a, b, result);
}

void microkernel_multiply_skinny(const Microkernel *kernel, const Matrix *b, int64_t row,
                                 int64_t column, const SkinnyProduct *product) {
    count_call(kernel);
    kernel->multiply_skinny(b, row, column, product);
}

void microkernel_multiply_turned(const Microkernel *kernel, const Panels *a, const Matrix *b,
                                 Rectangle block, const GemmResult *result) {
    count_call(kernel);
    kernel->multiply_turned(a, b, block, result);
}

uint64_t microkernel_calls(const Microkernel *kernel) {
    return atomic_load_explicit(counter_of(kernel), memory_order_relaxed);
}
