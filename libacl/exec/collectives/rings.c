/* Each stalled batch sends probes (comm/probe.h), and passes on those for operations that it holds
 * up. Every hop shows that one batch cannot end before another has, however long ago it was made,
 * so a probe that returns proves a ring. A batch passes on only probes whose origin has a higher
 * number than its own, and so one batch in a ring finds it. */
#include "exec/collectives/rings.h"

#include "base/alloc.h"
#include "base/output.h"
#include "base/thread.h"
#include "comm/probe.h"
#include "exec/collectives/obstacle.h"

#define MS INT64_C(1000000)
#define ROUND_NS (250 * MS)
#define LETTER_LASTS_NS (500 * MS)

/* A doubtful ring must keep coming back, with no longer pause, for so long. */
#define LONGEST_PAUSE_NS (1500 * MS)
#define FAIL_AFTER_NS (3000 * MS)
#define TELL_AFTER_NS (5000 * MS)

enum { MOST_LETTERS = 1024, MOST_HOPS = 1 << 16, ORIGINS_KEPT = 64 };

/* Letters: the probes that have come lately, for all of the process's stalled batches to read.
 * Under the runtime's lock. */

typedef struct Letter {
    Link link;
    int64_t came_at;
    HcclComm comm;
    int sender;
    Probe probe;
} Letter;

static List letters;
static int letter_count;

static void discard_old_letters(int64_t now) {
    for (Link *link = letters.first, *next; link != NULL; link = next) {
        next = link->next;
        Letter *letter = CONTAINER_OF(link, Letter, link);
        if (now - letter->came_at > LETTER_LASTS_NS) {
            list_remove(&letters, link);
            letter_count--;
            alloc_free(letter);
        }
    }
}

static void collect_letters(const Comm *comm, int64_t now) {
    Letter letter = {.came_at = now, .comm = comm->handle};
    for (; letter.sender < comm->communicator->size; letter.sender++) {
        while (letter_count < MOST_LETTERS &&
               probe_receive(comm->communicator, letter.sender, &letter.probe)) {
            Letter *kept = alloc_bytes(sizeof *kept);
            if (kept == NULL) {
                return; /* another round will come */
            }
            *kept = letter;
            list_add(&letters, &kept->link);
            letter_count++;
        }
    }
}

/* Stalls */

/* Another stall, or this one, whose probes have come here. */
typedef struct Origin {
    uint64_t identity;
    uint32_t rounds[2]; /* the latest of certain probes, and of doubtful ones */
    HcclComm comm;      /* through which they came */
} Origin;

typedef struct Stall {
    Chain *chains;
    Comm *const *comms;
    size_t count;
    int64_t look_at; /* 0 until it first sleeps */

    /* From the first look on. */
    uint64_t identity;
    uint32_t round;
    int64_t send_at;
    int64_t doubted_first, doubted_last; /* when doubtful rings came back */
    bool has_told, is_in_the_way_at_exit;
    size_t origins_ever;
    Origin *origins; /* a ring of ORIGINS_KEPT */
} Stall;

static _Thread_local Stall *watched;

static Origin *find_origin(const Stall *stall, uint64_t identity) {
    for (size_t i = 0; i < stall->origins_ever && i < ORIGINS_KEPT; i++) {
        if (stall->origins[i].identity == identity) {
            return &stall->origins[i];
        }
    }
    return NULL;
}

/* False if it has been here before. */
static bool note_arrival(Stall *stall, const Probe *probe, HcclComm comm) {
    Origin *origin = find_origin(stall, probe->origin);
    if (origin == NULL) {
        origin = &stall->origins[stall->origins_ever++ % ORIGINS_KEPT];
        *origin = (Origin){.identity = probe->origin};
    }
    uint32_t *latest = &origin->rounds[probe->is_doubtful != 0];
    if (probe->round <= *latest) {
        return false;
    }
    *latest = probe->round;
    origin->comm = comm;
    return true;
}

static const Exchange *unfinished(const Stall *stall, size_t chain) {
    return stall->chains[chain].current != stall->chains[chain].end ? stall->chains[chain].current
                                                                    : NULL;
}

static void pass_on(const Stall *stall, const Probe *probe) {
    for (size_t i = 0; i < stall->count; i++) {
        if (unfinished(stall, i) != NULL) {
            probe_send(probe, unfinished(stall, i), stall->comms[i]->name, stall->comms[i]->device);
        }
    }
}

static bool is_working_on(const Stall *stall, const Sequence *sequence) {
    for (size_t i = 0; i < stall->count; i++) {
        const Exchange *exchange = unfinished(stall, i);
        if (exchange != NULL && comm_sequence(stall->comms[i], &exchange->operation) == sequence) {
            return true;
        }
    }
    return false;
}

/* Breaking the communicator that the probe came through fails the batch before this one. */
static void close_ring(Stall *stall, const Probe *probe, const Comm *comm, int64_t now,
                       Verdict *to_tell) {
    if (probe->is_doubtful) {
        bool is_new = now - stall->doubted_last > LONGEST_PAUSE_NS;
        stall->doubted_first = is_new ? now : stall->doubted_first;
        stall->doubted_last = now;
    }
    int64_t lasted = now - stall->doubted_first;
    if (!probe->is_doubtful || (probe->must_fail && lasted >= FAIL_AFTER_NS)) {
        Verdict verdict;
        probe_explain_ring(probe, &verdict);
        communicator_break(comm->communicator, &verdict);
    } else if (lasted >= TELL_AFTER_NS && !stall->has_told) {
        stall->has_told = true;
        probe_explain_ring(probe, to_tell);
    }
}

static void read_letter(Stall *stall, const Letter *letter, int64_t now, Verdict *to_tell) {
    Comm *comm = comm_find(letter->comm);
    if (comm == NULL) {
        return;
    }
    Operation wanted = probe_wanted(&letter->probe, letter->sender);
    const Sequence *sequence = comm_sequence(comm, &wanted);
    Obstacle obstacle =
        is_working_on(stall, sequence) ? OBSTACLE_NONE : obstacle_to(comm, sequence);
    if (obstacle == OBSTACLE_NONE ||
        probe_is_answered(&letter->probe, comm->communicator, letter->sender)) {
        return;
    }
    stall->is_in_the_way_at_exit |= obstacle == OBSTACLE_EXIT;
    Probe probe = letter->probe;
    probe.lacks_call |= obstacle != OBSTACLE_QUEUE;
    probe.is_doubtful |= obstacle == OBSTACLE_PROGRAM;
    probe.must_fail |= checking || obstacle == OBSTACLE_EXIT;
    if (probe.origin < stall->identity || probe.hop_count >= MOST_HOPS ||
        !note_arrival(stall, &probe, letter->comm)) {
        return;
    }
    if (probe.origin == stall->identity) {
        close_ring(stall, &probe, comm, now, to_tell);
    } else {
        pass_on(stall, &probe);
    }
}

static void look(Stall *stall, int64_t now, Verdict *to_tell) {
    LOCK_RUNTIME();
    discard_old_letters(now);
    for (Link *link = comms_list()->first; link != NULL; link = link->next) {
        collect_letters(CONTAINER_OF(link, Comm, link), now);
    }
    for (Link *link = letters.first; link != NULL; link = link->next) {
        read_letter(stall, CONTAINER_OF(link, Letter, link), now, to_tell);
    }
    if (now >= stall->send_at) {
        stall->send_at = now + ROUND_NS;
        pass_on(stall, &(Probe){stall->identity, .round = ++stall->round});
    }
    queue_served()->only_awaits_ranks = !stall->is_in_the_way_at_exit;
}

__attribute__((cold, noinline)) static void look_and_tell(Stall *stall, int64_t now) {
    if (stall->origins == NULL) {
        stall->identity = unique_number();
        stall->origins = alloc_bytes(ORIGINS_KEPT * sizeof(Origin));
    }
    Verdict to_tell;
    to_tell.kind = VERDICT_NONE;
    if (stall->origins != NULL) {
        look(stall, now, &to_tell);
    }
    if (to_tell.kind != VERDICT_NONE) {
        output_tell("pyacl: still waiting, but unless another thread makes the missing call, %s\n",
                    to_tell.text);
    }
}

/* A batch asks this whenever it is about to sleep, and so at least every POLL_NS. */
static bool watch_and_is_dropped(void) {
    Stall *stall = watched;
    int64_t now = clock_ns();
    if (stall->look_at == 0) {
        stall->look_at = now + POLL_NS;
    } else if (now >= stall->look_at) {
        stall->look_at = now + POLL_NS / 2;
        look_and_tell(stall, now);
    }
    return queue_running_is_dropped();
}

/* A batch that fails for a ring fails the one before it too, and so on all the way round. Otherwise
 * its end would let that one succeed. */
__attribute__((cold)) static void end_stall(const Stall *stall, bool has_failed) {
    LOCK_RUNTIME();
    queue_served()->only_awaits_ranks = false;
    for (size_t i = 0; has_failed && i < stall->count; i++) {
        const Verdict *verdict = communicator_verdict(stall->comms[i]->communicator);
        const Origin *origin = verdict != NULL && verdict->kind == VERDICT_MISMATCH
                                   ? find_origin(stall, verdict->mistake.identity)
                                   : NULL;
        const Comm *before = origin != NULL ? comm_find(origin->comm) : NULL;
        if (before != NULL) {
            communicator_break(before->communicator, verdict);
        }
    }
    alloc_free(stall->origins);
}

Status rings_run_batch(Chain *chains, Comm *const *comms, size_t count) {
    Stall stall = {chains, comms, .count = count};
    watched = &stall;
    Status status = batch_run(chains, count, watch_and_is_dropped);
    watched = NULL;
    if (stall.origins != NULL) {
        end_stall(&stall, status != ACL_SUCCESS);
    }
    return status;
}
