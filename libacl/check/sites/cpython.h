/* Reading CPython's frames without its lock, its headers or its allocator. A thread's own frames,
 * and the code that they hold, do not change while it is in a call to C. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Characters of `width` bytes each, where Python keeps them. */
typedef struct PythonText {
    const void *data;
    size_t size; /* in bytes */
    uint32_t width;
} PythonText;

typedef struct PythonCall {
    const char *code;
    int offset; /* of the running instruction */
    const char *outer_frame;
} PythonCall;

/* The address of one of the interpreter's functions, or 0 if the process has none. */
uintptr_t cpython_find(void);

/* False also for a version or build that cannot be read. Once it turns false, what was read from
 * another thread than the main one may have been freed. */
bool cpython_is_running(void);

/* A place before this thread's innermost call. */
PythonCall cpython_calls(void);

/* Moves outwards; false at the end. */
bool cpython_next_call(PythonCall *call);

PythonText cpython_file(const PythonCall *call);
PythonText cpython_function(const PythonCall *call);

/* Takes time by the length of the function. It depends only on the offset and the next two. */
int cpython_line(const PythonCall *call);
int cpython_first_line(const PythonCall *call);
PythonText cpython_line_table(const PythonCall *call);
