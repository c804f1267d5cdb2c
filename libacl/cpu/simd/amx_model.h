/* The primitives of amx.h in plain C. Misuse raises the signal that the instruction would. */
#pragma once

#include "cpu/simd/amx_config.h"
#include "cpu/simd/simd.h"

#include <float.h>
#include <signal.h>

typedef struct AmxState {
    AmxConfig config;
    uint32_t tiles[AMX_TILES][AMX_ROWS][AMX_WORDS];
} AmxState;

static inline void amx_require(bool condition, int signal_otherwise) {
    if (!condition) {
        raise(signal_otherwise);
    }
}

/* A CPU would go on, but would save 8 KiB more at each switch of threads. */
static inline void amx_require_released(AmxState *const *amx) {
    amx_require((*amx)->config.palette == 0, SIGILL);
}

#define AMX_STATE(name) \
    AmxState *const name __attribute__((cleanup(amx_require_released))) = &(AmxState){0}

static inline void amx_release(AmxState *amx) {
    memset(amx, 0, sizeof *amx);
}

static inline void amx_configure(AmxState *amx, const AmxConfig *config) {
    amx_release(amx);
    if (config->palette == 0) {
        return;
    }
    bool is_valid = config->palette == 1;
    for (size_t i = 0; i < sizeof config->reserved; i++) {
        is_valid &= config->reserved[i] == 0;
    }
    for (size_t i = 0; i < sizeof config->rows; i++) {
        is_valid &= config->rows[i] <= (i < AMX_TILES ? AMX_ROWS : 0) &&
                    config->row_bytes[i] <= AMX_ROW_BYTES &&
                    (config->rows[i] == 0) == (config->row_bytes[i] == 0);
    }
    amx_require(is_valid, SIGSEGV);
    amx->config = *config;
}

static inline void amx_require_words(const AmxState *amx, int tile) {
    amx_require(amx->config.rows[tile] != 0 && amx->config.row_bytes[tile] % 4 == 0, SIGILL);
}

static inline void amx_zero(AmxState *amx, int tile) {
    amx_require(amx->config.rows[tile] != 0, SIGILL);
    memset(amx->tiles[tile], 0, sizeof amx->tiles[tile]);
    amx->config.start_row = 0;
}

/* A load or store goes on from the row at which the last was interrupted. */
static inline int amx_first_row(AmxState *amx, int tile) {
    int first = amx->config.start_row;
    amx_require_words(amx, tile);
    amx_require(first < amx->config.rows[tile], SIGILL);
    amx->config.start_row = 0;
    return first;
}

static inline void amx_load(AmxState *amx, int tile, const void *from, int64_t stride) {
    for (int row = amx_first_row(amx, tile); row < amx->config.rows[tile]; row++) {
        memcpy(amx->tiles[tile][row], (const char *)from + row * stride,
               amx->config.row_bytes[tile]);
    }
}

#define amx_stream amx_load

static inline void amx_store(AmxState *amx, int tile, void *to, int64_t stride) {
    for (int row = amx_first_row(amx, tile); row < amx->config.rows[tile]; row++) {
        memcpy((char *)to + row * stride, amx->tiles[tile][row], amx->config.row_bytes[tile]);
    }
}

static inline void amx_begin_dot(AmxState *amx, int c, int a, int b) {
    const AmxConfig *config = &amx->config;
    amx_require_words(amx, c);
    amx_require_words(amx, a);
    amx_require_words(amx, b);
    amx_require(c != a && c != b && a != b && config->rows[c] == config->rows[a] &&
                    config->row_bytes[c] == config->row_bytes[b] &&
                    config->row_bytes[a] == 4 * config->rows[b],
                SIGILL);
    amx->config.start_row = 0;
}

static inline vf32 amx_flushed(vf32 x) {
    return (vf32)((vi32)x & ~((v_abs(x) < FLT_MIN) & INT32_MAX));
}

/* The even and the odd products are summed apart. Unlike a CPU's, a product is rounded before it
 * is added, which shows only if it is outside float32's normal range. */
static inline void amx_dot_bf16(AmxState *amx, int c, int a, int b) {
    amx_begin_dot(amx, c, a, b);
    for (int row = 0; row < amx->config.rows[c]; row++) {
        for (int column = 0; 4 * column < amx->config.row_bytes[c]; column += LANES) {
            vf32 even = {0}, odd = {0};
            for (int at = 0; at < amx->config.rows[b]; at++) {
                vu32 x = (vu32){0} + amx->tiles[a][row][at];
                vu32 y = (vu32)v_load(&amx->tiles[b][at][column]);
                even += amx_flushed((vf32)(x << 16)) * amx_flushed((vf32)(y << 16));
                odd += amx_flushed((vf32)(x & 0xFFFF0000)) * amx_flushed((vf32)(y & 0xFFFF0000));
                even = amx_flushed(even);
                odd = amx_flushed(odd);
            }
            uint32_t *sums = &amx->tiles[c][row][column];
            v_store(sums, amx_flushed(amx_flushed(v_load(sums)) + amx_flushed(even + odd)));
        }
    }
}

static inline void amx_dot_i8(AmxState *amx, int c, int a, int b) {
    amx_begin_dot(amx, c, a, b);
    for (int row = 0; row < amx->config.rows[c]; row++) {
        for (int at = 0; at < amx->config.rows[b]; at++) {
            for (int shift = 0; shift < 32; shift += 8) {
                int x = (int)((amx->tiles[a][row][at] >> shift & 0xFF) ^ 0x80) - 0x80;
                for (int column = 0; column < AMX_WORDS; column++) {
                    amx->tiles[c][row][column] +=
                        (uint32_t)x * (amx->tiles[b][at][column] >> shift & 0xFF);
                }
            }
        }
    }
}
