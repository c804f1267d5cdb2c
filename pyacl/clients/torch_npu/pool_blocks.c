/* libms_tools_ext.so: tells the checker of the blocks of torch_npu's caching allocator.
 *
 * Every release of the wheel can report its blocks to this library, as it does for its makers' own
 * memory tool. Those reports have rounded sizes, so the allocator's `allocate` is wrapped as well,
 * to learn how many bytes were asked for. */
#include "check/pool_changes.h"
#include "virtual_table.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define EXPORTED __attribute__((visibility("default")))

/* The wheel's reports, as far as they are read here. */

typedef struct Range {
    uint32_t device;
    void *address;
    size_t size;
} Range;

typedef struct Registration {
    void *unused[3];
    const Range *ranges;
} Registration;

typedef struct Reference {
    uint32_t kind;
    void *address;
} Reference;

typedef struct Unregistration {
    size_t count;
    const Reference *references;
} Unregistration;

/* A c10::DataPtr, which is only passed on. */
typedef struct DataPtr {
    void *words[4];
} DataPtr;

/* The start of c10::Allocator's virtual table. */
typedef struct Methods {
    void *destructors[2];
    DataPtr (*allocate)(void *allocator, size_t size);
} Methods;

static const char caching_domain[] = "ptaCaching", other_domain[] = "";
static Methods original;
static bool (*is_queue_behind)(void);
static _Thread_local size_t requested;

/* As in pool_blocks.py. */
typedef enum Purpose { FOR_WARM_UP, FOR_GRAPHS, PURPOSES } Purpose;
static _Thread_local int purposes[PURPOSES];

/* The wheel reports only if LD_PRELOAD names that tool's library when it first gives out a block.
 * So it names `decoy` for that moment, in which nothing is loaded. */
static char *_Atomic decoy;
static _Thread_local bool is_decoy_set;
static char *true_preload;

static void set_decoy(void) {
    char *path = atomic_exchange(&decoy, NULL);
    if (path != NULL) {
        const char *preload = getenv("LD_PRELOAD");
        true_preload = preload != NULL ? strdup(preload) : NULL;
        is_decoy_set = setenv("LD_PRELOAD", path, 1) == 0;
        free(path);
    }
}

static void remove_decoy(void) {
    if (is_decoy_set) {
        is_decoy_set = false;
        true_preload != NULL ? setenv("LD_PRELOAD", true_preload, 1) : unsetenv("LD_PRELOAD");
    }
}

/* If memory runs out this throws, and the next call tidies up. */
static DataPtr allocate(void *allocator, size_t size) {
    if (size > 0 && decoy != NULL) {
        set_decoy();
    }
    requested = size;
    DataPtr result = original.allocate(allocator, size);
    requested = 0;
    remove_decoy();
    return result;
}

/* `path` is that of a file with the tool's name, and `is_behind` launch_queue.c's function. */
EXPORTED bool pyacl_private_follow_pool(Methods *const *allocator, const char *path,
                                        bool (*is_behind)(void)) {
    Methods *methods = *allocator;
    if (!virtual_table_unprotect(methods, sizeof *methods)) {
        return false;
    }
    decoy = strdup(path);
    is_queue_behind = is_behind;
    original = *methods;
    methods->allocate = allocate;
    return true;
}

static void tell(PoolChange change) {
    change.is_early = is_queue_behind();
    pyacl_private_pool_change("PyTorch's allocator", change);
}

/* This thread begins, or with -1 ends, allocating for it. */
EXPORTED void pyacl_private_count_purpose(Purpose purpose, int step) {
    purposes[purpose] += step;
}

EXPORTED const void *mstxDomainCreateA(const char *name) {
    remove_decoy();
    return name != NULL && strcmp(name, caching_domain) == 0 ? caching_domain : other_domain;
}

/* A block that nobody asked `allocate` for may be one that a checkpoint of the pool brings back. */
EXPORTED void mstxMemRegionsRegister(const void *domain, const Registration *registration) {
    if (domain == caching_domain && original.allocate != NULL) {
        const Range *range = registration->ranges;
        bool is_requested = requested > 0 && requested <= range->size;
        size_t size = is_requested ? requested : range->size;
        PoolChangeKind kind = purposes[FOR_WARM_UP] > 0 ? POOL_GIVES_WRITTEN : POOL_GIVES_BLANK;
        requested = 0;
        tell((PoolChange){is_requested ? kind : POOL_GIVES_AS_IS, (uintptr_t)range->address, size,
                          .padding = range->size - size,
                          .is_for_graphs = purposes[FOR_GRAPHS] > 0});
    }
}

EXPORTED void mstxMemRegionsUnregister(const void *domain, const Unregistration *unregistration) {
    if (domain == caching_domain && original.allocate != NULL) {
        tell((PoolChange){POOL_TAKES_BACK,
                          .address = (uintptr_t)unregistration->references->address});
    }
}
