/* The target for operators' arguments. An input is the text of one call: see call.h.
 *
 * Any call may be refused. What plans is launched, unless its tensors are large. Besides what the
 * sanitizers see, these are findings: a slow plan, slow work or a huge workspace for small tensors,
 * a plan that cannot be launched, and a change to memory that is no output.
 *
 * It prints each operator's name when that first runs, and with FUZZ_VERBOSE every outcome. */
#include "acl/acl.h"
#include "hccl/hccl.h"
#include "submit.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_ELEMENTS = 60000, FEW_ELEMENTS = 4000, QUICK_SECONDS = 2, SLOW_SECONDS = 60 };

enum { MOST_TERMS = 1 << 22 };

static bool is_verbose;
static bool *was_launched;
static uint64_t plans, launches;

__attribute__((destructor)) static void print_counts(void) {
    printf("operator-calls %llu\nlaunches %llu\n", (unsigned long long)plans,
           (unsigned long long)launches);
}

/* The communicator that the records name. */
static void join_alone(void) {
    HcclRootInfo root;
    HcclCommConfig config;
    HcclComm comm = NULL;
    HcclCommConfigInit(&config);
    snprintf(config.hcclCommName, sizeof config.hcclCommName, "alone");
    MUST(HcclGetRootInfo(&root));
    MUST(HcclCommInitRootInfoConfig(1, &root, 0, &config, &comm));
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    is_verbose = getenv("FUZZ_VERBOSE") != NULL;
    was_launched = calloc((size_t)operator_count, sizeof *was_launched);
    setvbuf(stdout, NULL, _IOLBF, 0);
    MUST(aclInit(NULL));
    MUST(aclrtSetDevice(0));
    join_alone();
    return 0;
}

/* The size to which the inputs broadcast, or 0 if they do not. A loss may sum that many terms. */
static int64_t broadcast_count(const Storage *storage) {
    int64_t count = 1;
    for (int from_end = 1; from_end <= MAX_NUMBERS; from_end++) {
        int64_t length = 1;
        for (int i = 0; i < storage->call->count; i++) {
            const View *view = &storage->views[i];
            if (view->data == NULL || storage->call->values[i].parameter->role != IN ||
                view->rank < from_end || view->dims[view->rank - from_end] == 1) {
                continue;
            }
            if (length != 1 && length != view->dims[view->rank - from_end]) {
                return 0;
            }
            length = view->dims[view->rank - from_end];
        }
        count = saturating_mul(count, length);
    }
    return count;
}

bool admit(const Storage *storage) {
    allow_seconds(storage->elements <= FEW_ELEMENTS ? QUICK_SECONDS : SLOW_SECONDS);
    return storage->is_complete && storage->elements <= MOST_ELEMENTS &&
           broadcast_count(storage) <= MOST_TERMS;
}

Outcome conclude(aclError status) {
    status = status != ACL_SUCCESS ? status : CALL(aclrtSynchronizeStream(NULL));
    if (status == ACL_SUCCESS) {
        return LAUNCHED;
    }
    if (status == ACL_ERROR_BAD_ALLOC || status == ACL_ERROR_RT_MEMORY_ALLOCATION) {
        finding("%s", aclGetRecentErrMsg());
    }
    return status == ACL_ERROR_RT_VECTOR_CORE_EXCEPTION ? FAULTED : REFUSED;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static Call call;
    static Storage storage;
    allow_seconds(QUICK_SECONDS);
    if (!call_read(&call, data, size)) {
        fputs(is_verbose ? "outcome unreadable\n" : "", stdout);
        return 0;
    }
    if (call.op->plan != NULL) {
        infer_outputs(&call);
    }
    storage_lay_out(&storage, &call);
    storage_allocate(&storage);
    Outcome outcome = call.op->plan != NULL ? submit_two_phase(&storage) : submit_single(&storage);
    if (is_verbose) {
        static const char *const names[] = {"refused", "planned", "faulted", "launched"};
        bool has_message = outcome == REFUSED || outcome == FAULTED;
        printf("outcome %s %s\n", names[outcome], has_message ? aclGetRecentErrMsg() : "");
    }
    plans++;
    if (outcome >= FAULTED) {
        launches++;
        storage_verify(&storage);
    }
    if (outcome == LAUNCHED && storage.elements > 0 && !was_launched[call.op - operators]) {
        was_launched[call.op - operators] = true;
        printf("launched %s\n", call.op->name);
    }
    storage_free(&storage);
    allow_seconds(SLOW_SECONDS);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
    static Call call;
    char text[8192];
    if (!call_read(&call, data, size)) {
        return size;
    }
    call_mutate(&call, &(Random){seed});
    size_t length = call_write(&call, text, (size_t)min_i64(sizeof text, (int64_t)capacity));
    memcpy(data, text, length);
    return length > 0 ? length : size;
}
