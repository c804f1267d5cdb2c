/* Each operator's latest plan, for loops that launch the same descriptors again and again. A handle
 * is never reused and names values that do not change, so equal handles mean an equal plan. */
#pragma once

#include "exec/executor.h"

enum { PLAN_CACHE_MAX_ARGUMENTS = 8 };

/* The first word of each argument as the caller gave it. */
typedef struct PlanKey {
    int64_t words[PLAN_CACHE_MAX_ARGUMENTS];
} PlanKey;

/* Guarded by handles_lock. */
typedef struct PlanCache {
    Executor *executor; /* a reference, or null */
    PlanKey key;
} PlanCache;

/* False if this operator's plans are not cached. */
bool plan_key_of(const Operator *op, const Argument *arguments, PlanKey *key);

/* A new reference to an executor for these arguments that no handle names, or null. */
Executor *plan_cache_find(const Operator *op, const PlanKey *key);

void plan_cache_keep(Executor *executor, const PlanKey *key);
