/* What the checker is told about a chip's limits. Call nothing here unless `checking` is set. */
#pragma once

#include "check/check.h"

/* This thread's call meets a limit. `argument` may be null. */
void check_not_on_chip(const char *argument, const char *message, const char *fix);

/* `index` is the operator's own in every process. */
void check_operator_used(size_t index, bool has_evidence);
