/* The checker: what the runtime tells it. Call nothing here unless `checking` is set.
 *
 * Work is judged when it is queued, in the order of the program's calls, so findings do not depend
 * on when it runs. What indices name is learnt later, and judged in the same order (journal.h).
 * Every call takes the checker's own lock, which may be taken under any other. */
#pragma once

#include "check/pool_changes.h"
#include "check/sites/site.h"
#include "tensor/tensor.h"
#include "tensor/trail.h"

extern bool checking;

/* Sets `checking` if PYACL_CHECK_DIR names a folder, where findings then go. Once a process. */
Status check_start(void);

/* Extends the checks to modules that were loaded since the last call. Under no lock. */
void check_notice_modules(void);

/* A public call, and where the program made it. */
typedef struct Caller {
    const char *call;
    CallSite site;
} Caller;

static inline Caller caller_now(void) {
    return (Caller){current_call(), site_capture()};
}

/* Order */

/* A stream's place in the order. */
typedef struct Timeline Timeline;

/* Some queued work, with all that comes before it. Null is no work. */
typedef struct Moment Moment;

Timeline *check_stream_opened(int id);

/* Where the work that a graph captured on the stream `id` goes, when `timeline` replays it. It is
 * closed with `timeline`. */
Timeline *check_stream_branch(Timeline *timeline, int id);

/* Its work is over, and the program knows. */
void check_stream_closed(Timeline *timeline);

/* The work queued so far. The caller releases it. */
Moment *check_mark(Timeline *timeline);
Moment *check_retain(Moment *moment);
void check_release(Moment *moment);

/* A moment whose work is named later, by the second call. Until then it stands for none. */
Moment *check_promise(void);
void check_keep_promise(Moment *promise, Timeline *timeline);

/* A wait for an external event or a value was dropped before anything answered it. */
void check_never_answered(const Timeline *timeline, Caller wait);

void check_stream_waits(Timeline *timeline, const Moment *moment);

/* The program has learnt that this work is over. What one thread learns counts for all, since their
 * own synchronisation cannot be seen. */
void check_host_knows(const Moment *moment);

/* As pyaclMarkQueueThread and pyaclMarkQueueEmptied. The first gives the thread's last queue, and
 * may be called when not checking. */
const void *check_serves_queue(const void *queue);
void check_queue_emptied(const void *queue);

void check_waited(Waiter waiter, const Moment *moment);

void check_event_recorded(void);
void check_callback_queued(void);

/* Around a callback, on its thread. Later work of the stream waits for one that blocks. */
void check_callback_begins(const Moment *launched, bool blocks);
void check_callback_ends(void);

/* Work */

typedef enum Use {
    USE_COMPUTE = 1 << 0, /* results are computed from the bytes */
    USE_MOVE = 1 << 1,    /* the bytes are only copied or kept, so they may be undefined */
    USE_WRITE = 1 << 2,
    USE_SCRATCH = 1 << 3, /* written, with nothing that lasts */
    USE_IN_CALL = 1 << 4, /* by the call itself, even if the rest is queued */
    USE_NAMED = 1 << 5,   /* of device memory: only the bytes that the run's trail will list */
    USE_PADDED = 1 << 6,  /* of a pool's block, only some bytes need have values */
} Use;

typedef struct Access {
    const char *argument;
    uintptr_t address; /* of the view's first element, as the program sees it */
    const Tensor *view;
    unsigned uses;
    uint64_t next_block; /* check_next_block, when the address was given; or 0 */

    /* Set by a capture: the pool's block that it is in, and whether it is that block's first. */
    uint32_t block;
    bool opens_block;
} Access;

typedef struct Case Case;

typedef struct Accesses {
    Caller caller;
    const Access *items;
    int64_t count;
    const Caller *callers; /* one for each item, if they come from several calls; or null */
    bool is_operator;
    bool is_copy; /* element by element, to items[0] from items[1] */
    bool is_join; /* of the items before the first that is written, along this axis of that one */
    int join_axis;
    int stream; /* set by check_queued */

    /* Some item is named. Each run then leaves its trail here, which numbers the items. */
    bool has_trail;
    Trail trail;

    /* The checker's own. */
    Case *first_awaiting, *last_awaiting;
    uint64_t handovers;
} Accesses;

void check_queued(Timeline *timeline, Accesses *accesses);
void check_blocking(Accesses *accesses);

/* After each run of queued work, or in its place; and when it will never run again. */
void check_performed(Accesses *accesses);
void check_disposed(Accesses *accesses);

/* For a graph, check_queued in two parts. The capture is judged on what the call itself reads, and
 * on pools' blocks, which a graph may go on using after they are given back. */
void check_captured(Accesses *accesses);
void check_replayed(Timeline *timeline, Accesses *accesses, CallSite replay);

/* Each goes with one of those, for a pool that tells of all its blocks. The first comes before
 * check_captured; `capture` is a number from 1, or 0 for an update. The second comes before
 * check_replayed; `lost` is what check_lost_blocks gave when the replay was asked for. */
void check_captured_blocks(Accesses *accesses, uint64_t capture);
void check_replayed_blocks(const Accesses *accesses, Caller replay, uint64_t lost);

/* For work behind a wait that was answered only later, the part that follows check_captured. An
 * input counts as written if any of its allocation has changed hands since. */
void check_late(Timeline *timeline, Accesses *accesses);

/* A replay reads a task group, or an update writes it. */
void check_task_group(Timeline *timeline, Caller caller, const void *handle, bool writes);

/* From now on operators, like copies, may use pinned memory. */
void check_host_mapped(void);

/* Memory */

typedef struct Region Region;

typedef enum RegionKind {
    REGION_DEVICE,
    REGION_PINNED,
    REGION_RESERVED,
    REGION_PHYSICAL,
} RegionKind;

/* Device or pinned memory, mapped once for the program and once for the library; or null. */
Region *check_allocate(RegionKind kind, size_t size, void **address, char **data);

/* Takes note of the library's reservation or physical memory at `data`. A reservation gets other
 * addresses for the program. Null if there is no room. */
Region *check_adopt(RegionKind kind, size_t size, char *data, void **address);

/* The program's right to it has ended: by its own free call, or else with its context. */
void check_freed(Region *region, bool by_program);

/* No work holds it any more. */
void check_discard(Region *region);

void check_mapped(Region *reservation, size_t offset, size_t size, Region *physical);
void check_unmapped(Region *reservation, size_t offset, size_t size);

/* Other processes may write to it from now on, so all its bytes count as written. Of a reservation,
 * this concerns only the 2 MiB at `offset`, while they stay mapped. */
void check_shared(Region *region, size_t offset);

/* It is shared, and another process's, so it is no leak. Nor is a reservation that shows it. */
void check_imported(Region *region);

/* Puts a shared file behind device memory, which is then shared. False if there is no room. */
bool check_back_with_file(Region *region, int descriptor, size_t offset);

/* Bytes [address + first, address + end) are not inside one live allocation. Says nothing about
 * ordinary host memory. True if it was reported. */
bool check_stray(const char *argument, uintptr_t address, int64_t first, int64_t end);

/* Each reports the refusal in this thread's message. */
void check_bad_free(uintptr_t address);
void check_bad_view(void);

/* A block of a framework's pool was given out, or taken back. */
void check_pool_block(uintptr_t address, size_t size, bool is_in_use);

/* The same, with all that a framework's adapter knows. */
void check_pool_change(const PoolChange *change, Caller caller);

/* Pools' blocks are numbered from 1 as they are given out. It takes no lock. */
uint64_t check_next_block(void);

/* How many of the blocks that graphs use have gone back to their pools so far. */
uint64_t check_lost_blocks(void);

/* A watch on the surroundings of an allocation while a user's kernel works on it. */
typedef struct KernelWatch {
    struct KernelWatch *next;
    Region *region;
    const char *argument;
    Caller caller;
    int stream;
    bool has_reported;
} KernelWatch;

void check_watch(KernelWatch *watch);
void check_unwatch(KernelWatch *watch);

/* Handles: base/handles.c tells of the rest. */

/* It is no leak of its own: a list now owns it, or a call with it was refused. */
void check_handle_excused(const void *handle);
