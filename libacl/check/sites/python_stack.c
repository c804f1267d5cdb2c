/* Python reuses the addresses of objects that it frees. So an address only picks a place in a
 * cache here, and the contents are compared, unless the code is that of an installed file. */
#include "check/sites/python_stack.h"

#include "base/util.h"
#include "check/sites/cpython.h"
#include "check/sites/modules.h"

#include <limits.h>
#include <string.h>

enum { CACHE_BITS = 11, REMEMBERED_FRAMES = 384 };

typedef struct Name {
    Interned original, utf8;
    uint32_t width;
    bool is_library, is_package, is_installed; /* if taken as a file's */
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
        const char *file = interned_bytes(utf8);
        bool is_library = python_file_is_library(file);
        *name = (Name){intern(text.data, text.size),
                       utf8,
                       text.width,
                       is_library,
                       is_in_package(file),
                       is_library && file[0] == '/' && strstr(file, "/torchinductor_") == NULL};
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

static PythonFrame frame_of(const PythonCall *call, Interned file) {
    return (PythonFrame){file, name_of(cpython_function(call)).utf8, line_of(call)};
}

typedef struct KnownCall {
    PythonParts parts;
    PythonFrame frame;
    bool is_library, is_package, is_installed;
} KnownCall;

static const KnownCall *known_call(const PythonCall *call) {
    static KnownCall calls[1 << CACHE_BITS];
    KnownCall *known = &calls[place_of(call->code + call->offset)];
    PythonParts parts = cpython_parts(call);
    if (!known->is_installed || memcmp(&known->parts, &parts, sizeof parts) != 0) {
        Name file = name_of(cpython_file(call));
        PythonFrame frame = frame_of(call, file.utf8);
        *known = (KnownCall){parts, frame, file.is_library, file.is_package, file.is_installed};
    }
    return known;
}

/* One operator makes a dozen calls from the same place, so the last stack is kept with its frames.
 */
static struct {
    PythonStack stack;
    uint64_t version;
    int depth, user_count;
    const char *end; /* the first frame that was not read */
    struct UserCall {
        PythonCall call;
        PythonFrame frame;
    } of_user[PYTHON_FRAMES_OF_A_KIND];
    PythonTrace traces[REMEMBERED_FRAMES];
} last;

/* Libraries' code lasts, so there the addresses are enough. */
static bool is_at_last_stack(bool trusts_addresses) {
    if (last.depth < 0 || !cpython_is_at(last.traces, last.depth, last.end)) {
        return false;
    }
    for (int i = 0; i < last.user_count && !trusts_addresses; i++) {
        const struct UserCall *seen = &last.of_user[i];
        PythonFrame frame = frame_of(&seen->call, name_of(cpython_file(&seen->call)).utf8);
        if (memcmp(&frame, &seen->frame, sizeof frame) != 0) {
            return false;
        }
    }
    return true;
}

static void read_stack(void) {
    last.depth = -1; /* in case reading faults */
    last.version++;
    last.stack = (PythonStack){0};
    int of_libraries = 0, of_packages = 0, of_user = 0;
    PythonCall call = cpython_calls();
    while (of_user < PYTHON_FRAMES_OF_A_KIND && cpython_next_call(&call)) {
        const KnownCall *known = known_call(&call);
        if (!known->is_library) {
            last.of_user[of_user] = (struct UserCall){call, known->frame};
        }
        int earlier = known->is_library ? of_libraries++ : of_user++;
        if ((known->is_package ? of_packages++ : earlier) < PYTHON_FRAMES_OF_A_KIND) {
            last.stack.frames[last.stack.count++] = known->frame;
        }
    }
    last.user_count = of_user;
    last.end = call.outer_frame;
    last.depth = cpython_trace(last.traces, REMEMBERED_FRAMES, last.end);
}

const PythonStack *python_stack_capture(bool trusts_addresses, uint64_t *version) {
    if (cpython_calls().outer_frame == NULL) {
        return NULL;
    }
    if (!is_at_last_stack(trusts_addresses)) {
        read_stack();
    }
    *version = last.version;
    return &last.stack;
}
