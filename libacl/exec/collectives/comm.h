/* What an HcclComm stands for, and the list of them. */
#pragma once

#include "comm/communicator.h"
#include "comm/operation.h"
#include "runtime/list.h"
#include "runtime/memory_use.h"
#include "runtime/sequence.h"

/* Counted. Its rank leaves the communicator when the last reference goes, under the runtime's lock
 * or not. */
typedef struct Comm {
    Object object;
    Link link;
    HcclComm handle;
    Communicator *communicator;
    int device;
    int local_processes;
    uint64_t maker; /* its thread */
    char name[COMM_NAME_MAX_LENGTH];
    Sequence sequences[]; /* of its collectives, and of each rank's sends and receives */
} Comm;

/* Takes the communicator, even if it fails. `name` may be empty. */
Status comm_publish(Communicator *communicator, int device, const char *name, HcclComm *handle);

/* Gives a reference. */
Status comm_acquire(HcclComm handle, Comm **comm);

/* The same, for the one of that name on `device`. `argument` is for messages. */
Status comm_acquire_named(const char *name, const char *argument, int device, Comm **comm);

/* Each gives `refusal` for what is of another device than the communicator's. */
Status comm_require_reachable(const Comm *comm, const MemoryUse *use, Status refusal);
Status comm_require_stream(const Comm *comm, aclrtStream handle, Status refusal);

Status comm_destroy(HcclComm handle);
void comms_destroy_all(void);

/* Under the runtime's lock: those that have not been destroyed, and one of them or null. */
const List *comms_list(void);
Comm *comm_find(HcclComm handle);

size_t comm_count_sequences(const Communicator *communicator);

/* The one that orders this operation among those that use the same lanes. */
Sequence *comm_sequence(Comm *comm, const Operation *operation);

static inline void comm_release_at_exit(Comm **comm) {
    if (*comm != NULL) {
        object_release(&(*comm)->object);
    }
}

/* Before the declaration of a `Comm *` whose reference ends with the enclosing block. */
#define HELD __attribute__((cleanup(comm_release_at_exit)))
