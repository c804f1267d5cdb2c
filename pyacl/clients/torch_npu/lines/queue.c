/* The launch thread of TASK_QUEUE_ENABLE acts for the line that queued each task. A profile
 * is told of the handover too.
 *
 * The wheel copies a task into its queue through one function, and runs it through another. They
 * are the first two of seven std::function in a variable that is not exported, so that is found by
 * its form. */
#include "lines.h"
#include "pyacl/pyacl.h"
#include "runtime/profiling.h"

#include <link.h>
#include <string.h>

/* How a task begins in the queue. */
typedef struct Task {
    void *stream;
    int32_t type;
    uint32_t site; /* padding to the wheel */
    size_t size;
    void *parameters; /* right behind this */
    uint64_t correlation;
} Task;

/* A std::function that holds a plain one. Those of one signature share their helpers. */
typedef struct Callback {
    Function *function;
    uintptr_t unused, manager, invoker;
} Callback;

enum { RUN, COPY, RELEASE, NEW, DELETE, COPY_RELEASED, RELEASE_PARAMETERS, CALLBACKS };

static int (*original_run)(Task *task);
static void (*original_copy)(Task *to, const void *from);

static bool has_room_for_site(const Task *task) {
    return task->parameters == task + 1;
}

static void copy(Task *to, const void *from) {
    original_copy(to, from);
    pyacl_private_record_handover(to, false);
    if (has_room_for_site(to)) {
        to->site = pyaclGetCallSite();
    }
}

static int run(Task *task) {
    pyacl_private_record_handover(task, true);
    pyaclAdoptCallSite(has_room_for_site(task) ? task->site : 0);
    int status = original_run(task);
    pyaclAdoptCallSite(0);
    return status;
}

static bool is_code_of(const struct dl_phdr_info *module, uintptr_t address) {
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *part = &module->dlpi_phdr[i];
        if (part->p_type == PT_LOAD && part->p_flags & PF_X &&
            address - module->dlpi_addr - part->p_vaddr < part->p_memsz) {
            return true;
        }
    }
    return false;
}

static bool begins_with_five(const struct dl_phdr_info *module, const Callback *all) {
    for (int i = RUN; i <= DELETE; i++) {
        if (!is_code_of(module, (uintptr_t)all[i].function) ||
            !is_code_of(module, all[i].manager)) {
            return false;
        }
    }
    return all[COPY_RELEASED].function == NULL && all[RELEASE_PARAMETERS].function == NULL;
}

static bool is_twin(const Callback *other, const Callback *all) {
    return other[NEW].function == all[NEW].function &&
           other[DELETE].function == all[DELETE].function &&
           other[COPY_RELEASED].manager == all[COPY].manager &&
           other[RELEASE_PARAMETERS].manager == all[DELETE].manager;
}

/* The queue's variable has the first five set. Its twin, of the release queue, has the last four.
 */
static Callback *find_among(const struct dl_phdr_info *module, uintptr_t start, uintptr_t end) {
    uintptr_t last = end - CALLBACKS * sizeof(Callback);
    for (uintptr_t at = start; at <= last; at += sizeof at) {
        bool may_be_it = begins_with_five(module, (const Callback *)at);
        for (uintptr_t other = start; may_be_it && other <= last; other += sizeof other) {
            if (is_twin((const Callback *)other, (const Callback *)at)) {
                return (Callback *)at;
            }
        }
    }
    return NULL;
}

static int find_callbacks(struct dl_phdr_info *module, size_t size, void *result) {
    (void)size;
    Callback **found = result;
    bool is_the_wheel = strstr(module->dlpi_name, "/libtorch_npu.so") != NULL;
    for (int i = 0; is_the_wheel && i < module->dlpi_phnum && *found == NULL; i++) {
        const ElfW(Phdr) *part = &module->dlpi_phdr[i];
        uintptr_t start = module->dlpi_addr + part->p_vaddr;
        if (part->p_type == PT_LOAD && part->p_memsz > part->p_filesz) {
            *found =
                find_among(module, (start + part->p_filesz) & -sizeof start, start + part->p_memsz);
        }
    }
    return *found != NULL;
}

void lines_follow_queue(void) {
    Callback *all = NULL;
    if (original_run == NULL && dl_iterate_phdr(find_callbacks, (void *)&all) != 0) {
        original_run = (int (*)(Task *))all[RUN].function;
        original_copy = (void (*)(Task *, const void *))all[COPY].function;
        all[COPY].function = (Function *)copy;
        all[RUN].function = (Function *)run;
    }
}

/* For a profiler, which starts while the queue is empty. */
__attribute__((visibility("default"))) void pyacl_private_follow_handovers(void) {
    lines_follow_queue();
}
