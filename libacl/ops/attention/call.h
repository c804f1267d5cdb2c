/* Checks an attention call and brings it to the engine's normal form. */
#pragma once

#include "ops/attention/attention.h"

/* sparseMode */
enum { MASK_AND_TOKENS, MASK_ONLY, CAUSAL_FROM_START, CAUSAL_FROM_END, BAND_FROM_END };

Status read_problem(Plan *plan, const AttentionCall *call, Problem *problem);
