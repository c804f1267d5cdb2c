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

typedef struct Reading {
    NativeStack native;
    uint64_t python_version; /* 0 with no Python stack */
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

/* The site without its machine stack. One operator asks for the same a dozen times. */
static CallSite base_site(const PythonStack *python, uint64_t version) {
    static struct Base {
        uint64_t version;
        CallSite adopted, site;
    } bases[2];
    struct Base *last = &bases[python != NULL];
    if (last->version != version || last->adopted != adopted) {
        const Stacks *served = stacks_of(adopted);
        Stacks stacks = {.python = python != NULL ? *python : served->python,
                         .origins = served->origins};
        *last = (struct Base){version, adopted, stacks_intern(&stacks)};
    }
    return last->site;
}

static CallSite with_native(CallSite base, const NativeStack *native) {
    Stacks stacks = *stacks_of(base);
    stacks.native = *native;
    return stacks_intern(&stacks);
}

/* A framework's calls have one machine frame. Those of one base are kept side by side, since a
 * search of all sites takes several misses of the processor's cache. */
static CallSite with_one_frame(CallSite base, const NativeStack *native) {
    enum { MEMBERS = 10 };
    static _Alignas(64) struct Family {
        CallSite base;
        uint32_t added;
        struct Member {
            uint32_t offset;
            Interned module;
            CallSite site;
        } members[MEMBERS];
    } families[4093];
    struct Family *family = &families[base % COUNT_OF(families)];
    if (family->base != base) {
        *family = (struct Family){.base = base};
    }
    for (const struct Member *each = family->members;
         each < family->members + MEMBERS && each->site != 0; each++) {
        if (each->offset == native->offsets[0] && each->module == native->modules[0]) {
            return each->site;
        }
    }
    CallSite site = with_native(base, native);
    if (native->offsets[0] <= UINT32_MAX) {
        family->members[family->added++ % MEMBERS] =
            (struct Member){(uint32_t)native->offsets[0], native->modules[0], site};
    }
    return site;
}

static CallSite capture(Depth depth) {
    int error = errno;
    Reading reading = {0};
    sites_lock();
    const PythonStack *python = read_stacks(&reading, depth);
    CallSite site = base_site(python, reading.python_version);
    if (reading.native.count > 0) {
        site = (reading.native.count == 1 ? with_one_frame : with_native)(site, &reading.native);
    }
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
