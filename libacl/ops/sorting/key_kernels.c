#include "ops/sorting/key_kernels.h"

#include "engines/map/define.h"

/* `key` is an expression in the element's bits, `x`, and its top bit, `sign`. */
#define DEFINE_KEYS(name, Bits, key)                                                     \
    static void name(int64_t count, uint64_t *keys, const void *values, uint64_t flip) { \
        typedef Bits UNALIGNED Input;                                                    \
        __attribute__((unused)) const Bits sign = (Bits)1 << (8 * sizeof(Bits) - 1);     \
        INDEPENDENT for (int64_t at = 0; at < count; at++) {                             \
            const Bits x = ((const Input *)values)[at];                                  \
            keys[at] = (Bits)(key) ^ flip;                                               \
        }                                                                                \
    }

#define FLOAT_KEY(infinity) ((x & ~sign) > (infinity) ? sign | ~sign : x < sign ? x + sign : -x)

DEFINE_KEYS(keys_bool, uint8_t, x != 0)
DEFINE_KEYS(keys_u8, uint8_t, x)
DEFINE_KEYS(keys_i8, uint8_t, x ^ sign)
DEFINE_KEYS(keys_i16, uint16_t, x ^ sign)
DEFINE_KEYS(keys_i32, uint32_t, x ^ sign)
DEFINE_KEYS(keys_i64, uint64_t, x ^ sign)
DEFINE_KEYS(keys_f16, uint16_t, FLOAT_KEY(0x7C00))
DEFINE_KEYS(keys_bf16, uint16_t, FLOAT_KEY(0x7F80))
DEFINE_KEYS(keys_f32, uint32_t, FLOAT_KEY(0x7F800000))
DEFINE_KEYS(keys_f64, uint64_t, FLOAT_KEY(0x7FF0000000000000))

const KeysKernel PER_ISA(sort_keys) = {{
    [DT_BOOL] = keys_bool,
    [DT_U8] = keys_u8,
    [DT_I8] = keys_i8,
    [DT_I16] = keys_i16,
    [DT_I32] = keys_i32,
    [DT_I64] = keys_i64,
    [DT_F16] = keys_f16,
    [DT_BF16] = keys_bf16,
    [DT_F32] = keys_f32,
    [DT_F64] = keys_f64,
}};
