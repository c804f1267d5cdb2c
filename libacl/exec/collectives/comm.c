#include "exec/collectives/comm.h"

#include "base/alloc.h"
#include "base/util.h"
#include "pool/pool.h"

#include <inttypes.h>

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
