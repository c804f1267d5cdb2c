/* Calls that fail because PYACL_FAIL says so. */
#pragma once

#include "base/status.h"

extern bool injecting_failures;

Status failures_start(void);

/* Counts a call of the public function `name`, and fails if a rule chooses it. */
Status failures_enter(const char *name);
