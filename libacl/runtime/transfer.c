#include "runtime/transfer.h"

#include "base/alloc.h"
#include "base/host_range.h"
#include "base/util.h"
#include "base/zeros.h"
#include "pool/pool.h"
#include "runtime/allocation.h"
#include "runtime/capture.h"
#include "runtime/context.h"
#include "runtime/host_room.h"
#include "runtime/interrupt.h"
#include "runtime/invalid_bytes.h"
#include "runtime/pause.h"
#include "runtime/prepared.h"
#include "runtime/resolve.h"
#include "runtime/submit.h"
#include "settings/settings.h"
#include "tools/trace.h"

#include <string.h>

enum { TO, FROM, SIDES };

/* Bytes that are worth another thread. */
enum { GRAIN = 512 << 10 };

/* What the checker is told of a transfer. */
typedef struct Description {
    Accesses accesses;
    Access items[SIDES];
    Tensor views[SIDES];
} Description;

typedef struct TransferTask {
    Task task;
    Transfer rows;         /* with the addresses that the library uses */
    MemoryUse uses[SIDES]; /* holding the allocations */
    bool source_is_ordinary;
    void *staged;              /* the task's own copy of such a source */
    Description description[]; /* one, if it is queued while checking or has several rows */
} TransferTask;

/* Moving the bytes */

/* Does bytes [begin, end) of the rows laid end to end. */
static void move_bytes(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const Transfer *rows = context;
    size_t row = (size_t)begin / rows->width, column = (size_t)begin % rows->width;
    for (int64_t left = end - begin; left > 0; row++, column = 0) {
        int64_t count = min_i64(left, (int64_t)(rows->width - column));
        char *to = (char *)rows->to + row * rows->to_pitch + column;
        if (rows->is_fill) {
            memset(to, rows->byte, (size_t)count);
        } else {
            memmove(to, (const char *)rows->from + row * rows->from_pitch + column, (size_t)count);
        }
        left -= count;
    }
}

static void write_zeros(char *to, size_t size) {
    memset(to, 0, size);
}

static void clear_chunks(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const Transfer *rows = context;
    zeros_fill(rows->to, rows->width, begin, end, write_zeros);
}

static bool sides_overlap(const Transfer *rows) {
    uintptr_t to = (uintptr_t)rows->to, from = (uintptr_t)rows->from;
    return !rows->is_fill && to < from + (rows->height - 1) * rows->from_pitch + rows->width &&
           from < to + (rows->height - 1) * rows->to_pitch + rows->width;
}

static bool is_large_clearing(const Transfer *rows) {
    return rows->is_fill && rows->byte == 0 && rows->height == 1 &&
           rows->width >= ZEROS_LEAST_BYTES;
}

static Status require_host_room(const TransferTask *task) {
    return settings()->has_chip_memory && !is_large_clearing(&task->rows)
               ? host_room_admit(&task->uses[TO], 1, task->task.cost)
               : ACL_SUCCESS;
}

static void move_rows(Transfer *rows) {
    int64_t width = (int64_t)rows->width, total = width * (int64_t)rows->height;
    if (total == 0) {
        return;
    }
    if (is_large_clearing(rows)) {
        parallel_for(zeros_chunk_count(rows->width), 1, clear_chunks, rows);
    } else if (!sides_overlap(rows)) {
        parallel_for(total, GRAIN, move_bytes, rows);
    } else if ((uintptr_t)rows->to <= (uintptr_t)rows->from) {
        move_bytes(rows, 0, total, 0);
    } else {
        for (int64_t end = total; end > 0; end -= width) {
            move_bytes(rows, end - width, end, 0);
        }
    }
}

/* Checking */

static Status resolve_side(const Transfer *transfer, const void *address, size_t pitch,
                           const char *argument, MemoryUse *use, MemoryKind *kind) {
    if (address == NULL) {
        return FAIL(ACL_ERROR_INVALID_PARAM, "%s is null; pass a valid address", argument);
    }
    *use = (MemoryUse){.argument = argument, .address = (uintptr_t)address};
    intptr_t past_end = 0;
    if (__builtin_mul_overflow(transfer->height - 1, pitch, &use->end) ||
        __builtin_add_overflow(use->end, transfer->width, &use->end) ||
        __builtin_add_overflow(use->address, use->end, &past_end)) {
        return transfer->height == 1
                   ? FAIL(ACL_ERROR_RT_PARAM_INVALID,
                          "%zu bytes at %s (%p) overflow the address space; check the size",
                          transfer->width, argument, address)
                   : FAIL(ACL_ERROR_RT_PARAM_INVALID,
                          "height %zu, width %zu and %cpitch %zu overflow the address space at %s "
                          "(%p); check the sizes",
                          transfer->height, transfer->width, argument[0], pitch, argument, address);
    }
    return memory_resolve_any(use, kind);
}

static const struct {
    const char *name;
    bool on_device[SIDES];
} kinds[] = {
    [ACL_MEMCPY_HOST_TO_HOST] = {"HOST_TO_HOST", {[FROM] = false, [TO] = false}},
    [ACL_MEMCPY_HOST_TO_DEVICE] = {"HOST_TO_DEVICE", {[FROM] = false, [TO] = true}},
    [ACL_MEMCPY_DEVICE_TO_HOST] = {"DEVICE_TO_HOST", {[FROM] = true, [TO] = false}},
    [ACL_MEMCPY_DEVICE_TO_DEVICE] = {"DEVICE_TO_DEVICE", {[FROM] = true, [TO] = true}},
    [ACL_MEMCPY_DEFAULT] = {.name = "DEFAULT"},
};

static Status check_side(aclrtMemcpyKind kind, int side, const MemoryUse *use, MemoryKind actual) {
    static const char *const memories[] = {
        [MEMORY_ORDINARY] = "host memory, or device memory that was freed",
        [MEMORY_PINNED] = "pinned host memory",
        [MEMORY_DEVICE] = "device memory",
    };
    if (kind != ACL_MEMCPY_DEFAULT && actual != MEMORY_MAPPED &&
        kinds[kind].on_device[side] != (actual == MEMORY_DEVICE)) {
        return FAIL(
            ACL_ERROR_RT_PARAM_INVALID,
            "kind is ACL_MEMCPY_%s, but %s (%p) is %s; pass the kind that fits the addresses",
            kinds[kind].name, use->argument, (void *)use->address, memories[actual]);
    }
    return actual == MEMORY_ORDINARY
               ? host_range_require(use->argument, use->data, (size_t)use->end)
               : ACL_SUCCESS;
}

/* An unknown address could as well be freed device memory, so it is not written to. */
static Status resolve_fill(TransferTask *task) {
    Transfer *rows = &task->rows;
    MemoryKind kind = MEMORY_ORDINARY;
    TRY(resolve_side(rows, rows->to, rows->to_pitch, "devPtr", &task->uses[TO], &kind));
    if (kind == MEMORY_ORDINARY) {
        return FAIL(ACL_ERROR_RT_PARAM_INVALID,
                    "devPtr (%p) was freed, or is ordinary host memory; pass memory from "
                    "aclrtMalloc or aclrtMallocHost",
                    rows->to);
    }
    return ACL_SUCCESS;
}

static Status resolve_copy(TransferTask *task) {
    Transfer *rows = &task->rows;
    MemoryKind kind = MEMORY_ORDINARY;
    TRY(resolve_side(rows, rows->to, rows->to_pitch, "dst", &task->uses[TO], &kind));
    TRY(check_side(rows->kind, TO, &task->uses[TO], kind));
    if (kind == MEMORY_ORDINARY) {
        task->task.why_not_captured = "dst is ordinary host memory, which may be gone by the time "
                                      "of a replay; pass memory from aclrtMallocHost";
    }
    TRY(resolve_side(rows, rows->from, rows->from_pitch, "src", &task->uses[FROM], &kind));
    TRY(check_side(rows->kind, FROM, &task->uses[FROM], kind));
    task->source_is_ordinary = kind == MEMORY_ORDINARY;
    return ACL_SUCCESS;
}

static void follow_prepared_weights(const TransferTask *task) {
    AddressRange to = range_of(&task->uses[TO]), from = range_of(&task->uses[FROM]);
    const Allocation *target = task->uses[TO].allocation;
    if (task->rows.height == 1 && target != NULL && target->maker != MADE_BY_MALLOC_HOST) {
        prepared_note_copy(to, from);
    } else {
        prepared_note_read(from);
        prepared_note_write(to);
    }
}

/* Even on failure, the caller releases `task->uses`. */
static Status prepare(TransferTask *task) {
    Transfer *rows = &task->rows;
    if ((unsigned)rows->kind > ACL_MEMCPY_DEFAULT) {
        return FAIL(ACL_ERROR_RT_PARAM_INVALID, "kind is %d; pass an aclrtMemcpyKind, from 0 to %d",
                    (int)rows->kind, ACL_MEMCPY_DEFAULT);
    }
    if (rows->width == 0 || rows->height == 0) {
        rows->width = rows->height = 0;
        return ACL_SUCCESS;
    }
    TRY(rows->is_fill ? resolve_fill(task) : resolve_copy(task));
    task->uses[TO].effect = EFFECT_WRITES;
    task->uses[FROM].effect = EFFECT_READS;
    rows->to = task->uses[TO].data;
    rows->from = task->uses[FROM].data;
    if (rows->to_pitch == rows->width && rows->from_pitch == rows->width) {
        rows->to_pitch = rows->from_pitch = rows->width *= rows->height;
        rows->height = 1;
    }
    if (prepared_exist()) {
        follow_prepared_weights(task);
    }
    task->task.cost = saturating_mul((int64_t)(rows->width * rows->height), rows->is_fill ? 1 : 2);
    return ACL_SUCCESS;
}

/* Gives the uses their views, if they have gaps. Null if there is nothing to check. */
static Accesses *describe(TransferTask *task, Description *description) {
    const Transfer *rows = &task->rows;
    if ((!checking && rows->height == 1) || rows->width == 0) {
        return NULL;
    }
    for (int side = TO; side < SIDES; side++) {
        description->views[side] = (Tensor){
            .dtype = DT_U8,
            .shape = *SHAPE((int64_t)rows->height, (int64_t)rows->width),
            .strides = {
                rows->height == 1 ? 0 : (int64_t)(side == TO ? rows->to_pitch : rows->from_pitch),
                1}};
        task->uses[side].view = &description->views[side];
        unsigned uses =
            side == TO ? USE_WRITE : USE_MOVE | (task->source_is_ordinary ? USE_IN_CALL : 0);
        description->items[side] = (Access){task->uses[side].argument, task->uses[side].address,
                                            &description->views[side], .uses = uses};
    }
    if (!checking) {
        return NULL;
    }
    description->accesses = (Accesses){caller_now(), description->items, rows->is_fill ? 1 : SIDES,
                                       .is_copy = !rows->is_fill};
    return &description->accesses;
}

static void describe_slice(const void *task) {
    const Transfer *rows = &((const TransferTask *)task)->rows;
    trace_detail_number("bytes", rows->width * rows->height);
    trace_detail("kind", rows->is_fill ? "FILL" : kinds[rows->kind].name);
}

static const SliceKind transfer_slice = {"copy", describe_slice};

Status transfer_now(const Transfer *transfer) {
    int device = 0;
    TRY(device_current(&device));
    TRY(capture_allow_blocking(ACL_ERROR_RT_BLOCKING_IN_CAPTURE));
    if (interrupter_has_fired()) { /* the wait that should have come first was cut short */
        return INTERRUPTED(ACL_ERROR_RT_STREAM_SYNC_TIMEOUT);
    }
    TransferTask task = {.rows = *transfer};
    Status status = prepare(&task);
    status = status == ACL_SUCCESS ? require_host_room(&task) : status;
    if (status == ACL_SUCCESS) {
        TRACE_CALL_OF(&transfer_slice, &task);
        if (tracing) {
            trace_blocking_copy(device);
        }
        Description description;
        Accesses *accesses = describe(&task, &description);
        if (accesses != NULL) {
            check_blocking(accesses);
        }
        status = invalid_bytes_admit_now(task.uses, SIDES);
        if (status == ACL_SUCCESS) {
            pause_forbid();
            move_rows(&task.rows);
            pause_allow();
        }
        if (status == ACL_SUCCESS && invalid_bytes_exist()) {
            invalid_bytes_clear(task.uses, SIDES);
        }
    }
    memory_release(task.uses, SIDES);
    return status;
}

/* Queueing */

static Status run_transfer(Task *task) {
    TRY(require_host_room((TransferTask *)task));
    move_rows(&((TransferTask *)task)->rows);
    return ACL_SUCCESS;
}

static void dispose_transfer(Task *base) {
    TransferTask *task = (TransferTask *)base;
    memory_release(task->uses, SIDES);
    alloc_free(task->staged);
    alloc_free(task);
}

static Status stage_source(TransferTask *task) {
    Transfer staging = task->rows;
    staging.to = task->staged = alloc_bytes(staging.width * staging.height);
    if (staging.to == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    staging.to_pitch = staging.width;
    move_rows(&staging);
    task->task.is_staged = true;
    task->rows.from = staging.to;
    task->rows.from_pitch = staging.width;
    return ACL_SUCCESS;
}

static Status submit(TransferTask *task, aclrtStream stream) {
    TRY(prepare(task));
    TRY(require_host_room(task));
    task->task.accesses = describe(task, task->description);
    if (task->source_is_ordinary) {
        bool ran = false;
        TRY(stream_run_if_idle(stream, &task->task, &ran));
        if (ran) {
            return ACL_SUCCESS;
        }
        TRY(stage_source(task));
    }
    return stream_submit(stream, &task->task);
}

Status transfer_queue(const Transfer *transfer, aclrtStream stream) {
    bool is_described = checking || transfer->height > 1;
    TransferTask *task = alloc_bytes(sizeof *task + (is_described ? sizeof(Description) : 0));
    if (task == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    *task = (TransferTask){.task = {.run = run_transfer,
                                    .dispose = dispose_transfer,
                                    .call = current_call(),
                                    .uses = task->uses,
                                    .use_count = SIDES,
                                    .slice_kind = &transfer_slice},
                           .rows = *transfer};
    Status status = submit(task, stream);
    if (status != ACL_SUCCESS) {
        dispose_transfer(&task->task);
    }
    return status;
}
