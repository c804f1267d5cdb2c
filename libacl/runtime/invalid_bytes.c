#include "runtime/invalid_bytes.h"

#include "base/alloc.h"
#include "base/lock.h"

#include <stdlib.h>
#include <string.h>

atomic_long allocations_with_invalid_bytes;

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

static bool any_is_invalid(const MemoryUse *use, int64_t first, int64_t end) {
    const InvalidBytes *invalid = &use->allocation->invalid;
    first = max_i64(offset_of(use) + first, invalid->first);
    end = min_i64(offset_of(use) + end, invalid->end);
    for (int64_t word = first / 64; first < end && word * 64 < end; word++) {
        if (invalid->bits == NULL || (invalid->bits[word] & bits_within(word, first, end)) != 0) {
            return true;
        }
    }
    return false;
}

static void set_bits(const MemoryUse *use, int64_t first, int64_t end, bool is_invalid) {
    uint64_t *bits = use->allocation->invalid.bits;
    first += offset_of(use);
    end += offset_of(use);
    for (int64_t word = first / 64; bits != NULL && word * 64 < end; word++) {
        uint64_t mask = bits_within(word, first, end);
        bits[word] = is_invalid ? bits[word] | mask : bits[word] & ~mask;
    }
}

static bool invalidate_run(const MemoryUse *use, int64_t first, int64_t end) {
    set_bits(use, first, end, true);
    return false;
}

static bool heal_run(const MemoryUse *use, int64_t first, int64_t end) {
    set_bits(use, first, end, false);
    return false;
}

/* Whether any byte between its ends is. */
static bool may_be_invalid(const MemoryUse *use) {
    return use->allocation != NULL && any_is_invalid(use, use->first, use->end);
}

/* Filler. Which elements a scatter will write is not known, so the invalid ones are filled before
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

static bool fill_invalid(const MemoryUse *use, int64_t first, int64_t end) {
    for (int64_t at = first; at < end; at++) {
        if (any_is_invalid(use, at, at + 1)) {
            fill_run(use, at, at + 1);
        }
    }
    return false;
}

static bool heal_changed(const MemoryUse *use, int64_t first, int64_t end) {
    int size = use->view != NULL ? dtype_size(use->view->dtype) : 1;
    for (int64_t at = first; at < end; at++) {
        if (use->data[at] != filler_at(use->data + at) && any_is_invalid(use, at, at + 1)) {
            int64_t element = at - (at - first) % size;
            heal_run(use, element, element + size);
        }
    }
    return false;
}

/* Work */

static void invalidate(const MemoryUse *use, Failure *cause) {
    InvalidBytes *invalid = &use->allocation->invalid;
    object_retain(&cause->object);
    if (invalid->cause != NULL) {
        object_release(&invalid->cause->object);
    } else {
        allocations_with_invalid_bytes++;
        invalid->first = INT64_MAX;
        /* A host that had no room for the bytes may have none for their bits. */
        if (cause->fault.status != ACL_ERROR_RT_MEMORY_ALLOCATION) {
            invalid->bits = alloc_zeroed(use->allocation->size / 64 + 1, sizeof *invalid->bits);
        }
    }
    invalid->cause = cause;
    invalid->first = min_i64(invalid->first, offset_of(use) + use->first);
    invalid->end = max_i64(invalid->end, offset_of(use) + use->end);
    visit_runs(use, invalidate_run);
}

/* An operator is also used in place by giving its first argument as an output. */
static bool is_in_place(const MemoryUse *use, const MemoryUse *first) {
    return use->effect == EFFECT_UPDATES || use->effect == EFFECT_SCATTERS ||
           (first->effect == EFFECT_READS && use->end - use->first == first->end - first->first &&
            use->address + (uintptr_t)use->first == first->address + (uintptr_t)first->first);
}

void invalid_bytes_mark(const MemoryUse *uses, size_t count, Failure *cause, FailureKind ending) {
    lock_acquire(&lock);
    for (const MemoryUse *use = uses; use < uses + count; use++) {
        if (use->first >= use->end || use->effect == EFFECT_NONE || use->effect == EFFECT_READS ||
            (ending == FAILURE_FAULT && is_in_place(use, uses))) {
            continue;
        }
        if (use->allocation != NULL && use->allocation->maker != MADE_BY_MALLOC_HOST) {
            invalidate(use, cause);
        } else if (ending == FAILURE_CONSEQUENCE) {
            visit_runs(use, fill_run);
        }
    }
    lock_release(&lock);
}

static Status admit(const MemoryUse *uses, size_t count, Failure **cause) {
    for (const MemoryUse *use = uses; use < uses + count; use++) {
        if ((use->effect == EFFECT_READS || use->effect == EFFECT_UPDATES) && may_be_invalid(use) &&
            visit_runs(use, any_is_invalid)) {
            *cause = use->allocation->invalid.cause;
            object_retain(&(*cause)->object);
            return FAIL((*cause)->fault.status,
                        "%s (%p) was never computed, so write it again before reading it. Earlier "
                        "work failed: %s",
                        use->argument, (void *)use->address, (*cause)->fault.message);
        }
    }
    for (const MemoryUse *use = uses; use < uses + count; use++) {
        if (use->effect == EFFECT_SCATTERS && may_be_invalid(use) &&
            use->allocation->invalid.bits != NULL) {
            visit_runs(use, fill_invalid);
        }
    }
    return ACL_SUCCESS;
}

Status invalid_bytes_admit(const MemoryUse *uses, size_t count, Failure **cause) {
    lock_acquire(&lock);
    Status status = admit(uses, count, cause);
    lock_release(&lock);
    return status;
}

Status invalid_bytes_admit_now(const MemoryUse *uses, size_t count) {
    Failure *cause = NULL;
    Status status = invalid_bytes_exist() ? invalid_bytes_admit(uses, count, &cause) : ACL_SUCCESS;
    if (cause != NULL) {
        object_release(&cause->object);
    }
    return status;
}

/* Draws the ends in, and forgets a record that has become empty. */
static void tighten(InvalidBytes *invalid) {
    if (invalid->bits == NULL) {
        return;
    }
    while (invalid->first < invalid->end && invalid->bits[invalid->first / 64] == 0) {
        invalid->first = (invalid->first / 64 + 1) * 64;
    }
    if (invalid->first >= invalid->end) {
        invalid_bytes_forget(invalid);
    }
}

void invalid_bytes_clear(const MemoryUse *uses, size_t count) {
    lock_acquire(&lock);
    for (const MemoryUse *use = uses; use < uses + count; use++) {
        if ((use->effect == EFFECT_WRITES || use->effect == EFFECT_SCATTERS) &&
            may_be_invalid(use)) {
            visit_runs(use, use->effect == EFFECT_WRITES ? heal_run : heal_changed);
            tighten(&use->allocation->invalid);
        }
    }
    lock_release(&lock);
}

void invalid_bytes_forget(InvalidBytes *invalid) {
    if (invalid->cause != NULL) {
        object_release(&invalid->cause->object);
        alloc_free(invalid->bits);
        *invalid = (InvalidBytes){0};
        allocations_with_invalid_bytes--;
    }
}
