/* Python reuses the addresses of objects that it frees. So an address only picks a place in a
 * cache here, and the contents are compared. */
#include "check/sites/python_stack.h"

#include "base/util.h"
#include "check/sites/cpython.h"
#include "check/sites/modules.h"

#include <limits.h>
#include <string.h>

enum { CACHE_BITS = 11, REMEMBERED_CALLS = 256 };

typedef struct Name {
    Interned original, utf8;
    uint32_t width;
    bool is_library, is_package; /* if taken as a file's */
} Name;

typedef struct Line {
    Interned table;
    int first_line, offset, line;
} Line;

static Name names[1 << CACHE_BITS];
static Line lines[1 << CACHE_BITS];

static size_t place_of(const void *address) {
    return (uintptr_t)address * 0x9E3779B97F4A7C15 >> (64 - CACHE_BITS);
}

static char *put_utf8(char *out, uint32_t character) {
    /* Python keeps a file name's undecodable bytes as U+DC80 to U+DCFF. */
    if (character < 0x80 || (character >= 0xDC80 && character <= 0xDCFF)) {
        *out++ = (char)character;
        return out;
    }
    int trailing = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
    *out++ = (char)(0xFF80 >> trailing | character >> 6 * trailing);
    while (trailing-- > 0) {
        *out++ = (char)(0x80 | (character >> 6 * trailing & 0x3F));
    }
    return out;
}

/* Cut off at the length of the longest path. */
static Interned intern_utf8(PythonText text) {
    static char buffer[PATH_MAX + 4];
    char *out = buffer;
    for (size_t i = 0; i * text.width < text.size && out < buffer + PATH_MAX; i++) {
        out = put_utf8(out, text.width == 1   ? ((const uint8_t *)text.data)[i]
                            : text.width == 2 ? ((const uint16_t *)text.data)[i]
                                              : ((const uint32_t *)text.data)[i]);
    }
    return intern(buffer, (size_t)(out - buffer));
}

/* Wherever the package is installed, the runtime is inside it. */
static bool is_in_pyacl(const char *file) {
    const char *folder = runtime_folder(), *end = strstr(folder, "/pyacl/toolkit/lib64/");
    return end != NULL && strncmp(file, folder, (size_t)(end - folder) + strlen("/pyacl/")) == 0;
}

bool python_file_is_library(const char *file) {
    static const char *const signs[] = {"/site-packages/", "/dist-packages/", "/lib/python3.",
                                        "/lib64/python3.", "<frozen ",        "<eval_with_key>",
                                        "/torchinductor_"};
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        if (strstr(file, signs[i]) != NULL) {
            return true;
        }
    }
    return is_in_pyacl(file);
}

bool python_stack_has_users(const PythonStack *stack) {
    for (uint64_t i = 0; i < stack->count; i++) {
        if (!python_file_is_library(interned_bytes(stack->frames[i].file))) {
            return true;
        }
    }
    return false;
}

static bool is_in_package(const char *file) {
    return (strstr(file, "/site-packages/") != NULL || strstr(file, "/dist-packages/") != NULL) &&
           strstr(file, "-packages/torch/") == NULL &&
           strstr(file, "-packages/torch_npu/") == NULL &&
           strstr(file, "-packages/pyacl_") == NULL && !is_in_pyacl(file);
}

static Name name_of(PythonText text) {
    Name *name = &names[place_of(text.data)];
    if (name->width != text.width || !interned_equals(name->original, text.data, text.size)) {
        Interned utf8 = intern_utf8(text);
        *name = (Name){intern(text.data, text.size), utf8, text.width,
                       python_file_is_library(interned_bytes(utf8)),
                       is_in_package(interned_bytes(utf8))};
    }
    return *name;
}

static int line_of(const PythonCall *call) {
    Line *known = &lines[place_of(call->code + call->offset)];
    PythonText table = cpython_line_table(call);
    int first_line = cpython_first_line(call);
    if (known->offset != call->offset || known->first_line != first_line ||
        !interned_equals(known->table, table.data, table.size)) {
        *known =
            (Line){intern(table.data, table.size), first_line, call->offset, cpython_line(call)};
    }
    return known->line;
}

/* One operator makes a dozen calls from the same place, so the last stack is kept with its calls.
 */
static struct {
    PythonStack stack;
    int depth;
    bool is_whole; /* no call is outside these */
    struct Seen {
        const char *code;
        int offset;
        const PythonFrame *of_user;
    } calls[REMEMBERED_CALLS];
} last;

static PythonFrame frame_of(const PythonCall *call, Interned file) {
    return (PythonFrame){file, name_of(cpython_function(call)).utf8, line_of(call)};
}

/* Libraries' code lasts, so there the addresses are enough. */
static bool is_at_last_stack(void) {
    PythonCall call = cpython_calls();
    for (const struct Seen *seen = last.calls; seen < last.calls + last.depth; seen++) {
        if (!cpython_next_call(&call) || call.code != seen->code || call.offset != seen->offset) {
            return false;
        }
        if (seen->of_user != NULL) {
            PythonFrame frame = frame_of(&call, name_of(cpython_file(&call)).utf8);
            if (memcmp(&frame, seen->of_user, sizeof frame) != 0) {
                return false;
            }
        }
    }
    return last.depth > 0 && !(last.is_whole && cpython_next_call(&call));
}

void python_stack_capture(PythonStack *stack) {
    if (is_at_last_stack()) {
        *stack = last.stack;
        return;
    }
    last.depth = 0; /* in case reading faults */
    int of_libraries = 0, of_packages = 0, of_user = 0, depth = 0;
    PythonCall call = cpython_calls();
    for (; of_user < PYTHON_FRAMES_OF_A_KIND && cpython_next_call(&call); depth++) {
        Name file = name_of(cpython_file(&call));
        if (depth < REMEMBERED_CALLS) {
            last.calls[depth] = (struct Seen){
                call.code, call.offset, file.is_library ? NULL : &last.stack.frames[stack->count]};
        }
        int earlier = file.is_library ? of_libraries++ : of_user++;
        if ((file.is_package ? of_packages++ : earlier) < PYTHON_FRAMES_OF_A_KIND) {
            stack->frames[stack->count++] = frame_of(&call, file.utf8);
        }
    }
    last.stack = *stack;
    last.is_whole = of_user < PYTHON_FRAMES_OF_A_KIND;
    last.depth = depth <= REMEMBERED_CALLS ? depth : 0;
}
