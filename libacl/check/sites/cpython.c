#include "check/sites/cpython.h"

#include "base/util.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#define FIELD(type, object, offset) (*(type const *)((const char *)(object) + (offset)))

/* The same in every version here. */
enum {
    OBJECT_TYPE = 8,
    OBJECT_LENGTH = 16,
    BYTES_DATA = 32,
    STR_STATE = 32,
    STR_IS_COMPACT = 1 << 5,
    STR_IS_ASCII = 1 << 6,
    OWNED_BY_GENERATOR = 1,
    OWNED_BY_C = 3, /* or more */
    INSTRUCTION_SIZE = 2,
    REFERENCE_TAGS = 3,
    NONE = -1,
};

/* Offsets in a 64-bit release build. */
typedef struct Layout {
    int minor_version;
    struct {
        int c_frame, frame; /* the frame is in the C frame, if there is one */
    } thread;
    struct {
        int code, outer, instruction, owner; /* with no owner, the instruction is an index */
    } frame;
    struct {
        int file, name, first_line, line_table, first_traceable, instructions;
    } code;
    struct {
        int ascii, other;
    } str_data;
} Layout;

static const Layout layouts[] = {
    {9, {NONE, 24}, {32, 24, 104, NONE}, {104, 112, 40, 120, NONE, NONE}, {48, 72}},
    {10, {NONE, 24}, {32, 24, 96, NONE}, {104, 112, 40, 120, NONE, NONE}, {48, 72}},
    {11, {56, 8}, {32, 48, 56, 69}, {112, 120, 72, 136, 168, 184}, {48, 72}},
    {12, {56, 0}, {0, 8, 56, 70}, {112, 120, 68, 136, 176, 192}, {40, 56}},
    {13, {NONE, 72}, {0, 8, 56, 70}, {112, 120, 68, 136, 184, 200}, {40, 56}},
    {14, {NONE, 72}, {0, 8, 56, 74}, {112, 120, 68, 136, 192, 208}, {40, 56}},
    {15, {NONE, 72}, {0, 8, 56, 74}, {112, 120, 68, 136, 192, 208}, {40, 56}},
};

static const Layout *layout;
static const void *code_type;
static int (*is_initialized)(void);
static const char *(*this_thread)(void);
static int (*line_at)(const void *code, int offset);
static int (*location_at)(const void *code, int offset, int *line, int *, int *, int *);

static bool has_usual_objects(void) {
    /* Exported only by debug builds, those with a longer object header, and free-threaded ones. */
    static const char *const signs[] = {"_Py_NegativeRefcount", "PyModule_Create2TraceRefs",
                                        "_Py_DecRefShared"};
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        if (dlsym(RTLD_DEFAULT, signs[i]) != NULL) {
            return false;
        }
    }
    return sizeof(void *) == 8;
}

/* Layouts still change in alphas and betas, as in "3.14.0b1 (main, ...". */
static const Layout *layout_of(const char *version) {
    char stage = version[strspn(version, "0123456789.")];
    if (strncmp(version, "3.", 2) != 0 || stage == 'a' || stage == 'b') {
        return NULL;
    }
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        if (layouts[i].minor_version == strtol(version + 2, NULL, 10)) {
            return &layouts[i];
        }
    }
    return NULL;
}

uintptr_t cpython_find(void) {
    const char *(*version)(void) = dlsym(RTLD_DEFAULT, "Py_GetVersion");
    code_type = dlsym(RTLD_DEFAULT, "PyCode_Type");
    is_initialized = dlsym(RTLD_DEFAULT, "Py_IsInitialized");
    this_thread = dlsym(RTLD_DEFAULT, "PyGILState_GetThisThreadState");
    line_at = dlsym(RTLD_DEFAULT, "PyCode_Addr2Line");
    location_at = dlsym(RTLD_DEFAULT, "PyCode_Addr2Location");
    if (version != NULL && code_type != NULL && is_initialized != NULL && this_thread != NULL &&
        line_at != NULL && has_usual_objects()) {
        layout = layout_of(version());
    }
    /* The program must not find our failures in dlerror(). A lookup that succeeds frees them, and
     * unlike dlerror() needs no memory to do so. */
    (void)dlsym(RTLD_DEFAULT, "malloc"); // NOLINT(bugprone-unused-return-value)
    return (uintptr_t)version;
}

bool cpython_is_running(void) {
    return layout != NULL && is_initialized();
}

PythonCall cpython_calls(void) {
    const char *holder = cpython_is_running() ? this_thread() : NULL;
    if (holder != NULL && layout->thread.c_frame != NONE) {
        holder = FIELD(char *, holder, layout->thread.c_frame);
    }
    return (PythonCall){.outer_frame =
                            holder != NULL ? FIELD(char *, holder, layout->thread.frame) : NULL};
}

/* False for a frame that tracebacks leave out: the interpreter's own, or one not yet begun. */
static bool read_frame(const char *frame, PythonCall *call) {
    bool has_owner = layout->frame.owner != NONE;
    int owner = has_owner ? FIELD(uint8_t, frame, layout->frame.owner) : 0;
    const char *code = FIELD(char *, frame, layout->frame.code);
    if (owner >= OWNED_BY_C || code == NULL) {
        return false;
    }
    call->code = code -= (uintptr_t)code & REFERENCE_TAGS;
    if (FIELD(void *, code, OBJECT_TYPE) != code_type) {
        return false;
    }
    if (!has_owner) {
        int unit = layout->minor_version == 9 ? 1 : INSTRUCTION_SIZE;
        call->offset = FIELD(int, frame, layout->frame.instruction) * unit;
        return true;
    }
    const char *instruction = FIELD(char *, frame, layout->frame.instruction);
    call->offset = (int)(instruction - (code + layout->code.instructions));
    return owner == OWNED_BY_GENERATOR ||
           call->offset >= FIELD(int, code, layout->code.first_traceable) * INSTRUCTION_SIZE;
}

bool cpython_next_call(PythonCall *call) {
    while (call->outer_frame != NULL && is_initialized()) {
        const char *frame = call->outer_frame;
        call->outer_frame = FIELD(char *, frame, layout->frame.outer);
        if (read_frame(frame, call)) {
            return true;
        }
    }
    return false;
}

static PythonTrace trace_of(const char *frame) {
    return (PythonTrace){frame, FIELD(char *, frame, layout->frame.code),
                         layout->frame.owner != NONE
                             ? FIELD(uintptr_t, frame, layout->frame.instruction)
                             : FIELD(unsigned, frame, layout->frame.instruction)};
}

int cpython_trace(PythonTrace *traces, int capacity, const char *end) {
    int count = 0;
    const char *frame = cpython_calls().outer_frame;
    for (; frame != end && frame != NULL && count < capacity && is_initialized();
         frame = FIELD(char *, frame, layout->frame.outer)) {
        traces[count++] = trace_of(frame);
    }
    return frame == end ? count : -1;
}

bool cpython_is_at(const PythonTrace *traces, int count, const char *end) {
    const char *frame = cpython_calls().outer_frame;
    for (const PythonTrace *then = traces; then < traces + count; then++) {
        if (frame == NULL || frame != then->frame) {
            return false;
        }
        PythonTrace now = trace_of(frame);
        if (now.code != then->code || now.instruction != then->instruction) {
            return false;
        }
        frame = FIELD(char *, frame, layout->frame.outer);
    }
    return frame == end;
}

/* Only an instance of a subclass of str is not compact. */
static PythonText text_of(const char *str) {
    unsigned state = FIELD(uint8_t, str, STR_STATE), width = state >> 2 & 7;
    if ((state & STR_IS_COMPACT) == 0) {
        return (PythonText){"?", 1, 1};
    }
    int data = state & STR_IS_ASCII ? layout->str_data.ascii : layout->str_data.other;
    return (PythonText){str + data, FIELD(size_t, str, OBJECT_LENGTH) * width, width};
}

PythonText cpython_file(const PythonCall *call) {
    return text_of(FIELD(char *, call->code, layout->code.file));
}

PythonText cpython_function(const PythonCall *call) {
    return text_of(FIELD(char *, call->code, layout->code.name));
}

/* From 3.12 on, PyCode_Addr2Line also reads tables that another thread's tracer may be building. */
int cpython_line(const PythonCall *call) {
    int line = 0, unused;
    if (location_at != NULL) {
        location_at(call->code, call->offset, &line, &unused, &unused, &unused);
    } else {
        line = line_at(call->code, call->offset);
    }
    return line > 0 ? line : cpython_first_line(call);
}

PythonParts cpython_parts(const PythonCall *call) {
    return (PythonParts){call->code,
                         FIELD(void *, call->code, layout->code.file),
                         FIELD(void *, call->code, layout->code.name),
                         FIELD(void *, call->code, layout->code.line_table),
                         cpython_first_line(call),
                         call->offset};
}

int cpython_first_line(const PythonCall *call) {
    return FIELD(int, call->code, layout->code.first_line);
}

PythonText cpython_line_table(const PythonCall *call) {
    const char *bytes = FIELD(char *, call->code, layout->code.line_table);
    return (PythonText){bytes + BYTES_DATA, FIELD(size_t, bytes, OBJECT_LENGTH), 1};
}
