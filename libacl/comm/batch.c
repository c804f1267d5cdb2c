#include "comm/batch.h"

#include "base/thread.h"
#include "base/util.h"

/* A thread can sleep on only one bell. A batch with several communicators wakes this often at
 * first, and later after such a part of the time that it has waited. */
enum { OTHER_BELLS_NS = 500 * 1000, OTHER_BELLS_PART = 8 };

typedef struct Batch {
    Chain *chains, *end;
} Batch;

static bool is_over(const Chain *chain) {
    return chain->current == chain->end;
}

static bool advance(const Batch *batch) {
    bool has_moved = false;
    for (Chain *chain = batch->chains; chain < batch->end; chain++) {
        if (!is_over(chain)) {
            has_moved |= exchange_advance(chain->current);
            chain->current += chain->current->state == EXCHANGE_DONE;
        }
    }
    return has_moved;
}

static const Verdict *examine(const Batch *batch, int64_t stalled_ns, bool probes) {
    const Verdict *verdict = NULL;
    for (Chain *chain = batch->chains; chain < batch->end && verdict == NULL; chain++) {
        verdict = is_over(chain) ? NULL : exchange_examine(chain->current, stalled_ns, probes);
    }
    return verdict;
}

/* Gives the first one's verdict. */
static const Verdict *abandon_the_rest(const Batch *batch, const char *reason) {
    const Verdict *first = NULL;
    for (Chain *chain = batch->chains; chain < batch->end; chain++) {
        const Verdict *verdict = is_over(chain) ? NULL : exchange_abandon(chain->current, reason);
        first = first != NULL ? first : verdict;
    }
    return first;
}

static Batch begin(Chain *chains, size_t count) {
    for (Chain *chain = chains; chain < chains + count; chain++) {
        chain->current = chain->first;
        for (Exchange *exchange = chain->first; exchange < chain->end; exchange++) {
            exchange_rewind(exchange);
        }
    }
    return (Batch){chains, chains + count};
}

void batch_abandon(Chain *chains, size_t count, const char *reason) {
    Batch batch = begin(chains, count);
    abandon_the_rest(&batch, reason);
}

static bool has_several_communicators(const Batch *batch) {
    for (const Chain *chain = batch->chains; chain < batch->end; chain++) {
        if (chain->first->communicator != batch->chains->first->communicator) {
            return true;
        }
    }
    return false;
}

typedef struct Listener {
    Bell *bell;
    unsigned rings;
} Listener;

static bool has_rung(const void *listener) {
    return ((const Listener *)listener)->bell->rings != ((const Listener *)listener)->rings;
}

Status batch_run(Chain *chains, size_t count, IsCancelled *is_cancelled) {
    Batch batch = begin(chains, count);
    int64_t stalled_since = 0, probe_at = 0;
    bool has_spun = false;
    for (;;) {
        while (batch.chains < batch.end && is_over(batch.chains)) {
            batch.chains++;
        }
        if (batch.chains == batch.end) {
            return ACL_SUCCESS;
        }
        Bell *bell = communicator_bell(batch.chains->first->communicator);
        Listener listener = {bell, bell->rings};
        if (advance(&batch)) {
            stalled_since = 0;
            has_spun = false;
            continue;
        }
        int64_t now = clock_ns();
        if (stalled_since == 0) {
            stalled_since = now;
            probe_at = now + POLL_NS;
        }
        bool probes = now >= probe_at;
        if (!has_spun && !probes) {
            has_spun = !spin_until(has_rung, &listener);
            continue;
        }
        probe_at = probes ? now + POLL_NS : probe_at;
        const Verdict *verdict = examine(&batch, now - stalled_since, probes);
        /* A verdict may be about a later operation, after the other ranks finished this one. */
        if (verdict != NULL && advance(&batch)) {
            continue;
        }
        if (verdict != NULL) {
            abandon_the_rest(&batch, "another operation of its group failed");
            return verdict_raise_as_fault(verdict);
        }
        if (is_cancelled()) {
            return verdict_raise_as_fault(
                abandon_the_rest(&batch, "its stream's work was dropped"));
        }
        int64_t nap = max_i64(OTHER_BELLS_NS, (now - stalled_since) / OTHER_BELLS_PART);
        bell_wait(bell, listener.rings,
                  has_several_communicators(&batch) ? min_i64(now + nap, probe_at) : probe_at);
    }
}
