/* The types that can be called by name. */
#pragma once

#include "plan/single_type.h"

/* Generated, and sorted by name. */
extern const SingleType *const single_types[];
extern const size_t single_type_count;

/* The one way from a name to a type, which lives for ever; null if there is none. */
const SingleType *single_type_find(const char *name);
