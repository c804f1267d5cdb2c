/* The sizes of attention, wherever its inputLayout puts them. */
#pragma once

#include "chips/given.h"

/* Each is NaN if the call does not say. */
typedef struct AttentionSizes {
    double batch, heads, kv_heads, query_length, key_length, head_size, value_head_size;
} AttentionSizes;

/* The operator has the parameters query, key, value and inputLayout. */
AttentionSizes given_attention(const GivenCall *call);
