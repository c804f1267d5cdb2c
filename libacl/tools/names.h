/* The API's functions and statuses by name, for settings that users type. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct Name {
    const char *text; /* null at the end of a table */
    int32_t value;
} Name;

/* Generated from the public headers. A function's value is 1 if it can be made to fail. */
extern const Name function_names[], status_names[];

enum { NAME_CAPACITY = 128 };

/* The entry that is fewest edits from `text`, whatever its letter case. `text` is shorter than
 * NAME_CAPACITY. */
const Name *name_nearest(const Name *table, const char *text);
