/* Writing JSON. */
#pragma once

#include <stdio.h>

/* As a string in quotes, or null. Bytes that are not UTF-8 pass through: readers replace them. */
void json_write_string(FILE *file, const char *text);
