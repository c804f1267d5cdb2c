#include "runtime/spoilage.h"

#include "base/alloc.h"
#include "base/lock.h"
#include "runtime/allocation.h"

#include <stdlib.h>
#include <string.h>

atomic_long spoiled_allocations;

static Lock lock;

/* The bytes of a use */

/* Gets bytes [first, end) from the use's address, and says whether to stop. */
typedef bool Visit(const MemoryUse *use, int64_t first, int64_t end);

static bool visit_axes(const MemoryUse *use, int axis, int64_t at, int64_t run, Visit *visit) {
    if (axis < 0) {
        return visit(use, at, at + run);
    }
    int64_t length = use->view->dims[axis];
    int64_t step = length > 1 ? llabs(use->view->strides[axis]) * dtype_size(use->view->dtype) : 0;
    if (step == 0 || step == run) {
        return visit_axes(use, axis - 1, at, step == 0 ? run : run * length, visit);
    }
    for (int64_t i = 0; i < length; i++) {
        if (visit_axes(use, axis - 1, at + i * step, run, visit)) {
            return true;
        }
    }
    return false;
}

static bool visit_runs(const MemoryUse *use, Visit *visit) {
    return use->view == NULL ? visit(use, use->first, use->end)
                             : visit_axes(use, use->view->rank - 1, use->first,
                                          dtype_size(use->view->dtype), visit);
}

/* Bits */

static int64_t offset_of(const MemoryUse *use) {
    return (int64_t)(use->address - use->allocation->address);
}

/* The bits of a word that stand for bytes [first, end). */
static uint64_t bits_within(int64_t word, int64_t first, int64_t end) {
    int64_t below = max_i64(first - word * 64, 0), above = max_i64(word * 64 + 64 - end, 0);
    return UINT64_MAX << below & UINT64_MAX >> above;
}

static bool any_is_spoiled(const MemoryUse *use, int64_t first, int64_t end) {
    const Spoilage *spoilage = &use->allocation->spoilage;
    first = max_i64(offset_of(use) + first, spoilage->first);
    end = min_i64(offset_of(use) + end, spoilage->end);
    for (int64_t word = first / 64; first < end && word * 64 < end; word++) {
        if (spoilage->bits == NULL || (spoilage->bits[word] & bits_within(word, first, end)) != 0) {
            return true;
        }
    }
    return false;
}

static void set_bits(const MemoryUse *use, int64_t first, int64_t end, bool is_spoiled) {
    uint64_t *bits = use->allocation->spoilage.bits;
    first += offset_of(use);
    end += offset_of(use);
    for (int64_t word = first / 64; bits != NULL && word * 64 < end; word++) {
        uint64_t mask = bits_within(word, first, end);
        bits[word] = is_spoiled ? bits[word] | mask : bits[word] & ~mask;
    }
}

static bool spoil_run(const MemoryUse *use, int64_t first, int64_t end) {
    set_bits(use, first, end, true);
    return false;
}

static bool heal_run(const MemoryUse *use, int64_t first, int64_t end) {
    set_bits(use, first, end, false);
    return false;
}

/* Whether any byte between its ends is. */
static bool may_be_spoiled(const MemoryUse *use) {
    return use->allocation != NULL && any_is_spoiled(use, use->first, use->end);
}

/* Filler. Which elements a scatter will write is not known, so the spoiled ones are filled before
 * it, and those that have changed after it are sound. */

/* A NaN in every floating-point type of two bytes or more. */
static char filler_at(const char *byte) {
    return (char)((uintptr_t)byte % 2 == 0 ? 0xF5 : 0xFF);
}

static bool fill_run(const MemoryUse *use, int64_t first, int64_t end) {
    for (char *byte = use->data + first; byte < use->data + end; byte++) {
        *byte = filler_at(byte);
    }
    return false;
}

static bool fill_spoiled(const MemoryUse *use, int64_t first, int64_t end) {
    for (int64_t at = first; at < end; at++) {
        if (any_is_spoiled(use, at, at + 1)) {
            fill_run(use, at, at + 1);
        }
    }
    return false;
}

static bool heal_changed(const MemoryUse *use, int64_t first, int64_t end) {
    int size = use->view != NULL ? dtype_size(use->view->dtype) : 1;
    for (int64_t at = first; at < end; at++) {
        if (use->data[at] != filler_at(use->data + at) && any_is_spoiled(use, at, at + 1)) {
            int64_t element = at - (at - first) % size;
            heal_run(use, element, element + size);
        }
    }
    return false;
}

/* Work */

static void spoil(const MemoryUse *use, Failure *cause) {
    Spoilage *spoilage = &use->allocation->spoilage;
    object_retain(&cause->object);
    if (spoilage->cause != NULL) {
        object_release(&spoilage->cause->object);
    } else {
        spoiled_allocations++;
        spoilage->first = INT64_MAX;
        spoilage->bits = alloc_zeroed(use->allocation->size / 64 + 1, sizeof *spoilage->bits);
    }
    spoilage->cause = cause;
    spoilage->first = min_i64(spoilage->first, offset_of(use) + use->first);
    spoilage->end = max_i64(spoilage->end, offset_of(use) + use->end);
    visit_runs(use, spoil_run);
}

/* An operator is also used in place by giving its first argument as an output. */
static bool is_in_place(const MemoryUse *use, const MemoryUse *first) {
    return use->effect == EFFECT_UPDATES || use->effect == EFFECT_SCATTERS ||
           (first->effect == EFFECT_READS && use->end - use->first == first->end - first->first &&
            use->address + (uintptr_t)use->first == first->address + (uintptr_t)first->first);
}

void spoilage_mark(const MemoryUse *uses, size_t count, Failure *cause, FailureKind ending) {
    lock_acquire(&lock);
    for (const MemoryUse *use = uses; use < uses + count; use++) {
        if (use->first >= use->end || use->effect == EFFECT_NONE || use->effect == EFFECT_READS ||
            (ending == FAILURE_FAULT && is_in_place(use, uses))) {
            continue;
        }
        if (use->allocation != NULL && use->allocation->maker != MADE_BY_MALLOC_HOST) {
            spoil(use, cause);
        } else if (ending == FAILURE_CONSEQUENCE) {
            visit_runs(use, fill_run);
        }
    }
    lock_release(&lock);
}

static Status admit(const MemoryUse *uses, size_t count, Failure **cause) {
    for (const MemoryUse *use = uses; use < uses + count; use++) {
        if ((use->effect == EFFECT_READS || use->effect == EFFECT_UPDATES) && may_be_spoiled(use) &&
            visit_runs(use, any_is_spoiled)) {
            *cause = use->allocation->spoilage.cause;
            object_retain(&(*cause)->object);
            return FAIL((*cause)->fault.status,
                        "%s (%p) was never computed, so write it again before reading it. Earlier "
                        "work failed: %s",
                        use->argument, (void *)use->address, (*cause)->fault.message);
        }
    }
    for (const MemoryUse *use = uses; use < uses + count; use++) {
        if (use->effect == EFFECT_SCATTERS && may_be_spoiled(use) &&
            use->allocation->spoilage.bits != NULL) {
            visit_runs(use, fill_spoiled);
        }
    }
    return ACL_SUCCESS;
}

Status spoilage_admit(const MemoryUse *uses, size_t count, Failure **cause) {
    lock_acquire(&lock);
    Status status = admit(uses, count, cause);
    lock_release(&lock);
    return status;
}

Status spoilage_admit_now(const MemoryUse *uses, size_t count) {
    Failure *cause = NULL;
    Status status = spoilage_exists() ? spoilage_admit(uses, count, &cause) : ACL_SUCCESS;
    if (cause != NULL) {
        object_release(&cause->object);
    }
    return status;
}

/* Draws the ends in, and forgets a record that has become empty. */
static void tighten(Spoilage *spoilage) {
    if (spoilage->bits == NULL) {
        return;
    }
    while (spoilage->first < spoilage->end && spoilage->bits[spoilage->first / 64] == 0) {
        spoilage->first = (spoilage->first / 64 + 1) * 64;
    }
    if (spoilage->first >= spoilage->end) {
        spoilage_forget(spoilage);
    }
}

void spoilage_heal(const MemoryUse *uses, size_t count) {
    lock_acquire(&lock);
    for (const MemoryUse *use = uses; use < uses + count; use++) {
        if ((use->effect == EFFECT_WRITES || use->effect == EFFECT_SCATTERS) &&
            may_be_spoiled(use)) {
            visit_runs(use, use->effect == EFFECT_WRITES ? heal_run : heal_changed);
            tighten(&use->allocation->spoilage);
        }
    }
    lock_release(&lock);
}

void spoilage_forget(Spoilage *spoilage) {
    if (spoilage->cause != NULL) {
        object_release(&spoilage->cause->object);
        alloc_free(spoilage->bits);
        *spoilage = (Spoilage){0};
        spoiled_allocations--;
    }
}
