#include "exec/collectives/group.h"

#include "base/alloc.h"
#include "exec/collectives/task.h"
#include "runtime/context.h"

/* The calls for one stream, each with a reference to its communicator. */
typedef struct Kept {
    aclrtContext context;
    aclrtStream stream;
    uint64_t records; /* the stream's, at the first call */
    Call *calls;
    size_t count, capacity;
    struct Kept *next;
} Kept;

static _Thread_local struct {
    uint64_t depth;
    Kept *first;
} group;

void group_start(void) {
    group.depth++;
}

/* Null and the default stream's own handle are one stream. */
static Status find_kept(aclrtStream handle, Kept **found) {
    LOCK_RUNTIME();
    Stream *stream = NULL;
    TRY(stream_find_own(handle, &stream));
    Kept **kept = &group.first;
    while (*kept != NULL && (*kept)->stream != stream->handle) {
        kept = &(*kept)->next;
    }
    if (*kept == NULL) {
        *kept = alloc_bytes(sizeof **kept);
        if (*kept == NULL) {
            return OUT_OF_HOST_MEMORY();
        }
        **kept = (Kept){stream->context, .stream = stream->handle, .records = stream->records};
    }
    *found = *kept;
    return ACL_SUCCESS;
}

/* The streams' calls are queued in the order of the list, which must also be that of the calls
 * between two ranks. */
static Status require_no_overtaking(const Kept *own, const Call *call) {
    const Sequence *sequence = comm_sequence(call->comm, &call->operation);
    for (const Kept *later = own->next; later != NULL; later = later->next) {
        for (const Call *other = later->calls; other < later->calls + later->count; other++) {
            if (comm_sequence(other->comm, &other->operation) == sequence) {
                return FAIL(HCCL_E_PARA,
                            "stream (%p) would put this before the group's earlier %s rank %d, on "
                            "stream %p; use one stream for them",
                            own->stream, call->operation.kind == SEND ? "send to" : "receive from",
                            call->operation.root, later->stream);
            }
        }
    }
    return ACL_SUCCESS;
}

Status group_keep_or_queue(const Call *calls, size_t count, aclrtStream stream) {
    if (group.depth == 0) {
        return calls_queue(calls, count, current_call(), stream);
    }
    for (size_t i = 0; i < count; i++) {
        TRY(call_require_queueable(&calls[i], stream));
    }
    Kept *kept = NULL;
    TRY(find_kept(stream, &kept));
    for (size_t i = 0; i < count; i++) {
        TRY(require_no_overtaking(kept, &calls[i]));
    }
    if (kept->count + count > kept->capacity) {
        Call *grown = alloc_resize(kept->calls, 2 * kept->count + count, sizeof *grown);
        if (grown == NULL) {
            return OUT_OF_HOST_MEMORY();
        }
        kept->calls = grown;
        kept->capacity = 2 * kept->count + count;
    }
    for (size_t i = 0; i < count; i++) {
        object_retain(&calls[i].comm->object);
        kept->calls[kept->count++] = calls[i];
    }
    return ACL_SUCCESS;
}

static void free_kept(Kept *kept) {
    for (size_t i = 0; i < kept->count; i++) {
        object_release(&kept->calls[i].comm->object);
    }
    alloc_free(kept->calls);
    alloc_free(kept);
}

/* An event that was recorded after a kept call is ahead of it on the stream, though the program
 * takes it for that call's end. That is true once this has waited. */
static Status wait_if_overtaken(const Kept *kept) {
    LOCK_RUNTIME();
    Stream *stream = NULL;
    TRY(stream_find_own(kept->stream, &stream));
    if (stream->records == kept->records || stream->capture != NULL) {
        return ACL_SUCCESS;
    }
    object_retain(&stream->object);
    Status status = stream_wait(stream, NEVER);
    object_release(&stream->object);
    return status;
}

Status group_end(void) {
    if (group.depth == 0) {
        return FAIL(HCCL_E_PARA, "this thread has no open group; call HcclGroupStart first");
    }
    if (--group.depth > 0) {
        return ACL_SUCCESS;
    }
    aclrtContext own = context_chosen();
    Status status = ACL_SUCCESS;
    for (Kept *kept = group.first; kept != NULL && status == ACL_SUCCESS; kept = kept->next) {
        if (kept->count > 0) {
            context_restore(kept->context);
            status = calls_queue(kept->calls, kept->count, current_call(), kept->stream);
        }
    }
    while (group.first != NULL) {
        Kept *kept = group.first;
        group.first = kept->next;
        if (status == ACL_SUCCESS && kept->count > 0) {
            context_restore(kept->context);
            status = wait_if_overtaken(kept);
        }
        free_kept(kept);
    }
    context_restore(own);
    return status;
}
