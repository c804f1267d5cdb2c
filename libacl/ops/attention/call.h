/* Checks an attention call and brings it to the engine's normal form. */
#pragma once

#include "ops/attention/attention.h"

/* sparseMode */
enum {
    MASK_AND_TOKENS,
    MASK_ONLY,
    CAUSAL_FROM_START,
    CAUSAL_FROM_END,
    BAND_FROM_END,
    PREFIX_AND_MASK,
    PREFIX_COMPRESSED,
    LAST_IS_BAND,  /* and the other sequences are CAUSAL_FROM_END */
    FIRST_IS_BAND, /* and the others are CAUSAL_FROM_START */
};

Status read_problem(Plan *plan, const AttentionCall *call, Problem *problem);
