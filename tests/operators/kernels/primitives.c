/* The SIMD primitives against scalar C. */
#include "base/half.h"
#include "check.h"

#include <math.h>
#include <sys/mman.h>
#include <unistd.h>

static vf32 random_vector(void) {
    static const float edges[] = {0, -0.0F, 0.5F, -0.5F, 2.5F, 65520, 0x1p23F, INFINITY, NAN};
    vf32 x = {0};
    for (int i = 0; i < LANES; i++) {
        uint32_t kind = random_bits() % 64;
        x[i] = kind < 9    ? edges[kind]
               : kind < 32 ? float_from_bits(random_bits())
                           : (float)(int32_t)random_bits() * 0x1p-24F;
    }
    return x;
}

static void check_lanes(vf32 a, vf32 b, vf32 c) {
    for (int i = 0; i < LANES; i++) {
        float x = a[i], y = b[i];
        CHECK(same(v_splat(x)[LANES - 1], x) && same(v_splat_f64(x)[1], x));
        CHECK(same(v_fma(a, b, c)[i], SIMD_FUSED_FMA ? fmaf(x, y, c[i]) : x * y + c[i]));
        CHECK(same(v_sqrt(a)[i], sqrtf(x)) && same(v_abs(a)[i], fabsf(x)));
        CHECK(same(v_round(a)[i], nearbyintf(x)) && same(v_trunc(a)[i], truncf(x)));
        CHECK(same(v_floor(a)[i], floorf(x)) && same(v_ceil(a)[i], ceilf(x)));
        CHECK(same(v_copysign(a, b)[i], copysignf(x, y)));
        CHECK(same(v_select(a < b, a, b)[i], x < y ? x : y));
        if (isnan(x) || isnan(y)) {
            CHECK(isnan(v_minimum(a, b)[i]) && isnan(v_maximum(a, b)[i]));
        } else {
            CHECK(v_min(a, b)[i] == fminf(x, y) && v_minimum(a, b)[i] == fminf(x, y));
            CHECK(v_max(a, b)[i] == fmaxf(x, y) && v_maximum(a, b)[i] == fmaxf(x, y));
        }
        CHECK(!(fabsf(x) < 0x1p31F) || v_to_i32(a)[i] == (int32_t)x);
        CHECK(v_from_i32((vi32)a)[i] == (float)(int32_t)float_bits(x));
        CHECK(same((i < LANES / 2 ? v_low_to_f64(a) : v_high_to_f64(a))[i % (LANES / 2)], x));
        CHECK(same(v_from_f64(v_low_to_f64(a), v_high_to_f64(a))[i], x));
        CHECK(same(f16_to_float(v_to_f16(a)[i]), f16_to_float(float_to_f16(x))));
        CHECK(v_to_bf16(a)[i] == float_to_bf16(x));
    }
}

static void check_across_lanes(void) {
    vf32 rows[LANES];
    for (int i = 0; i < LANES; i++) {
        vi32 one = v_lane_numbers() == i;
        CHECK(v_any(one) && !v_all(one) && v_all(one | ~one) && !v_any(one & ~one));
        vf32 x = v_select(one, v_splat(100), v_splat(1));
        CHECK(v_reduce_sum(x) == 99 + LANES && v_reduce_max(x) == 100 && v_reduce_min(-x) == -100);
        CHECK(v_reduce_sum_f64(v_low_to_f64(x) + v_high_to_f64(x)) == 99 + LANES);
        CHECK(isnan(v_reduce_max((vf32)one)) && isnan(v_reduce_min((vf32)one)));
        rows[i] = v_from_i32(v_lane_numbers() + i * LANES);
    }
    v_transpose(rows);
    for (int i = 0; i < LANES; i++) {
        CHECK(v_all(rows[i] == v_from_i32(v_lane_numbers() * LANES + i)));
    }
}

/* Every half, and the floats around the tie above it. */
static void check_halves(void) {
    for (int bits = 0; bits < 65536; bits++) {
        int lane = bits % LANES;
        vhalf half = {0};
        half[lane] = (uint16_t)bits;
        CHECK(same(v_from_f16(half)[lane], f16_to_float(bits)));
        CHECK(same(v_from_bf16(half)[lane], bf16_to_float(bits)));
        float tie = (f16_to_float(bits) + f16_to_float(bits + 1)) / 2;
        for (int step = -1; step <= 1; step++) {
            float x = float_from_bits(float_bits(tie) + step);
            CHECK(isnan(x) || v_to_f16(v_splat(x))[lane] == float_to_f16(x));
            x = float_from_bits(((uint32_t)bits << 16) + 0x8000 + step);
            CHECK(v_to_bf16(v_splat(x))[lane] == float_to_bf16(x));
        }
    }
}

static void check_partial_moves(void) {
    long page = sysconf(_SC_PAGESIZE);
    char *memory = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED && mprotect(memory + page, page, PROT_NONE) == 0);
    for (DType type = DT_F16; type <= DT_F32; type++) {
        for (int count = 0; count <= LANES; count++) {
            char *start = memory + page - count * float_size(type);
            vf32 x = v_from_i32(v_lane_numbers() + count);
            v_store_partial_as(type, start, x, count);
            vf32 expected = v_select(v_lane_numbers() < count, x, v_splat(0));
            CHECK(v_all(v_load_partial_as(type, start, count) == expected));
        }
    }
    munmap(memory, 2 * page);
}

void test_primitives(void) {
    for (int i = 0; i < 5000; i++) {
        check_lanes(random_vector(), random_vector(), random_vector());
    }
    check_across_lanes();
    check_halves();
    check_partial_moves();
}
