#include "exec/collectives/comm.h"

#include "base/alloc.h"
#include "base/util.h"
#include "pool/pool.h"
#include "runtime/context.h"
#include "runtime/resolve.h"

#include <inttypes.h>
#include <string.h>

/* Under the runtime's lock. */
static List comms;

const List *comms_list(void) {
    return &comms;
}

Comm *comm_find(HcclComm handle) {
    Link *link = comms.first;
    while (link != NULL && CONTAINER_OF(link, Comm, link)->handle != handle) {
        link = link->next;
    }
    return link != NULL ? CONTAINER_OF(link, Comm, link) : NULL;
}

size_t comm_count_sequences(const Communicator *communicator) {
    return 1 + 2 * (size_t)communicator->size;
}

Sequence *comm_sequence(Comm *comm, const Operation *operation) {
    return operation_is_collective(operation->kind)
               ? comm->sequences
               : &comm->sequences[1 + 2 * operation->root + (operation->kind == RECEIVE)];
}

static void free_comm(Object *object) {
    Comm *comm = (Comm *)object;
    communicator_destroy(comm->communicator);
    alloc_free(comm);
}

static void share_cores(void) {
    int processes = 1;
    for (Link *link = comms.first; link != NULL; link = link->next) {
        processes = (int)max_i64(processes, CONTAINER_OF(link, Comm, link)->local_processes);
    }
    pool_share_cores(processes);
}

static Status publish(Comm *comm, HcclComm *handle) {
    LOCK_RUNTIME();
    TRY(runtime_require_running());
    object_retain(&comm->object);
    TRY(handle_publish(&comm->object, HANDLE_COMM, &comm->handle));
    list_add(&comms, &comm->link);
    share_cores();
    *handle = comm->handle;
    return ACL_SUCCESS;
}

Status comm_publish(Communicator *communicator, int device, const char *name, HcclComm *handle) {
    Comm *comm =
        alloc_zeroed(1, sizeof *comm + comm_count_sequences(communicator) * sizeof(Sequence));
    if (comm == NULL) {
        communicator_destroy(communicator);
        return OUT_OF_HOST_MEMORY();
    }
    object_init(&comm->object, free_comm);
    comm->communicator = communicator;
    comm->device = device;
    comm->maker = (uint64_t)pthread_self();
    comm->local_processes = communicator_local_processes(communicator);
    if (name[0] != '\0') {
        snprintf(comm->name, sizeof comm->name, "%s", name);
    } else {
        snprintf(comm->name, sizeof comm->name, "comm_%016" PRIx64,
                 communicator->key.name[0] ^ communicator->key.name[1]);
    }
    Status status = publish(comm, handle);
    object_release(&comm->object);
    return status;
}

Status comm_acquire(HcclComm handle, Comm **comm) {
    Object *object = NULL;
    TRY(handle_acquire(handle, HANDLE_COMM, "comm", &object));
    *comm = (Comm *)object;
    return ACL_SUCCESS;
}

Status comm_acquire_named(const char *name, const char *argument, int device, Comm **comm) {
    LOCK_RUNTIME();
    Comm *found = NULL;
    int count = 0;
    for (Link *link = comms.first; link != NULL; link = link->next) {
        Comm *each = CONTAINER_OF(link, Comm, link);
        if (each->device == device && strcmp(each->name, name) == 0) {
            found = each;
            count++;
        }
    }
    if (count != 1) {
        return INVALID_ARGUMENT(argument, "is \"%.*s\", but device %d has %s of that name; %s",
                                COMM_NAME_MAX_LENGTH, name, device,
                                count == 0 ? "no communicator" : "several communicators",
                                count == 0 ? "set the communicator's device, and pass what "
                                             "HcclGetCommName or get_hccl_comm_name gives"
                                           : "give each its own hcclCommName");
    }
    object_retain(&found->object);
    *comm = found;
    return ACL_SUCCESS;
}

Status comm_require_reachable(const Comm *comm, const MemoryUse *use, Status refusal) {
    int home = memory_device(use), device = comm->device;
    if (home >= 0 && home != device && !device_reaches(device, home)) {
        return FAIL(refusal,
                    "%s (%p) is on device %d, but comm is on device %d; pass that device's memory",
                    use->argument, (void *)use->address, home, device);
    }
    return ACL_SUCCESS;
}

Status comm_require_stream(const Comm *comm, aclrtStream handle, Status refusal) {
    LOCK_RUNTIME();
    Stream *stream = NULL;
    TRY(stream_find_own(handle, &stream));
    if (stream->device != comm->device) {
        return FAIL(refusal,
                    "stream (%p) is on device %d, but comm is on device %d; set that device, and "
                    "pass one of its streams",
                    handle, stream->device, comm->device);
    }
    return ACL_SUCCESS;
}

Status comm_destroy(HcclComm handle) {
    Object *object = NULL;
    {
        LOCK_RUNTIME();
        TRY(handle_withdraw(handle, HANDLE_COMM, "comm", &object));
        Comm *comm = (Comm *)object;
        for (size_t i = 0; i < comm_count_sequences(comm->communicator); i++) {
            sequence_close(&comm->sequences[i]);
        }
        list_remove(&comms, &comm->link);
        share_cores();
    }
    ((Comm *)object)->communicator->is_closing = true;
    object_release(object);
    return ACL_SUCCESS;
}

static HcclComm any_handle(void) {
    LOCK_RUNTIME();
    return comms.first != NULL ? CONTAINER_OF(comms.first, Comm, link)->handle : NULL;
}

void comms_destroy_all(void) {
    for (HcclComm handle; (handle = any_handle()) != NULL;) {
        comm_destroy(handle);
    }
}
