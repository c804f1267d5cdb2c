/* Collectives where the sanitizers and the emulator see them. tests/collectives has the rest. */
#include "floats.h"
#include "hccl/hccl.h"

#include <dlfcn.h>
#include <limits.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum { RANKS = 3, LONG = 70001 /* more int32 than a channel holds */ };

#define INT32 HCCL_DATA_TYPE_INT32
#define SUM HCCL_REDUCE_SUM

#ifdef __SANITIZE_THREAD__
/* Each rank maps the shared file for itself, and the sanitizer knows memory only by its address. So
 * here a file's mappings are one. */
static struct {
    ino_t file;
    void *address;
    int users;
} mappings[256];
static pthread_mutex_t mapping = PTHREAD_MUTEX_INITIALIZER;
static atomic_int mappings_saved;

void *mmap64(void *address, size_t size, int protection, int flags, int file, off64_t offset) {
    __typeof__(mmap64) *real = (__typeof__(mmap64) *)dlsym(RTLD_NEXT, "mmap64");
    struct stat facts;
    if (file < 0 || fstat(file, &facts) != 0) {
        return real(address, size, protection, flags, file, offset);
    }
    pthread_mutex_lock(&mapping);
    __typeof__(&mappings[0]) entry = NULL;
    for (int i = 0; i < 256 && (entry == NULL || entry->users == 0); i++) {
        entry = mappings[i].users == 0 || mappings[i].file == facts.st_ino ? &mappings[i] : entry;
    }
    if (entry->users++ == 0) {
        entry->file = facts.st_ino;
        entry->address = real(address, size, protection, flags, file, offset);
    }
    mappings_saved += entry->users > 1;
    address = entry->address;
    pthread_mutex_unlock(&mapping);
    return address;
}

int munmap(void *address, size_t size) {
    bool is_used = false;
    pthread_mutex_lock(&mapping);
    for (int i = 0; i < 256; i++) {
        is_used |=
            mappings[i].users > 0 && mappings[i].address == address && --mappings[i].users > 0;
    }
    pthread_mutex_unlock(&mapping);
    return is_used ? 0 : ((__typeof__(munmap) *)dlsym(RTLD_NEXT, "munmap"))(address, size);
}
#endif

typedef struct Rank {
    uint32_t number;
    HcclComm comm;
    aclrtStream stream;
} Rank;

static HcclRootInfo root_info;
static HcclCommConfig config;
static void (*rank_body)(Rank *);

static void *be_rank(void *number) {
    Rank rank = {.number = (uint32_t)(uintptr_t)number};
    OK(aclrtSetDevice((int32_t)rank.number));
    rank.stream = new_stream();
    OK(HcclCommInitRootInfoConfig(RANKS, &root_info, rank.number, &config, &rank.comm));
    rank_body(&rank);
    OK(aclrtSynchronizeStream(rank.stream));
    OK(HcclCommDestroy(rank.comm));
    return NULL;
}

static void prepare(void (*body)(Rank *)) {
    setenv("PYACL_DEVICE_COUNT", "3", 1);
    HcclCommConfigInit(&config);
    OK(HcclGetRootInfo(&root_info));
    rank_body = body;
}

static void run_threads(void) {
    OK(aclInit(NULL));
    join_threads(start_threads(RANKS, be_rank));
    OK(aclFinalize());
#ifdef __SANITIZE_THREAD__
    CHECK(mappings_saved >= RANKS - 1);
#endif
}

static void run_ranks(void (*body)(Rank *)) {
    prepare(body);
    run_threads();
}

/* Element i is `first + i`. The host can reach device memory here. */
static int32_t *counting(int64_t count, int32_t first) {
    int32_t *numbers = (int32_t *)device_zeros((size_t)count * sizeof *numbers);
    for (int32_t i = 0; i < count; i++) {
        numbers[i] = first + i;
    }
    return numbers;
}

static void expect_line(const Rank *rank, const int32_t *numbers, int32_t first, int32_t step) {
    OK(aclrtSynchronizeStream(rank->stream));
    for (int32_t i = 0; i < LONG; i++) {
        IS(first + i * step, numbers[i]);
    }
}

static void make_each_call(Rank *rank) {
    HcclComm comm = rank->comm;
    aclrtStream stream = rank->stream;
    int32_t own = (int32_t)rank->number, *x = counting(RANKS * (int64_t)LONG, own);
    int32_t *y = counting(RANKS * (int64_t)LONG, 0), *last = y + 2 * (int64_t)LONG;
    uint64_t counts[] = {LONG, LONG, LONG}, backwards[] = {2 * (uint64_t)LONG, LONG, 0};
    OK(HcclAllReduce(x, y, LONG, INT32, SUM, comm, stream));
    expect_line(rank, y, 3, RANKS);
    OK(HcclReduce(x, y, LONG, INT32, HCCL_REDUCE_MAX, 1, comm, stream));
    OK(HcclBroadcast(y, LONG, INT32, 1, comm, stream));
    expect_line(rank, y, 2, 1);
    OK(HcclAllGather(x, y, LONG, INT32, comm, stream));
    expect_line(rank, last, 2, 1);
    OK(HcclAllGatherV(x, LONG, y, counts, backwards, INT32, comm, stream));
    expect_line(rank, last, 0, 1);
    OK(HcclReduceScatter(x, y, LONG, INT32, SUM, comm, stream));
    expect_line(rank, y, 3 + RANKS * own * LONG, RANKS);
    OK(HcclReduceScatterV(x, counts, backwards, y, LONG, INT32, HCCL_REDUCE_MIN, comm, stream));
    expect_line(rank, y, (2 - own) * LONG, 1);
    OK(HcclScatter(x, y, LONG, INT32, 1, comm, stream));
    expect_line(rank, y, 1 + own * LONG, 1);
    OK(HcclAlltoAllV(x, counts, backwards, INT32, y, counts, backwards, INT32, comm, stream));
    expect_line(rank, y, 2 + (2 - own) * LONG, 1);
    OK(HcclAlltoAll(x, LONG, INT32, x, LONG, INT32, comm, stream));
    expect_line(rank, x + LONG, 1 + own * LONG, 1);
    OK(HcclGroupStart());
    OK(HcclSend(x, LONG, INT32, (rank->number + 1) % RANKS, comm, stream));
    OK(HcclRecv(x, LONG, INT32, (rank->number + 2) % RANKS, comm, stream));
    OK(HcclGroupEnd());
    expect_line(rank, x, (own + 2) % RANKS * LONG, 1);
}

CASE(each_call_among_threads) {
    run_ranks(make_each_call);
}

/* Types */

#define FOR_EACH_PLAIN_TYPE(DO) \
    DO(INT8, int8_t)            \
    DO(INT16, int16_t)          \
    DO(INT32, int32_t)          \
    DO(INT64, int64_t)          \
    DO(UINT8, uint8_t)          \
    DO(UINT16, uint16_t)        \
    DO(UINT32, uint32_t)        \
    DO(UINT64, uint64_t)        \
    DO(FP32, float)             \
    DO(FP64, double)

/* Gives the element's size. */
static size_t encode(HcclDataType type, int value, char *to) {
#define ENCODE(name, Type)                        \
    if (type == HCCL_DATA_TYPE_##name) {          \
        memcpy(to, &(Type){value}, sizeof(Type)); \
        return sizeof(Type);                      \
    }
    FOR_EACH_PLAIN_TYPE(ENCODE)
    aclFloat16 half = aclFloatToFloat16((float)value);
    memcpy(to, type == HCCL_DATA_TYPE_FP16 ? (char *)&half : (char *)&(float){(float)value} + 2, 2);
    return 2;
}

/* Never 0, and negative only if the type can be. A product of three fits every type. */
static int term(HcclDataType type, int rank, int i) {
    bool is_unsigned = type >= HCCL_DATA_TYPE_UINT64 && type <= HCCL_DATA_TYPE_UINT32;
    return (1 + (i * (rank + 2) + i / 7) % 5) * (!is_unsigned && i >> rank & 1 ? -1 : 1);
}

static int combine(HcclReduceOp op, int a, int b) {
    return (int[]){a + b, a * b, a > b ? a : b, a < b ? a : b}[op];
}

static void reduce_each_type(Rank *rank) {
    enum { COUNT = 300 };
    char *x = device_zeros(COUNT * 8 + 1) + 1, wanted[8];
    for (HcclDataType type = 0; type <= HCCL_DATA_TYPE_BFP16; type++) {
        for (HcclReduceOp op = 0; op <= HCCL_REDUCE_MIN; op++) {
            char *at = x;
            for (int i = 0; i < COUNT; i++) {
                at += encode(type, term(type, (int)rank->number, i), at);
            }
            OK(HcclAllReduce(x, x, COUNT, type, op, rank->comm, rank->stream));
            OK(aclrtSynchronizeStream(rank->stream));
            for (int i = 0; i < COUNT; i++) {
                int pair = combine(op, term(type, 0, i), term(type, 1, i));
                size_t size = encode(type, combine(op, pair, term(type, 2, i)), wanted);
                OK(memcmp(x + (size_t)i * size, wanted, size));
            }
        }
    }
}

CASE(each_type_and_reduction) {
    run_ranks(reduce_each_type);
}

/* Races */

static void *pass_numbers_round(void *argument) {
    const Rank *rank = argument;
    OK(aclrtSetDevice((int32_t)rank->number));
    aclrtStream out = new_stream(), in = new_stream();
    int32_t count = rounds(50), *sent = counting(count, 0), *received = counting(count, 99);
    for (int32_t i = 0; i < count; i++) {
        OK(HcclSend(sent + i, 1, INT32, (rank->number + 1) % RANKS, rank->comm, out));
        OK(HcclRecv(received + i, 1, INT32, (rank->number + 2) % RANKS, rank->comm, in));
    }
    OK(aclrtDestroyStream(out));
    OK(aclrtDestroyStream(in));
    OK(memcmp(sent, received, (size_t)count * sizeof *sent));
    return NULL;
}

static void use_many_streams(Rank *rank) {
    pthread_t sender;
    OK(pthread_create(&sender, NULL, pass_numbers_round, rank));
    aclrtStream streams[] = {rank->stream, new_stream()};
    int32_t count = rounds(50), *sums = counting(count + 1, 0);
    aclmdlRI graph = NULL;
    OK(aclmdlRICaptureBegin(streams[1], ACL_MODEL_RI_CAPTURE_MODE_RELAXED));
    OK(HcclBroadcast(sums + count, 1, INT32, 0, rank->comm, streams[1]));
    OK(aclmdlRICaptureEnd(streams[1], &graph));
    for (int32_t i = 0; i < count; i++) {
        OK(HcclAllReduce(sums + i, sums + i, 1, INT32, SUM, rank->comm, streams[i % 2]));
        OK(aclmdlRIExecuteAsync(graph, streams[i / 2 % 2]));
    }
    OK(aclmdlRIDestroy(graph));
    OK(aclrtDestroyStream(streams[1]));
    OK(aclrtSynchronizeStream(streams[0]));
    for (int32_t i = 0; i < count; i++) {
        IS(RANKS * i, sums[i]);
    }
    OK(pthread_join(sender, NULL));
}

CASE(sends_collectives_and_replays_at_once) {
    run_ranks(use_many_streams);
}

static HcclComm split(const Rank *rank) {
    HcclComm part = NULL;
    OK(HcclCreateSubCommConfig(&rank->comm, RANKS, (uint32_t[]){0, 1, 2}, 1, rank->number, &config,
                               &part));
    return part;
}

static void disagree_and_leave(Rank *rank) {
    int32_t *x = counting(8, 0);
    for (int i = 0; i < rounds(3); i++) {
        HcclComm part = split(rank);
        OK(HcclBroadcast(x, 4 + (rank->number == 1), INT32, 0, part, rank->stream));
        OK(HcclCommDestroy(part));
        IS(ACL_ERROR_RT_PARAM_INVALID, aclrtSynchronizeStream(rank->stream));
        SAYS("rank 1 asked for HcclBroadcast of 5 int32");
        part = split(rank);
        if (rank->number != 2) {
            OK(HcclBarrier(part, rank->stream));
            IS(ACL_ERROR_RT_FFTS_PLUS_TIMEOUT, aclrtSynchronizeStream(rank->stream));
            SAYS("left the communicator");
        }
        OK(HcclCommDestroy(part));
    }
}

CASE(every_rank_judges_at_once) {
    run_ranks(disagree_and_leave);
}

/* The configuration, stacks and processes */

static void wait_for_a_rank_that_stays_away(Rank *rank) {
    static atomic_int failures;
    if (rank->number != 2) {
        OK(HcclBarrier(rank->comm, rank->stream));
        IS(ACL_ERROR_RT_FFTS_PLUS_TIMEOUT, aclrtSynchronizeStream(rank->stream));
        SAYS("waited 1 s for rank");
        failures++;
    }
    while (failures < 2) {
        usleep(20000);
    }
}

CASE(the_configuration_sets_the_timeout) {
    prepare(wait_for_a_rank_that_stays_away);
    config.hcclExecTimeOut = 1;
    run_threads();
}

static void have_no_chosen_name(Rank *rank) {
    char name[COMM_NAME_MAX_LENGTH];
    OK(HcclGetCommName(rank->comm, name));
    OK(strncmp(name, "comm_", 5));
}

CASE(a_short_configuration_is_not_read_past_its_end) {
    prepare(have_no_chosen_name);
    memset(&config, 'x', sizeof config);
    config.size = offsetof(HcclCommConfig, hcclCommName);
    run_threads();
}

static void split_and_disagree(Rank *rank) {
    int32_t *x = counting(8, 0);
    OK(HcclAllReduce(x, x, 4 + rank->number, INT32, SUM, split(rank), rank->stream));
    IS(ACL_ERROR_RT_PARAM_INVALID, aclrtSynchronizeStream(rank->stream));
}

CASE(small_stacks_for_every_rank) {
    enum { SMALL = 56 << 10 }; /* a call's 48 KiB, and what the thread itself takes */
    pthread_attr_t attributes;
    OK(pthread_attr_init(&attributes));
    OK(pthread_attr_setstacksize(&attributes,
                                 SMALL > PTHREAD_STACK_MIN ? SMALL : (size_t)PTHREAD_STACK_MIN));
    OK(pthread_attr_setguardsize(&attributes, 1 << 20));
    OK(pthread_setattr_default_np(&attributes));
    run_ranks(split_and_disagree);
}

static void work_until_one_dies(Rank *rank) {
    make_each_call(rank);
    OK(HcclBarrier(rank->comm, rank->stream));
    if (rank->number == 1) {
        OK(aclrtSynchronizeStream(rank->stream));
        raise(SIGKILL);
    }
    OK(HcclBarrier(rank->comm, rank->stream));
    IS(ACL_ERROR_RT_FFTS_PLUS_TIMEOUT, aclrtSynchronizeStream(rank->stream));
    SAYS("rank 1 (process");
}

CASE(processes_work_until_one_is_killed) {
    pid_t children[RANKS];
    prepare(work_until_one_dies);
    for (intptr_t number = 0; number < RANKS; number++) {
        if ((children[number] = fork()) == 0) {
            OK(aclInit(NULL));
            be_rank((void *)number);
            OK(aclFinalize());
            exit(0);
        }
    }
    for (int number = 0; number < RANKS; number++) {
        int status = -1;
        IS(children[number], waitpid(children[number], &status, 0));
        IS(number == 1 ? SIGKILL : 0, status);
    }
}
