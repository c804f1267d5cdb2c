#include "check/sites/site.h"

#include "base/json.h"
#include "base/lock.h"
#include "check/sites/cpython.h"
#include "check/sites/modules.h"
#include "check/sites/stacks.h"

#include <errno.h>
#include <inttypes.h>
#include <setjmp.h>

static Lock lock;
static _Thread_local volatile bool is_locked_here __attribute__((tls_model("initial-exec")));
static _Thread_local sigjmp_buf *volatile escape __attribute__((tls_model("initial-exec")));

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

/* A program may have overwritten its own stack, and an exiting Python frees its daemon threads'
 * frames while they run. Neither may crash here. */
__attribute__((noinline)) static void read_stacks(Stacks *stacks) {
    sigjmp_buf resume;
    escape = &resume;
    if (sigsetjmp(resume, 0) == 0) {
        native_stack_capture(&stacks->native);
    }
    if (sigsetjmp(resume, 0) == 0) {
        python_stack_capture(&stacks->python);
    }
    escape = NULL;
    if (!cpython_is_running()) {
        stacks->python = (PythonStack){0};
    }
}

CallSite site_capture(void) {
    int error = errno;
    Stacks stacks = {0};
    sites_lock();
    read_stacks(&stacks);
    CallSite site = stacks_intern(&stacks);
    sites_unlock();
    errno = error;
    return site;
}

bool site_has_python(CallSite site) {
    sites_lock();
    bool has_python = stacks_of(site)->python.count > 0;
    sites_unlock();
    return has_python;
}

void site_write_json(FILE *file, CallSite site) {
    sites_lock();
    const Stacks *stacks = stacks_of(site);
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
    fputs("]}", file);
    sites_unlock();
}
