/* Seeded mutations of what arrives from another host. */
#include "harness.h"

#include "base/util.h"
#include "comm/mirror.h"
#include "comm/roll.h"

enum { PIECE_BYTES = 512, ROUNDS = 400, STEPS = 200 };

static uint32_t draw(uint32_t limit) {
    static uint64_t count;
    return (uint32_t)(scramble(++count) % limit);
}

/* Replaces one word with a near value, an edge or noise. */
static void mutate(void *bytes, size_t size) {
    char *at = (char *)bytes + draw(size / sizeof(uint32_t)) * sizeof(uint32_t);
    uint32_t word = 0;
    memcpy(&word, at, sizeof word);
    uint32_t choices[] = {word + 1, word - 1, draw(9), draw(300), INT32_MAX, ~0U, draw(~0U)};
    memcpy(at, &choices[draw(COUNT_OF(choices))], sizeof word);
}

typedef struct Side {
    Bell bell;
    Mirror mirror;
    Channel to[LANES_IN_LINK], from[LANES_IN_LINK];
} Side;

static void open_side(Side *side) {
    OK(mirror_create(&side->mirror, PIECE_BYTES, &side->bell));
    mirror_attach(&side->mirror, &side->bell, 0, side->to, side->from);
}

static void work(Side *side) {
    Lane lane = draw(LANES_IN_LINK);
    if (channel_has_room(&side->to[lane])) {
        channel_push_piece(&side->to[lane], 1 + (int32_t)draw(side->to[lane].slot_bytes));
    }
    if (channel_has_slot(&side->from[lane]) && draw(3) == 0) {
        channel_pop(&side->from[lane]);
    }
}

static void blank_rings(const Side *side, char *copy) {
    for (int lane = 0; lane < LANES_IN_LINK; lane++) {
        memset(copy + ((char *)side->to[lane].ring - side->mirror.links), 0, sizeof(Ring));
        memset(copy + ((char *)side->from[lane].ring - side->mirror.links), 0, sizeof(Ring));
    }
}

/* A frame that is refused changes nothing. One that is taken changes only counts, which stay
 * possible, and a slot that was free. */
static bool read_and_watch(Side *side, const Frame *frame, size_t size) {
    static char before[1 << 16], after[1 << 16];
    size_t bytes = 2 * link_bytes(PIECE_BYTES);
    CHECK(bytes <= sizeof before);
    memcpy(before, side->mirror.links, bytes);
    Channel free_slot = side->mirror.in[frame->head.lane % LANES_IN_LINK];
    bool is_taken = mirror_read(&side->mirror, frame, size);
    memcpy(after, side->mirror.links, bytes);
    if (is_taken) {
        blank_rings(side, before);
        blank_rings(side, after);
    }
    if (is_taken && frame->head.kind == FRAME_SLOT) {
        size_t at = channel_slot(&free_slot) - side->mirror.links;
        memcpy(before + at, after + at, free_slot.slot_bytes);
    }
    IS(0, memcmp(before, after, bytes));
    for (int lane = 0; lane < LANES_IN_LINK; lane++) {
        CHECK(side->from[lane].ring->written - side->from[lane].position <= RING_SLOTS);
        CHECK(side->to[lane].position - side->to[lane].ring->read <= RING_SLOTS);
        CHECK(side->to[lane].position - side->to[lane].ring->arrived <= RING_SLOTS);
    }
    return is_taken;
}

CASE(frames) {
    static Frame frame;
    int outcomes[2] = {0};
    for (int round = 0; round < ROUNDS; round++) {
        Side sides[2] = {0};
        open_side(&sides[0]);
        open_side(&sides[1]);
        for (int step = 0, is_misled = false; step < STEPS && !is_misled; step++) {
            Side *from = &sides[step % 2], *to = &sides[1 - step % 2];
            work(from);
            size_t size = mirror_write_slot(&from->mirror, &frame);
            size = size != 0 ? size : mirror_write(&from->mirror, FRAME_NEWS, NULL, 0, &frame);
            mirror_has_sent(&from->mirror, &frame);
            memset(frame.body, 1 + step, (size_t)4 * PIECE_BYTES);
            FrameHead honest = frame.head;
            if (draw(8) == 0) {
                mutate(&frame.head, sizeof frame.head);
                size_t other = draw(2) ? size : sizeof honest + draw(4 * PIECE_BYTES);
                is_misled = read_and_watch(to, &frame, other);
                outcomes[is_misled]++;
            }
            frame.head = honest;
            CHECK(is_misled || mirror_read(&to->mirror, &frame, size));
        }
        mirror_destroy(&sides[0].mirror);
        mirror_destroy(&sides[1].mirror);
    }
    CHECK(outcomes[false] > ROUNDS / 2 && outcomes[true] > ROUNDS / 2);
}

static void check_roll(const Roll *roll) {
    const RollCall *call = &roll->call;
    CHECK(roll->count >= 0 && roll->count <= roll->size && roll->size <= MAX_RANKS);
    CHECK(call->verdict.kind < VERDICT_KINDS);
    CHECK(memchr(call->verdict.text, '\0', sizeof call->verdict.text) != NULL);
    for (int rank = 0; rank < roll->size && call->is_complete; rank++) {
        CHECK(call->hosts[rank] >= 0 && call->hosts[rank] < roll->size);
        CHECK(!call->has_several_hosts || call->addresses[rank].port != 0);
    }
}

CASE(entries) {
    static Roll roll;
    int completed = 0;
    for (int round = 0; round < ROUNDS; round++) {
        roll_begin(&roll, &(HostId){0});
        for (int step = 0; step < 12; step++) {
            int rank = (int)draw(4);
            Entry entry = {.host.network_namespace = rank % 2, .rank = rank, .size = 4};
            entry.address.port = 1;
            if (draw(8) == 0) {
                mutate(&entry.rank, 2 * sizeof entry.rank);
            } else if (draw(16) == 0) {
                memset(&entry.verdict, 1 + (int)draw(255), sizeof entry.verdict);
                memset(&entry.party, 1 + (int)draw(255), sizeof entry.party);
            }
            mutate(&entry, sizeof entry);
            roll_enter(&roll, &entry, step);
            check_roll(&roll);
        }
        completed += roll.call.is_complete;
    }
    CHECK(completed > 0 && completed < ROUNDS);
}
