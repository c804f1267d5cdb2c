#include "check/sites/site.h"

#include "base/json.h"
#include "base/lock.h"
#include "base/util.h"
#include "check/sites/cpython.h"
#include "check/sites/modules.h"
#include "check/sites/stacks.h"

#include <errno.h>
#include <inttypes.h>
#include <setjmp.h>
#include <string.h>

static Lock lock;
static _Thread_local volatile bool is_locked_here __attribute__((tls_model("initial-exec")));
static _Thread_local sigjmp_buf *volatile escape __attribute__((tls_model("initial-exec")));
static _Thread_local CallSite adopted __attribute__((tls_model("initial-exec")));

void sites_lock(void) {
    is_locked_here = true;
    lock_acquire(&lock);
}

void sites_unlock(void) {
    lock_release(&lock);
    is_locked_here = false;
}

bool sites_are_locked_here(void) {
    return is_locked_here;
}

void sites_start(void) {
    uintptr_t interpreter = cpython_find();
    sites_lock();
    modules_start(interpreter);
    sites_unlock();
}

void site_escape_fault(void) {
    if (escape != NULL) {
        siglongjmp(*escape, 1);
    }
}

typedef enum Depth { PYTHON_ONLY, BOTH_STACKS, FOR_HANDLE } Depth;

/* What a site is made of. Compared as bytes, so it has no padding. */
typedef struct Reading {
    NativeStack native;
    uint64_t python_version; /* 0 with no Python stack */
    uint64_t adopted;
} Reading;

/* A program may have overwritten its own stack, and an exiting Python frees its daemon threads'
 * frames while they run. Neither may crash here. Gives the Python stack, or null. */
__attribute__((noinline)) static const PythonStack *read_stacks(Reading *reading, Depth depth) {
    const PythonStack *volatile python = NULL;
    sigjmp_buf resume;
    escape = &resume;
    if (depth != PYTHON_ONLY) {
        if (sigsetjmp(resume, 0) == 0) {
            native_stack_capture(&reading->native);
        }
    }
    if (sigsetjmp(resume, 0) == 0) {
        python = python_stack_capture(depth == FOR_HANDLE &&
                                          native_stack_is_frameworks(&reading->native),
                                      &reading->python_version);
    }
    escape = NULL;
    if (python == NULL || python->count == 0 || !cpython_is_running()) {
        reading->python_version = 0;
        return NULL;
    }
    return python;
}

/* One operator's calls come from a few places, several times each. */
static CallSite site_of(const Reading *reading, const PythonStack *python) {
    static struct Recent {
        Reading reading;
        CallSite site;
    } recents[31];
    struct Recent *recent = &recents[reading->native.offsets[0] % COUNT_OF(recents)];
    if (recent->site == 0 || memcmp(&recent->reading, reading, sizeof *reading) != 0) {
        const Stacks *served = stacks_of(adopted);
        Stacks stacks = {.native = reading->native,
                         .python = python != NULL ? *python : served->python,
                         .origins = served->origins};
        *recent = (struct Recent){*reading, stacks_intern(&stacks)};
    }
    return recent->site;
}

static CallSite capture(Depth depth) {
    int error = errno;
    Reading reading = {.adopted = adopted};
    sites_lock();
    CallSite site = site_of(&reading, read_stacks(&reading, depth));
    sites_unlock();
    errno = error;
    return site;
}

CallSite site_capture(void) {
    return capture(BOTH_STACKS);
}

CallSite site_capture_for_handle(void) {
    return capture(FOR_HANDLE);
}

CallSite site_capture_python(void) {
    return capture(PYTHON_ONLY);
}

bool site_exists(CallSite site) {
    sites_lock();
    bool exists = interned_exists(site) && interned_size(site) == sizeof(Stacks) &&
                  stacks_of(site)->mark == STACKS_MARK;
    sites_unlock();
    return exists;
}

CallSite site_adopt(CallSite site) {
    CallSite former = adopted;
    adopted = site;
    return former;
}

static CallSite without_origins(CallSite site) {
    if (memcmp(&stacks_of(site)->origins, &(Origins){0}, sizeof(Origins)) == 0) {
        return site;
    }
    Stacks stacks = *stacks_of(site);
    stacks.origins = (Origins){0};
    return stacks_intern(&stacks);
}

/* A derivative of a derivative goes back to the first forward call, and a pass that another pass
 * began to the outermost. */
CallSite site_of_step(const char *step, CallSite forward, CallSite backward) {
    sites_lock();
    const Stacks *made = stacks_of(forward), *begun = stacks_of(backward);
    bool is_derived = made->origins.forward != 0 && !python_stack_has_users(&made->python);
    Stacks stacks = {.origins = {.step = step != NULL ? intern(step, strlen(step)) : 0}};
    stacks.origins.forward = is_derived ? made->origins.forward : without_origins(forward);
    stacks.origins.backward =
        begun->origins.backward != 0 ? begun->origins.backward : without_origins(backward);
    CallSite site = stacks_intern(&stacks);
    sites_unlock();
    return site;
}

CallSite site_replayed(CallSite captured, CallSite replay) {
    sites_lock();
    Stacks stacks = *stacks_of(captured);
    stacks.origins.replay = without_origins(stacks_telling(replay));
    CallSite site = stacks_intern(&stacks);
    sites_unlock();
    return site;
}

bool site_has_python(CallSite site) {
    sites_lock();
    bool has_python = stacks_of(stacks_telling(site))->python.count > 0;
    sites_unlock();
    return has_python;
}

static void write_stacks(FILE *file, const Stacks *stacks) {
    fputs("{\"native\": [", file);
    for (uint64_t i = 0; i < stacks->native.count; i++) {
        fprintf(file, "%s{\"module\": ", i > 0 ? ", " : "");
        json_write_string(file, interned_bytes(stacks->native.modules[i]));
        fprintf(file, ", \"offset\": %" PRIu64 "}", stacks->native.offsets[i]);
    }
    fputs("], \"python\": [", file);
    for (uint64_t i = 0; i < stacks->python.count; i++) {
        const PythonFrame *frame = &stacks->python.frames[i];
        fprintf(file, "%s{\"file\": ", i > 0 ? ", " : "");
        json_write_string(file, interned_bytes(frame->file));
        fprintf(file, ", \"line\": %" PRId32 ", \"function\": ", frame->line);
        json_write_string(file, interned_bytes(frame->function));
        fputc('}', file);
    }
    fputc(']', file);
}

static void write_origin(FILE *file, const char *name, CallSite origin) {
    if (origin != 0) {
        fprintf(file, ", \"%s\": ", name);
        write_stacks(file, stacks_of(origin));
        fputc('}', file);
    }
}

void site_write_json(FILE *file, CallSite site) {
    sites_lock();
    const Origins *origins = &stacks_of(site)->origins;
    write_stacks(file, stacks_of(site));
    if (origins->step != 0) {
        fputs(", \"step\": ", file);
        json_write_string(file, interned_bytes(origins->step));
    }
    write_origin(file, "forward", origins->forward);
    write_origin(file, "backward", origins->backward);
    write_origin(file, "replay", origins->replay);
    fputc('}', file);
    sites_unlock();
}
