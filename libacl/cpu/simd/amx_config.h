/* The shapes of AMX's tiles. */
#pragma once

#include <stdint.h>

enum { AMX_TILES = 8, AMX_ROWS = 16, AMX_WORDS = 16, AMX_ROW_BYTES = 4 * AMX_WORDS };

typedef struct AmxConfig {
    uint8_t palette, start_row, reserved[14];
    uint16_t row_bytes[16];
    uint8_t rows[16];
} AmxConfig;

_Static_assert(sizeof(AmxConfig) == 64, "as ldtilecfg reads it");
