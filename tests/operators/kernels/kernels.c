/* Copy, convert and arithmetic kernels against naive loops, on misaligned memory. */
#include "base/half.h"
#include "check.h"
#include "engines/map/define.h"
#include "engines/map/move.h"

extern const CopyKernels PER_ISA(copy_kernels);
extern const ConvertKernels PER_ISA(convert_kernels);
extern const MapKernel PER_ISA(map_add), PER_ISA(map_sub), PER_ISA(map_mul), PER_ISA(map_div),
    PER_ISA(map_add_scaled);

enum { BYTES = 1 << 19, COUNT = 555 };
static char source[BYTES], actual[BYTES], expected[BYTES];
static const int64_t sizes[] = {1, 1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 8, 8, 16};

static void check_tile(int log_size, int64_t rows, int64_t columns) {
    int64_t size = 1 << log_size;
    const int64_t strides[][2] = {{columns + 1, 1}, {1, rows + 2}, {2 * columns, 2}, {1, 0}, {0, 0},
                                  {0, 1},           {1, -rows},    {-columns, -1}};
    const int64_t *to = strides[random_bits() % 3], *from = strides[random_bits() % 8];
    const char *start = source + BYTES / 2 + 1;
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t column = 0; column < columns; column++) {
            memcpy(expected + 3 + (row * to[0] + column * to[1]) * size,
                   start + (row * from[0] + column * from[1]) * size, size);
        }
    }
    PER_ISA(copy_kernels)
        .tile[log_size](rows, columns, actual + 3, to[0] * size, to[1] * size, start,
                        from[0] * size, from[1] * size);
    CHECK(memcmp(actual, expected, 2 * (rows + 2) * (columns + 2) * size + 64) == 0);
}

static void check_copies(void) {
    for (int i = 0; i < 4000; i++) {
        check_tile(i % 5, random_bits() % 80, random_bits() % 80);
        check_tile(i % 5, random_bits() % 300, random_bits() % 12);
    }
    for (int i = 0; i < 1000; i++) {
        int64_t offset = random_bits() % 64, bytes = random_bits() % 400;
        memcpy(expected + offset, source + i, bytes);
        PER_ISA(copy_kernels).stream(actual + offset, source + i, bytes);
        PER_ISA(copy_kernels).stream_fence();
        CHECK(memcmp(actual, expected, 1024) == 0);
    }
}

typedef long double _Complex Number;

static Number get(DType type, const char *from) {
    union {
        uint8_t u8;
        int8_t i8;
        uint16_t u16;
        int16_t i16;
        uint32_t u32;
        int32_t i32;
        uint64_t u64;
        int64_t i64;
        float f32;
        double f64;
        Complex64 c64;
        Complex128 c128;
    } x = {.c128 = 0};
    memcpy(&x, from, sizes[type]);
    const Number as[] = {x.u8 != 0,
                         x.u8,
                         x.i8,
                         x.u16,
                         x.i16,
                         x.u32,
                         x.i32,
                         x.u64,
                         x.i64,
                         f16_to_float(x.u16),
                         bf16_to_float(x.u16),
                         x.f32,
                         x.f64,
                         x.c64,
                         x.c128};
    return as[type];
}

static Number cast(Number z, DType from, DType to) {
    long double x = __real__ z;
    if (to == DT_BOOL || to >= DT_F16) {
        const Number as[] = {f16_to_float(float_to_f16((float)x)),
                             bf16_to_float(float_to_bf16((float)x)),
                             (float)x,
                             (double)x,
                             (Complex64)z,
                             (Complex128)z};
        return to == DT_BOOL ? z != 0 : as[to - DT_F16];
    }
    bool through_i32 = from >= DT_F16 && (to == DT_I8 || sizes[to] == 2 || to == DT_I32);
    long double low = through_i32 ? -0x1p31L : -0x1p63L;
    long double high = from < DT_F16 || to == DT_U64 ? 0x1p64L : -low;
    x = x >= low && x < high ? x : low;
    uint64_t bits = x < 0 ? (uint64_t)(int64_t)x : (uint64_t)x;
    return get(to, (const char *)&bits);
}

static bool same_number(Number a, Number b) {
    return same(__real__ a, __real__ b) && same(__imag__ a, __imag__ b);
}

static void check_conversion(DType from, DType to, const char *in) {
    PER_ISA(convert_kernels).convert[from][to](COUNT, actual + 1, (const void *[]){in});
    for (int i = 0; i < COUNT; i++) {
        CHECK(same_number(get(to, actual + 1 + i * sizes[to]),
                          cast(get(from, in + i * sizes[from]), from, to)));
    }
}

static Number apply(int operation, Number a, Number b, Number c) {
    const Number results[] = {a + b, a - b, a * b, a / b, a + c * b};
    return results[operation];
}

/* The first half of the inputs is random bits. The second is small numbers, with exact results. */
static void check_arithmetic(int operation, MapFunction *function, DType type) {
    int64_t size = sizes[type];
    char *x = expected + 1;
    memcpy(x, source, size * 2 * COUNT);
    for (int i = 0; i < COUNT; i++) {
        Complex128 value = __builtin_complex((double)(1 << i % 3), (double)(1 << i % 3) * (i % 2));
        MapFunction *convert = PER_ISA(convert_kernels).convert[DT_C128][type];
        if (convert) {
            convert(1, x + (COUNT + i) * size, (const void *[]){&value});
        } else {
            memcpy(x + (COUNT + i) * size, &value, size);
        }
    }
    memcpy(actual + 1, x, size * 2 * COUNT);
    function(2 * COUNT - 5, actual + 1, (const void *[]){actual + 1, x + size, x + 5 * size});
    for (int i = 0; i < 2 * COUNT - 5; i++) {
        const char *a = x + i * size, *b = a + size, *c = a + 5 * size;
        char alone[16];
        function(1, alone, (const void *[]){a, b, c});
        CHECK(same_number(get(type, alone), get(type, actual + 1 + i * size)));
        CHECK(i < COUNT ||
              get(type, alone) == apply(operation, get(type, a), get(type, b), get(type, c)));
    }
}

DEFINE_PREDICATE(test_equal, 2, 0, (reals, a == b), (ints, a == b), (u8, a == b),
                 (boolean, a == b));

void test_kernels(void) {
    for (int i = 0; i < BYTES; i++) {
        source[i] = (char)random_bits();
    }
    check_copies();
    static double moderate[2 * COUNT];
    for (int i = 0; i < 2 * COUNT; i++) {
        moderate[i] = __builtin_ldexp((int32_t)random_bits(), i % 70 - 34) * (i % 9 > 1);
    }
    const MapKernel *kernels[] = {&PER_ISA(map_add), &PER_ISA(map_sub), &PER_ISA(map_mul),
                                  &PER_ISA(map_div), &PER_ISA(map_add_scaled)};
    for (DType from = 0; from <= DT_C128; from++) {
        for (DType to = 0; to <= DT_C128; to++) {
            if (from != to) {
                check_conversion(from, to, source + 1);
                check_conversion(from, to, (const char *)moderate);
            }
        }
        for (int i = 0; i < 5; i++) {
            if (from >= DT_F16 || (i != 3 && (from == DT_I32 || from == DT_I64))) {
                check_arithmetic(i, kernels[i]->by_dtype[from], from);
            }
        }
    }
    PER_ISA(map_test_equal).by_dtype[DT_BOOL](3, actual, (const void *[]){"\0\2\4", "\1\7\0"});
    CHECK(memcmp(actual, "\0\1\0", 3) == 0);
}
