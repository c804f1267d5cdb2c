/* Tells the wheel's own waits from the program's by the machine stack, since both pass through the
 * same functions. Whatever is not recognised is the program's, which can cause no false alarm. */
#include "waiters.h"

#include "check/pool_changes.h"

#include <dlfcn.h>
#include <link.h>
#include <unwind.h>

typedef struct Code {
    uintptr_t low, high;
} Code;

enum { THREAD_STARTERS = 3, MOST_METHODS = 128 };

static Code runtimes, wheels, ours, thread_starters[THREAD_STARTERS];

/* The virtual functions of the device's pool. */
static uintptr_t pool_methods[MOST_METHODS];
static int pool_method_count;

/* From the wheel's unwinder, so that this library needs none. */
static __typeof__(_Unwind_Backtrace) *walk_stack;
static __typeof__(_Unwind_GetRegionStart) *function_of;

static bool has(Code code, uintptr_t address) {
    return address >= code.low && address < code.high;
}

static int widen_to_segment(struct dl_phdr_info *module, size_t size, void *result) {
    (void)size;
    Code *code = result;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *header = &module->dlpi_phdr[i];
        uintptr_t start = module->dlpi_addr + header->p_vaddr;
        Code segment = {start, start + header->p_memsz};
        if (header->p_type == PT_LOAD && has(segment, code->low)) {
            *code = segment;
            return 1;
        }
    }
    return 0;
}

/* Empty for 0. */
static Code code_around(uintptr_t function) {
    Code code = {function, 0};
    dl_iterate_phdr(widen_to_segment, &code);
    return code;
}

typedef struct Walk {
    bool has_entered_wheel;
    Waiter waiter;
} Walk;

static bool is_pool_method(uintptr_t function) {
    for (int i = 0; i < pool_method_count; i++) {
        if (pool_methods[i] == function) {
            return true;
        }
    }
    return false;
}

/* The frames are ours, the runtime's, the wheel's, and then one that says who called the wheel. */
static _Unwind_Reason_Code visit(struct _Unwind_Context *frame, void *result) {
    Walk *walk = result;
    uintptr_t function = function_of(frame);
    if (!walk->has_entered_wheel && (has(ours, function) || has(runtimes, function))) {
        return _URC_NO_REASON;
    }
    if (has(ours, function) || is_pool_method(function)) {
        walk->waiter = WAITER_POOL;
        return _URC_END_OF_STACK;
    }
    if (has(wheels, function)) {
        walk->has_entered_wheel = true;
        return _URC_NO_REASON;
    }
    for (int i = 0; walk->has_entered_wheel && i < THREAD_STARTERS; i++) {
        if (has(thread_starters[i], function)) {
            walk->waiter = WAITER_WATCHDOG;
        }
    }
    return _URC_END_OF_STACK;
}

static _Thread_local int expected_own_waits;

void pyacl_private_expect_own_waits(int count) {
    expected_own_waits = count;
}

static Waiter find_waiter(void) {
    if (expected_own_waits > 0) {
        expected_own_waits--;
        return WAITER_POOL;
    }
    Walk walk = {.waiter = WAITER_PROGRAM};
    walk_stack(visit, &walk);
    return walk.waiter;
}

bool pyacl_private_follow_waits(void *wheel) {
    uintptr_t *const *const *pool =
        (uintptr_t *const *const *)dlsym(wheel, "_ZN7c10_npu19NPUCachingAllocator9allocatorE");
    void *query = dlsym(wheel, "_ZNK7c10_npu8NPUEvent5queryEv");
    *(void **)&walk_stack = dlsym(wheel, "_Unwind_Backtrace");
    *(void **)&function_of = dlsym(wheel, "_Unwind_GetRegionStart");
    if (pool == NULL || *pool == NULL || query == NULL || walk_stack == NULL ||
        function_of == NULL) {
        return false;
    }
    /* The table ends where the next begins, with a zero. */
    for (const uintptr_t *method = **pool; *method != 0 && pool_method_count < MOST_METHODS;) {
        pool_methods[pool_method_count++] = *method++;
    }
    runtimes = code_around((uintptr_t)pyacl_private_find_waiters);
    wheels = code_around((uintptr_t)query);
    ours = code_around((uintptr_t)find_waiter);
    /* In the C library, the C++ library, and PyTorch's pool of threads. */
    static const char *const starters[THREAD_STARTERS] = {"pthread_join", "_ZNSt6thread4joinEv",
                                                          "_ZN3c1010ThreadPool9main_loopEm"};
    for (int i = 0; i < THREAD_STARTERS; i++) {
        thread_starters[i] = code_around((uintptr_t)dlsym(wheel, starters[i]));
    }
    pyacl_private_find_waiters(find_waiter);
    return true;
}
