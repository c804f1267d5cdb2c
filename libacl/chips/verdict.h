/* Which limit a call meets, in words. */
#pragma once

#include "chips/tables.h"

typedef struct Verdict {
    const Limit *limit;   /* null if it meets none */
    const char *argument; /* the first that the limit asks about, or null */
    char text[MESSAGE_CAPACITY - 192];
} Verdict;

/* Null for a user's own operator. */
const ChipOperator *chip_operator_find(const char *name);

/* On the current chip. A refusal comes before a wrong result. It takes no lock. */
void verdict_on_operator(const ChipOperator *rules, GivenCall *call, Verdict *verdict);

/* On a runtime call. */
void verdict_on_call(const char *name, Verdict *verdict);

bool applies_to_this_chip(ChipSet chips);
