/* Intel's AMX: eight tiles of up to 16 rows of 64 bytes. With AVX-512 these are the instructions,
 * and elsewhere a model of them. A tile's number must be a constant.
 *
 *   AMX_STATE(amx)                      declares what the others take first
 *   amx_configure(amx, config)          gives the tiles their shapes, and zeroes them
 *   amx_release(amx)                    must follow before the state's scope ends
 *   amx_zero(amx, tile)
 *   amx_load(amx, tile, from, stride)   the stride counts bytes
 *   amx_stream(amx, tile, from, stride) the same, for what is not worth the first-level cache
 *   amx_store(amx, tile, to, stride)
 *   amx_dot_bf16(amx, c, a, b)          c += a b, with subnormal inputs and sums as zero. A word of
 *                                       a or b holds neighbours in depth
 *   amx_dot_i8(amx, c, a, b)            the same in int32, for a signed a and an unsigned b
 */
#pragma once

#include "cpu/simd/amx_config.h"

#include <stddef.h>

#if defined(SIMD_AVX512) && !defined(AVX512_MODEL)
typedef struct AmxState AmxState;
#define AMX_STATE(name) AmxState *const name = NULL

/* Not the intrinsics: those of GCC 12 do not say that they touch memory, so stores that they need
 * may be moved or dropped. */
#define AMX_(amx, text, ...)                               \
    do {                                                   \
        (void)(amx);                                       \
        __asm__ volatile(text : : __VA_ARGS__ : "memory"); \
    } while (0)
#define AMX_MOVE_(amx, text, tile, address, stride) \
    AMX_(amx, text, "i"(tile), "r"(address), "r"((int64_t)(stride)))
#define AMX_DOT_(amx, name, c, a, b) \
    AMX_(amx, name " %%tmm%c2, %%tmm%c1, %%tmm%c0", "i"(c), "i"(a), "i"(b))

#define amx_configure(amx, config) AMX_(amx, "ldtilecfg (%0)", "r"(config))
#define amx_release(amx) AMX_(amx, "tilerelease", "i"(0))
#define amx_zero(amx, tile) AMX_(amx, "tilezero %%tmm%c0", "i"(tile))
#define amx_load(amx, ...) AMX_MOVE_(amx, "tileloadd (%1,%2,1), %%tmm%c0", __VA_ARGS__)
#define amx_stream(amx, ...) AMX_MOVE_(amx, "tileloaddt1 (%1,%2,1), %%tmm%c0", __VA_ARGS__)
#define amx_store(amx, ...) AMX_MOVE_(amx, "tilestored %%tmm%c0, (%1,%2,1)", __VA_ARGS__)
#define amx_dot_bf16(amx, ...) AMX_DOT_(amx, "tdpbf16ps", __VA_ARGS__)
#define amx_dot_i8(amx, ...) AMX_DOT_(amx, "tdpbsud", __VA_ARGS__)
#else
#include "cpu/simd/amx_model.h"
#endif
