/* The registry with a list of its own, whose first entry is the model of AMX with a fault. */
#include "harness.h"

#define EACH_MICROKERNEL(f) f(halves) f(bytes) f(f32_generic) f(int8_generic)
#define cpu_has_all mock_has_all
#define cpu_request mock_request
#include "engines/gemm/registry.c" // NOLINT(bugprone-suspicious-include)

#define SIMD_GENERIC
#include "cpu/simd/amx.h"
#include "engines/gemm/integers.h"

#include <setjmp.h>

extern const Microkernel microkernel_bf16_amx_model_generic, microkernel_int8_amx_model_generic;

static enum { NO_FAULT, REFUSED, LAST_SUM, A_BY_COLUMNS, B_BY_COLUMNS } fault;
static int requests;

bool mock_has_all(CpuFeatures features) {
    return (features & ~CPU_AMX_BF16) == 0;
}

bool mock_request(CpuFeatures features) {
    requests += features != 0;
    return features == 0 || fault != REFUSED;
}

#define DEFINE_SUSPECT(stem, sound, Operand, of_matrix, ...)                                   \
    static Strip pack_a_##stem(const Matrix *a, Rectangle block, float *buffer) {              \
        Strip strip = (sound).pack_a(a, block, buffer);                                        \
        buffer[0] = fault == A_BY_COLUMNS && a->row_stride == 1 ? 0 : buffer[0];               \
        return strip;                                                                          \
    }                                                                                          \
    static void pack_b_##stem(const Matrix *b, int64_t row, int64_t column, Panels *to) {      \
        (sound).pack_b(b, row, column, to);                                                    \
        if (fault == B_BY_COLUMNS && ((const Operand *)(of_matrix))->row_stride == 1) {        \
            to->data[0] = 0;                                                                   \
        }                                                                                      \
    }                                                                                          \
    static void multiply_##stem(int64_t rows, Strip a, const Panels *b, const GemmResult *c) { \
        CHECK(fault != REFUSED);                                                               \
        (sound).multiply(rows, a, b, c);                                                       \
        if (fault == LAST_SUM) {                                                               \
            c->to[(rows - 1) * c->to_row + b->columns - 1] = 0;                                \
        }                                                                                      \
    }                                                                                          \
    const Microkernel microkernel_##stem = {.name = #stem,                                     \
                                            .needs = CPU_AMX_BF16,                             \
                                            .tile_rows = 32,                                   \
                                            .tile_columns = 32,                                \
                                            .pack_a = pack_a_##stem,                           \
                                            .pack_b = pack_b_##stem,                           \
                                            .multiply = multiply_##stem,                       \
                                            __VA_ARGS__}

static void multiply_skinny(const Matrix *b, int64_t row, int64_t column, const SkinnyProduct *p) {
    microkernel_int8_amx_model_generic.multiply_skinny(b, row, column, p);
}

#define TAKES(type, sums)                                                       \
    .a_dtypes = DTYPE_BIT(type), .b_dtypes = DTYPE_BIT(type), .packed = (type), \
    .accumulator = (sums)
DEFINE_SUSPECT(halves, microkernel_bf16_amx_model_generic, Matrix, b, TAKES(DT_BF16, DT_F32));
DEFINE_SUSPECT(bytes, microkernel_int8_amx_model_generic, Integers, b->data, TAKES(DT_I8, DT_I32),
               .multiply_skinny = multiply_skinny);

static const Microkernel *chosen(DType dtype) {
    const Microkernel *kernel = NULL;
    OK(settings_load());
    OK(choose_microkernel(dtype, dtype, dtype == DT_I8 ? DT_I32 : DT_F32, &kernel));
    return kernel;
}

static void halves_fall_back(void) {
    CHECK(chosen(DT_BF16) == &microkernel_f32_generic);
    const Microkernel *kernel;
    IS(ACL_ERROR_INVALID_PARAM, find_microkernel("halves", "the name", &kernel));
    SAYS("which this CPU cannot run");
}

static void both_fall_back(void) {
    halves_fall_back();
    CHECK(chosen(DT_I8) == &microkernel_int8_generic);
}

CASE(a_sound_entry_is_requested_once_when_first_needed) {
    CHECK(chosen(DT_F32) == &microkernel_f32_generic);
    IS(0, requests);
    for (int i = 0; i < 2; i++) {
        CHECK(chosen(DT_BF16) == &microkernel_halves);
        CHECK(chosen(DT_I8) == &microkernel_bytes);
        IS(2, requests);
    }
}

CASE(an_entry_that_the_system_refuses_never_runs) {
    fault = REFUSED;
    both_fall_back();
}

CASE(one_wrong_sum_fails_the_self_test) {
    fault = LAST_SUM;
    both_fall_back();
}

CASE(one_wrong_layout_of_a_fails_the_self_test) {
    fault = A_BY_COLUMNS;
    halves_fall_back();
}

CASE(one_wrong_layout_of_b_fails_the_self_test) {
    fault = B_BY_COLUMNS;
    both_fall_back();
}

static sigjmp_buf escape;

static void leave(int number) {
    siglongjmp(escape, number);
}

#define RAISES(wanted, ...)                                     \
    do {                                                        \
        switch (sigsetjmp(escape, 1)) {                         \
        case wanted:                                            \
            break;                                              \
        case 0:                                                 \
            __VA_ARGS__;                                        \
            __attribute__((fallthrough));                       \
        default:                                                \
            CHECK(!"another signal than " #wanted ", or none"); \
        }                                                       \
    } while (0)

static void forget_to_release(const AmxConfig *config) {
    AMX_STATE(amx);
    amx_configure(amx, config);
}

CASE(the_model_faults_where_a_cpu_would) {
    static AmxState amx;
    static float words[AMX_ROWS * AMX_WORDS];
    static const AmxConfig good = {1, .row_bytes = {64, 8, 64, 6, 32}, .rows = {3, 3, 2, 1, 2}};
    static const AmxConfig bad[] = {{.palette = 2},
                                    {1, .reserved = {[13] = 1}},
                                    {1, .row_bytes = {64}, .rows = {17}},
                                    {1, .row_bytes = {68}, .rows = {16}},
                                    {1, .row_bytes = {64}},
                                    {1, .rows = {16}},
                                    {1, .row_bytes = {[8] = 64}, .rows = {[8] = 16}}};
    signal(SIGILL, leave);
    signal(SIGSEGV, leave);
    for (volatile size_t i = 0; i < COUNT_OF(bad); i++) {
        RAISES(SIGSEGV, amx_configure(&amx, &bad[i]));
    }
    RAISES(SIGILL, amx_zero(&amx, 0));
    amx_configure(&amx, &good);
    amx_dot_bf16(&amx, 0, 1, 2);
    RAISES(SIGILL, amx_load(&amx, 5, words, 64));
    RAISES(SIGILL, amx_store(&amx, 3, words, 64));
    RAISES(SIGILL, amx_dot_bf16(&amx, 0, 2, 1));
    RAISES(SIGILL, amx_dot_i8(&amx, 0, 1, 4));
    amx_release(&amx);
    RAISES(SIGILL, amx_load(&amx, 0, words, 64));
    RAISES(SIGILL, forget_to_release(&good));
}

CASE(the_model_flushes_subnormals) {
    AMX_STATE(amx);
    amx_configure(amx, &(AmxConfig){1, .row_bytes = {12, 4, 12}, .rows = {1, 1, 1}});
    const uint32_t quarter_and_large = 0x7E803E80, least_normal = 0x0080, subnormal = 0x00400000;
    amx_load(amx, 1, &quarter_and_large, 0);
    amx_load(amx, 2, (uint32_t[]){least_normal, subnormal, least_normal << 16}, 0);
    amx_dot_bf16(amx, 0, 1, 2);
    float sums[3] = {-1, -1, -1};
    amx_store(amx, 0, sums, 0);
    amx_release(amx);
    CHECK(sums[0] == 0 && sums[1] == 0 && sums[2] == 1);
}
