/* Attention for inference: sequences of several lengths, over plain, paged or quantised caches. */
#pragma once

#include "engines/attention/serving_call.h"

/* Checks every shape, length and block number. */
Status plan_serving(Plan *plan, const ServingCall *call);
