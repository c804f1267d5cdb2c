/* The calling thread's Python stack. Under the sites' lock. */
#pragma once

#include "check/sites/intern.h"

/* So many frames of libraries are kept, and as many others, so that the user's line is there. So
 * are as many of packages: installed libraries other than PyTorch, whose own frames may be many. */
enum { PYTHON_FRAMES_OF_A_KIND = 4 };

typedef struct PythonFrame {
    Interned file, function; /* in UTF-8 */
    int32_t line;
} PythonFrame;

typedef struct PythonStack {
    PythonFrame frames[3 * PYTHON_FRAMES_OF_A_KIND];
    uint64_t count;
} PythonStack;

bool python_file_is_library(const char *file);

bool python_stack_has_users(const PythonStack *stack);

/* Innermost first, or null. It is valid until the next call, and its `version` changes whenever it
 * does. With `trusts_addresses`, frames just like the last call's are taken to run the same code.
 */
const PythonStack *python_stack_capture(bool trusts_addresses, uint64_t *version);
