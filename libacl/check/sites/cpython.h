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

/* A frame's words, as they were. */
typedef struct PythonTrace {
    const char *frame, *code;
    uintptr_t instruction;
} PythonTrace;

/* Notes this thread's frames, innermost first and up to `end`, which may be null. Gives their
 * number, or -1 if there is no room. */
int cpython_trace(PythonTrace *traces, int capacity, const char *end);

/* Whether cpython_trace would give the same again. The code at those addresses may be new. */
bool cpython_is_at(const PythonTrace *traces, int count, const char *end);

PythonText cpython_file(const PythonCall *call);
PythonText cpython_function(const PythonCall *call);

/* Takes time by the length of the function. It depends only on the offset and the next two. */
int cpython_line(const PythonCall *call);
int cpython_first_line(const PythonCall *call);
PythonText cpython_line_table(const PythonCall *call);

/* The objects that the functions above read, by their addresses. It has no padding. */
typedef struct PythonParts {
    const void *code, *file, *function, *line_table;
    int first_line, offset;
} PythonParts;

PythonParts cpython_parts(const PythonCall *call);
