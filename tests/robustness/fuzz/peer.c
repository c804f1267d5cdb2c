/* The target for what another rank can send: anything in the shared memory while operations run,
 * any hello or answer while the ranks join, and any root info. The input's first byte chooses
 * which. The ranks take turns on one thread, so an input always does the same. */
#include "acl/acl.h"
#include "base/descriptor.h"
#include "base/local_socket.h"
#include "base/thread.h"
#include "comm/exchange.h"
#include "comm/join.h"
#include "comm/probe.h"
#include "target.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MOST_RANKS = 3, FILLER = 0x11 };

static const uint8_t *next_byte, *input_end;

static int take(int limit) {
    return next_byte < input_end ? *next_byte++ % limit : 0;
}

static size_t take_below(size_t limit) {
    size_t high = (size_t)take(256);
    return (high << 8 | (size_t)take(256)) % limit;
}

/* Nudges a number, writes an extreme one, or fills a stretch. */
static void scribble(void *memory, size_t size) {
    static const uint32_t extremes[] = {0, 1, 2, 3, 4, 255, 256, INT32_MAX, 1U << 31, UINT32_MAX};
    size_t at = take_below(size / 4) * 4;
    char *place = (char *)memory + at;
    uint32_t word = 0;
    memcpy(&word, place, sizeof word);
    int choice = take(4);
    word = choice == 0 ? word + (uint32_t)take(9) - 4 : extremes[take(COUNT_OF(extremes))];
    memcpy(place, &word, sizeof word);
    if (choice == 3) {
        size_t length = take_below(size - at + 1);
        memset(place, take(256), length);
    }
}

/* Whatever a rank is told must be a failure, and one line. */
static void require_sound_failure(Status status) {
    if (status == ACL_SUCCESS || strpbrk(recent_message(), "\n\r\x1b") != NULL) {
        finding("a failure has the status %d and the message: %s", status, recent_message());
    }
}

/* Operations */

typedef struct Player {
    Communicator *communicator;
    Exchange exchange;
    Arena arena;
    Part sent[MOST_RANKS], received[MOST_RANKS];
    _Alignas(ARENA_ALIGNMENT) char first_block[256];
} Player;

static Player players[MOST_RANKS];
static int size;
static bool is_spoilt; /* by a write, or by ranks that differ */

/* Each part is an allocation of exactly its size. */
static Part *make_parts(Part *parts, Cut cut, const Operation *operation, int64_t count) {
    for (int i = 0; i < (cut == CUT_BY_RANK ? size : cut == CUT_WHOLE); i++) {
        bool differs = operation_infos[operation->kind].counts_vary && take(16) == 15;
        is_spoilt |= differs;
        parts[i].count = differs ? take(256) : count;
        size_t bytes = (size_t)parts[i].count * (size_t)dtype_size(operation->dtype);
        parts[i].data = bytes > 0 ? memset(malloc(bytes), FILLER, bytes) : NULL;
    }
    return cut != CUT_NO_BUFFER ? parts : NULL;
}

static void prepare(int rank, Operation operation) {
    Player *player = &players[rank];
    if (!operation_is_collective(operation.kind)) { /* from rank 0 to rank 1 */
        operation.kind = rank == 0 ? SEND : RECEIVE;
        operation.root = rank == 0;
    }
    const OperationInfo *info = &operation_infos[operation.kind];
    OperationKind kind = operation.kind;
    bool is_root = rank == operation.root;
    bool sends = is_root || (kind != BROADCAST && kind != SCATTER);
    bool receives = is_root ? kind != BROADCAST : kind != REDUCE;
    int64_t count = operation.count;
    operation.count = info->counts_vary ? 0 : count;
    operation.sent =
        make_parts(player->sent, sends ? info->sent : CUT_NO_BUFFER, &operation, count);
    operation.received =
        make_parts(player->received, receives ? info->received : CUT_NO_BUFFER, &operation, count);
    arena_init(&player->arena, player->first_block, sizeof player->first_block);
    MUST(exchange_prepare(&player->exchange, player->communicator, &operation, &player->arena));
    if (kind == RECEIVE && rank > 1) {
        player->exchange.state = EXCHANGE_DONE;
    }
}

static void clean_up(Player *player) {
    for (int i = 0; i < size; i++) {
        if (player->sent[i].data != NULL && player->sent[i].data[0] != FILLER) {
            finding("what was to be sent has changed");
        }
        free(player->sent[i].data);
        free(player->received[i].data);
        player->sent[i] = player->received[i] = (Part){0};
    }
    arena_free(&player->arena);
}

static Operation take_operation(void) {
    static const DType dtypes[] = {DT_U8, DT_F16, DT_F32, DT_I64};
    static const int64_t counts[] = {0, 1, 7, 7, 33, 33, 1000, 40000};
    Operation operation = {.kind = (OperationKind)take(OPERATION_KINDS)};
    const OperationInfo *info = &operation_infos[operation.kind];
    operation.dtype = dtypes[take(COUNT_OF(dtypes))];
    operation.combiner = info->reduces ? (Combiner)take(COMBINERS) : 0;
    operation.root = info->has_root ? take(size) : 0;
    operation.count = counts[take(COUNT_OF(counts))];
    return operation;
}

static void spoil_roster(const Segment *segment) {
    Member *member = &segment->roster->members[take(segment->member_count)];
    scribble(&member->verdict, take(2) ? sizeof member->verdict : 64);
    scribble(&member->verdict.mistake, take(2) ? sizeof member->verdict.mistake : 16);
    if (take(2)) {
        scribble(segment->roster, sizeof(uint32_t[2]));
    } else {
        scribble(member, offsetof(Member, verdict));
    }
}

static void spoil_memory(void) {
    Communicator *victim = players[take(size)].communicator;
    Peer *peer = &victim->peers[take(size)];
    Lane lane = (Lane)take(LANES_IN_LINK);
    int choice = take(8);
    is_spoilt = true;
    if (choice < 2) {
        scribble(&peer->from[lane].ring->written, sizeof(uint32_t));
    } else if (choice == 2) {
        scribble(&peer->to[lane].ring->read, sizeof(uint32_t));
    } else if (choice == 3) {
        spoil_roster(&victim->segment);
    } else if (choice == 4) {
        scribble(channel_slot(&peer->from[LANE_PROBE]), take(2) ? sizeof(Probe) : 32);
        peer->from[LANE_PROBE].ring->written++;
    } else {
        scribble(channel_slot(&peer->from[lane % FIRST_DATA_LANE]),
                 choice == 5 ? REQUEST_BYTES : sizeof(Request));
    }
}

static void read_probes(Communicator *communicator) {
    for (int sender = 0; sender < size; sender++) {
        Probe probe;
        if (probe_receive(communicator, sender, &probe) &&
            !probe_is_answered(&probe, communicator, sender)) {
            Verdict verdict;
            probe_explain_ring(&probe, &verdict);
            require_sound_failure(verdict_raise_as_fault(&verdict));
        }
    }
}

static bool advance(int rank) {
    Exchange *exchange = &players[rank].exchange;
    return exchange->state != EXCHANGE_DONE && CALL(exchange_advance(exchange));
}

/* Once nothing moves, each rank is done, or fails at the latest when its time is up. */
static bool play_to_the_end(void) {
    for (bool has_moved = true; has_moved;) {
        has_moved = false;
        for (int rank = 0; rank < size; rank++) {
            has_moved |= advance(rank);
        }
    }
    bool are_done = true;
    for (int rank = 0; rank < size; rank++) {
        Exchange *exchange = &players[rank].exchange;
        read_probes(players[rank].communicator);
        if (exchange->state != EXCHANGE_DONE) {
            const Verdict *verdict = CALL(exchange_examine(exchange, INT64_MAX, true));
            if (verdict == NULL || !is_spoilt) {
                finding("rank %d is stuck: %s", rank, verdict != NULL ? verdict->text : "for good");
            }
            require_sound_failure(verdict_raise_as_fault(verdict));
            are_done = false;
        }
    }
    return are_done;
}

static bool play_an_operation(void) {
    Operation common = take_operation();
    for (int rank = 0; rank < size; rank++) {
        bool differs = take(32) == 31;
        is_spoilt |= differs;
        prepare(rank, differs ? take_operation() : common);
    }
    for (int steps = take(12); steps > 0; steps--) {
        if (take(6) == 5) {
            spoil_memory();
        } else {
            advance(take(size));
        }
    }
    bool are_done = play_to_the_end();
    for (int rank = 0; rank < size; rank++) {
        clean_up(&players[rank]);
    }
    return are_done;
}

static void attack_operations(void) {
    Communicator *communicators[MOST_RANKS];
    size = 2 + take(MOST_RANKS - 1);
    is_spoilt = false;
    MUST(join_all(size, communicators));
    for (int rank = 0; rank < size; rank++) {
        players[rank].communicator = communicators[rank];
    }
    while (play_an_operation() && next_byte < input_end) {
    }
    for (int rank = 0; rank < size; rank++) {
        communicator_destroy(communicators[rank]);
    }
}

/* Joining. The victim is rank 0 of MOST_RANKS. */

static RootInfo info;
static char socket_name[64];
static int questions; /* of the victim, whether to give up */

/* As the victim itself sends it. */
static struct {
    Key key;
    int32_t rank, size, device;
    char rest[2048];
} real_hello;
static size_t hello_size;

static void join_as_victim(IsCancelled *is_cancelled) {
    Applicant applicant = {.rank = 0, .size = MOST_RANKS, .is_cancelled = is_cancelled};
    Communicator *communicator = NULL;
    questions = 0;
    Status status = CALL(join_by_root_info(&info, &applicant, &communicator));
    if (status == ACL_SUCCESS) {
        communicator_local_processes(communicator);
        communicator_destroy(communicator);
    } else {
        require_sound_failure(status);
    }
}

static size_t take_length(size_t right) {
    return take(8) == 7 ? take_below(right + 8) : right;
}

static int callers[4], caller_count;

/* The victim leads, and asks this before it looks for each caller. */
static bool call_the_victim(void) {
    if (questions++ == 0) {
        return false;
    }
    int leader = caller_count < (int)COUNT_OF(callers) ? local_connect(socket_name) : -1;
    if (leader < 0) {
        return true;
    }
    callers[caller_count++] = leader;
    __typeof__(real_hello) hello = real_hello;
    hello.rank = take(MOST_RANKS);
    hello.device = take(MOST_RANKS);
    for (int changes = take(4); changes > 0; changes--) {
        scribble(take(2) ? (void *)&hello : &hello.rank, take(2) ? hello_size : 16);
    }
    local_send(leader, &hello, take_length(hello_size), take(4) == 3 ? STDIN_FILENO : -1);
    shutdown(leader, SHUT_WR);
    return false;
}

static void attack_a_leader(void) {
    join_as_victim(call_the_victim);
    while (caller_count > 0) {
        descriptor_close(callers[--caller_count]);
    }
}

/* None, one that is no segment, one of the wrong size, or the right one with anything in it. */
static int take_file(void) {
    int choice = take(8), file = -1;
    if (choice < 2) {
        return choice == 0 ? -1 : OWN_DESCRIPTOR(memfd_create("unsealed", MFD_CLOEXEC));
    }
    Communicator *own = NULL;
    MUST(communicator_create(&info.key, 1, choice == 2 ? 2 : MOST_RANKS, NULL, &own));
    MUST(segment_create(&own->segment, &file));
    MUST(communicator_enter(own, file));
    for (int changes = take(4); changes > 0; changes--) {
        spoil_roster(&own->segment);
    }
    communicator_destroy(own);
    return file;
}

static int listener;
static pthread_t false_leader;

static void *answer_the_victim(void *unused) {
    int victim = -1;
    while (!local_wait(listener, clock_ns() + POLL_NS) || (victim = local_accept(listener)) < 0) {
    }
    while (!local_wait(victim, clock_ns() + POLL_NS)) {
    }
    hello_size = (size_t)recv(victim, &real_hello, sizeof real_hello, 0);
    Verdict answer[2] = {0}; /* with room for one that is too long */
    for (int changes = take(2) * take(6); changes > 0; changes--) {
        scribble(answer, take(2) ? sizeof *answer : sizeof answer->kind);
    }
    int file = take_file();
    local_send(victim, answer, take_length(sizeof *answer), file);
    descriptor_close(file);
    descriptor_close(victim);
    return unused;
}

static bool has_tried_once(void) {
    return questions++ > 0;
}

static void attack_an_applicant(void) {
    listener = local_listen(socket_name);
    if (listener < 0 || pthread_create(&false_leader, NULL, answer_the_victim, NULL) != 0) {
        finding("the last leader still has the socket");
    }
    join_as_victim(has_tried_once);
    pthread_join(false_leader, NULL);
    descriptor_close(listener);
}

static void attack_a_root_info(void) {
    HcclRootInfo packed;
    RootInfo read;
    root_info_pack(&info, &packed);
    scribble(&packed, take(2) ? sizeof packed : sizeof info + 24);
    Status status = CALL(root_info_unpack(&packed, &read));
    if (status != ACL_SUCCESS) {
        require_sound_failure(status);
    } else if (memcmp(&read.key, &info.key, sizeof info.key) != 0) {
        finding("a damaged root info was taken");
    }
}

static int lowest_free_descriptor(void) {
    int file = dup(STDERR_FILENO);
    close(file);
    return file;
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    unsetenv("HCCL_IF_IP");
    unsetenv("HCCL_SOCKET_IFNAME");
    MUST(aclInit(NULL));
    MUST(root_info_create(&info));
    snprintf(socket_name, sizeof socket_name, "pyacl-hccl-%016" PRIx64 "%016" PRIx64,
             info.key.name[0], info.key.name[1]);
    attack_an_applicant(); /* to learn a hello */
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t length) {
    static void (*const attacks[])(void) = {
        attack_operations, attack_operations, attack_operations,   attack_operations,
        attack_operations, attack_a_leader,   attack_an_applicant, attack_a_root_info};
    allow_seconds(20);
    next_byte = data;
    input_end = data + length;
    int lowest = lowest_free_descriptor();
    attacks[take(COUNT_OF(attacks))]();
    if (lowest_free_descriptor() > lowest + 1) { /* the checker may have opened its file */
        finding("descriptors have leaked");
    }
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t length, size_t capacity, unsigned seed) {
    for (unsigned i = 0; i <= seed % 8; i++) {
        length = LLVMFuzzerMutate(data, length, (size_t)min_i64((int64_t)capacity, 400));
    }
    return length;
}
