#include "runtime/shared_event.h"

#include "base/alloc.h"
#include "base/lock.h"
#include "base/thread.h"
#include "base/util.h"
#include "runtime/interrupt.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    LANES = 64,
    EVENTS_IN_SLAB = 64,
    SLEEP_NS = 50 * 1000 * 1000,
    PROBE_EVERY_NS = 200 * 1000 * 1000,
};

/* Records finish in order only within a stream, so each stream that has unfinished ones holds a
 * lane. Its numbers go on from one holder to the next. A record is `number * LANES + lane`. */
typedef struct Lane {
    _Atomic uint64_t holder; /* its PeerId, and below that its stream's id; or 0 */
    _Atomic uint64_t published, completed;
    /* A waiter that looks late may take a record between two failed ones for failed. */
    _Atomic uint64_t first_failed, last_failed;
    _Atomic int32_t pid;
} Lane;

/* There is no lock here, since a process may be killed while it has one. */
typedef struct EventPage {
    _Atomic SharedRecord latest;
    atomic_uint completions;
    Lane lanes[LANES];
    _Atomic Status status; /* of the latest failure */
    _Atomic char message[MESSAGE_CAPACITY / 2];
} EventPage;

_Static_assert(sizeof(EventPage) <= 4096, "an event has one page");

/* A file with a page for each of several events, since PyTorch exports more of them than a process
 * may have open files. A page is used once, so nobody has to know when others are done with it. */
typedef struct Slab {
    Object object; /* its events have the references */
    SharedFile *file;
    size_t used;
} Slab;

static Slab *newest_slab;

/* Making */

static void free_slab(Object *object) {
    Slab *slab = (Slab *)object;
    newest_slab = newest_slab == slab ? NULL : newest_slab;
    object_release(&slab->file->object);
    alloc_free(slab);
}

static Status acquire_slab_with_room(Slab **slab) {
    if (newest_slab != NULL && newest_slab->used < EVENTS_IN_SLAB) {
        object_retain(&newest_slab->object);
    } else {
        SharedFile *file = NULL;
        TRY(shared_file_create(EVENTS_IN_SLAB * (size_t)getpagesize(), &file));
        Slab *made = alloc_bytes(sizeof *made);
        if (made == NULL) {
            object_release(&file->object);
            return OUT_OF_HOST_MEMORY();
        }
        *made = (Slab){.file = file};
        object_init(&made->object, free_slab);
        newest_slab = made;
    }
    *slab = newest_slab;
    return ACL_SUCCESS;
}

static void free_shared_event(Object *object) {
    SharedEvent *event = (SharedEvent *)object;
    munmap(event->page, sizeof *event->page);
    if (event->slab != NULL) {
        object_release(&event->slab->object);
    }
    alloc_free(event);
}

static Status map_event(const SharedFile *file, size_t offset, SharedEvent **event) {
    SharedEvent *made = alloc_bytes(sizeof *made);
    EventPage *page =
        made != NULL ? shared_file_map(file->descriptor, offset, sizeof *page, NULL) : NULL;
    if (page == NULL) {
        alloc_free(made);
        return OUT_OF_HOST_MEMORY();
    }
    *made = (SharedEvent){.page = page};
    object_init(&made->object, free_shared_event);
    *event = made;
    return ACL_SUCCESS;
}

Status shared_event_create(SharedEvent **event) {
    TRY(offers_start());
    Slab *slab = NULL;
    TRY(acquire_slab_with_room(&slab));
    FileRange range = {slab->used++ * (size_t)getpagesize(), sizeof(EventPage)};
    SharedEvent *made = NULL;
    Status status = map_event(slab->file, range.offset, &made);
    if (status != ACL_SUCCESS) {
        object_release(&slab->object);
        return status;
    }
    made->slab = slab;
    status = offer_make(&(Offer){OFFER_EVENT, slab->file, range, .subject = made}, &made->token);
    if (status != ACL_SUCCESS) {
        object_release(&made->object);
        return status;
    }
    *event = made;
    return ACL_SUCCESS;
}

Status shared_event_open(Token token, const char *named, SharedEvent **event) {
    SharedFile *file = NULL;
    FileRange range;
    TRY(offer_claim(token, OFFER_EVENT, named, &file, &range));
    Status status =
        range.size == sizeof(EventPage)
            ? map_event(file, range.offset, event)
            : FAIL(ACL_ERROR_RT_INVALID_HANDLE,
                   "%s is from another version of pyacl; use one in both processes", named);
    object_release(&file->object);
    if (status == ACL_SUCCESS) {
        (*event)->token = token;
    }
    return status;
}

/* Recording */

static uint64_t holder_of(uint32_t stream_id) {
    return (uint64_t)offers_own_id() << 32 | stream_id;
}

static void fail_up_to(EventPage *page, Lane *lane, uint64_t number, Status status,
                       const char *message) {
    for (size_t i = 0; i < sizeof page->message && (i == 0 || message[i - 1] != '\0'); i++) {
        page->message[i] = message[i];
    }
    page->status = status;
    if (lane->first_failed == 0) {
        lane->first_failed = lane->completed + 1;
    }
    lane->last_failed = number;
}

static void complete_up_to(EventPage *page, Lane *lane, uint64_t number) {
    lane->completed = number;
    if (number == lane->published) {
        lane->holder = 0;
    }
    page->completions++;
    futex_wake_shared(&page->completions, INT_MAX);
}

/* Takes each lane whose holder has ended, and fails its records. */
static void clear_dead_lanes(EventPage *page) {
    for (Lane *lane = page->lanes; lane < page->lanes + LANES; lane++) {
        uint64_t holder = lane->holder;
        if (holder == 0 || peer_is_alive((PeerId)(holder >> 32)) ||
            !atomic_compare_exchange_strong(&lane->holder, &holder, holder_of(UINT32_MAX))) {
            continue;
        }
        if (lane->completed < lane->published) {
            char message[sizeof page->message];
            snprintf(message, sizeof message,
                     "process %" PRId32 " recorded the event, and ended before its stream came "
                     "to that record; have it synchronise before it ends",
                     lane->pid);
            fail_up_to(page, lane, lane->published, ACL_ERROR_RT_INVALID_HANDLE, message);
        }
        complete_up_to(page, lane, lane->published);
    }
}

static Lane *take_lane(EventPage *page, uint64_t holder) {
    for (Lane *lane = page->lanes; lane < page->lanes + LANES; lane++) {
        if (lane->holder == holder) {
            return lane;
        }
    }
    for (Lane *lane = page->lanes; lane < page->lanes + LANES; lane++) {
        if (atomic_compare_exchange_strong(&lane->holder, &(uint64_t){0}, holder)) {
            lane->pid = getpid();
            return lane;
        }
    }
    return NULL;
}

Status shared_event_publish(SharedEvent *event, const Stream *stream, SharedRecord *record) {
    EventPage *page = event->page;
    uint64_t holder = holder_of((uint32_t)stream->id);
    Lane *lane = take_lane(page, holder);
    if (lane == NULL) {
        clear_dead_lanes(page);
        lane = take_lane(page, holder);
    }
    if (lane == NULL) {
        return FAIL(ACL_ERROR_RT_PARAM_INVALID,
                    "event is shared and has unfinished records on %d streams, which is the limit; "
                    "let one finish, or use more events",
                    LANES);
    }
    page->latest = *record = ++lane->published * LANES + (uint64_t)(lane - page->lanes);
    return ACL_SUCCESS;
}

void shared_event_complete(SharedEvent *event, SharedRecord record, const Failures *failures) {
    Lane *lane = &event->page->lanes[record % LANES];
    if (failures->count > 0) {
        const Fault *fault = &failures->items[0]->fault;
        char message[sizeof event->page->message];
        snprintf(message, sizeof message, "in process %d, before it recorded the event: %.400s",
                 getpid(), fault->message);
        fail_up_to(event->page, lane, record / LANES, fault->status, message);
    }
    complete_up_to(event->page, lane, record / LANES);
}

SharedRecord shared_event_latest(const SharedEvent *event) {
    return event->page->latest;
}

/* Waiting */

static bool is_over(SharedEvent *event, SharedRecord record) {
    const Lane *lane = &event->page->lanes[record % LANES];
    if (lane->completed < record / LANES && clock_ns() >= event->next_probe) {
        event->next_probe = clock_ns() + PROBE_EVERY_NS;
        clear_dead_lanes(event->page);
    }
    return lane->completed >= record / LANES;
}

/* Gives up the lock until the record may be over, but not for long. */
static void sleep_on(const SharedEvent *event, SharedRecord record, Deadline deadline) {
    EventPage *page = event->page;
    runtime_unlock();
    unsigned seen = page->completions;
    if (page->lanes[record % LANES].completed < record / LANES) {
        futex_wait_shared(&page->completions, seen, min_i64(deadline, clock_ns() + SLEEP_NS));
    }
    runtime_lock();
}

/* Of a record that is over. */
static bool has_failed(const SharedEvent *event, SharedRecord record) {
    const Lane *lane = &event->page->lanes[record % LANES];
    return record / LANES <= lane->last_failed && record / LANES >= lane->first_failed;
}

static Status report_outcome(const SharedEvent *event, SharedRecord record) {
    if (!has_failed(event, record)) {
        return ACL_SUCCESS;
    }
    char message[sizeof event->page->message] = "";
    for (size_t i = 0; i + 1 < sizeof message; i++) {
        message[i] = event->page->message[i];
    }
    Status status = event->page->status;
    return FAIL(status != ACL_SUCCESS ? status : ACL_ERROR_FAILURE, "%s", message);
}

/* The checker cannot see what another process waited for, so that process's record counts as later
 * than every record that this one could have shown it. A null `waiter` is the host. */
static void tell_checker(Timeline *waiter) {
    for (Link *link = streams_list()->first; checking && link != NULL; link = link->next) {
        if (waiter != NULL) {
            check_stream_waits(waiter, stream_at(link)->last_shareable);
        } else {
            check_host_knows(stream_at(link)->last_shareable);
        }
    }
}

Status shared_event_query(SharedEvent *event, SharedRecord record, bool *is_complete) {
    *is_complete = is_over(event, record);
    if (!*is_complete) {
        return ACL_SUCCESS;
    }
    tell_checker(NULL);
    return report_outcome(event, record);
}

static Status wait_on_host(SharedEvent *event, SharedRecord record, Deadline deadline) {
    while (!is_over(event, record)) {
        if (task_scope_is_open()) {
            return FAIL(ACL_ERROR_RT_PARAM_INVALID,
                        "an operator's kernel cannot wait for another process, which may be "
                        "waiting for it; make this call outside the operator");
        }
        if (interrupter_poll()) {
            return INTERRUPTED(ACL_ERROR_RT_EVENT_SYNC_TIMEOUT);
        }
        if (clock_ns() >= deadline) {
            return FAIL(ACL_ERROR_RT_EVENT_SYNC_TIMEOUT,
                        "timed out before another process's record was complete; wait again, or "
                        "pass a longer timeout");
        }
        sleep_on(event, record, deadline);
    }
    tell_checker(NULL);
    return report_outcome(event, record);
}

Status shared_event_synchronize(SharedEvent *event, SharedRecord record, Deadline deadline) {
    object_retain(&event->object);
    Status status = wait_on_host(event, record, deadline);
    object_release(&event->object);
    return status;
}

typedef struct Wait {
    Task task;
    SharedEvent *event;
    SharedRecord record;
    Queue *queue;
} Wait;

static Status run_wait(Task *task) {
    Wait *wait = (Wait *)task;
    LOCK_RUNTIME();
    while (!is_over(wait->event, wait->record)) {
        if (wait->queue->dropping != DROP_NONE) {
            queue_note_drop(wait->queue); /* its later records do not stand for that work */
            return ACL_SUCCESS;
        }
        sleep_on(wait->event, wait->record, NEVER);
    }
    return report_outcome(wait->event, wait->record);
}

static void free_wait(Wait *wait) {
    wait->event->queued_waits--;
    object_release(&wait->event->object);
    alloc_free(wait);
}

static void dispose_wait(Task *task) {
    LOCK_RUNTIME();
    free_wait((Wait *)task);
}

Status shared_event_queue_wait(SharedEvent *event, SharedRecord record, Stream *stream) {
    if (stream->timeline != NULL) {
        tell_checker(stream->timeline);
    }
    bool may_block = !is_over(event, record);
    if (!may_block && !has_failed(event, record)) {
        return ACL_SUCCESS;
    }
    Wait *wait = alloc_bytes(sizeof *wait);
    if (wait == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    *wait = (Wait){
        .task = {.run = run_wait,
                 .dispose = dispose_wait,
                 .call = current_call(),
                 .may_block = may_block,
                 .orders_only = true},
        .event = event,
        .record = record,
        .queue = &stream->queue,
    };
    object_retain(&event->object);
    event->queued_waits++;
    Status status = stream_push(stream, &wait->task);
    if (status != ACL_SUCCESS) {
        free_wait(wait);
    }
    return status;
}
