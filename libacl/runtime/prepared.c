#include "runtime/prepared.h"

#include "base/alloc.h"
#include "runtime/allocation.h"

#include <string.h>

/* A model's weights have few sizes. With more than this many, any size counts as exported. */
enum { MAX_EXPORTED_SIZES = 64 };

/* All are guarded by allocations_lock. */
static AddressRange *weights; /* in order, and disjoint */
static _Atomic size_t count;
static size_t exported_sizes[MAX_EXPORTED_SIZES], exported_count;

bool prepared_exist(void) {
    return atomic_load_explicit(&count, memory_order_relaxed) > 0;
}

/* The index of the first weight that ends after `address`. */
static size_t first_after(uintptr_t address) {
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (weights[middle].end > address) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return low;
}

/* `index` is first_after(range.first) or later. */
static bool meets(size_t index, AddressRange range) {
    return index < count && weights[index].first < range.end && range.first < range.end;
}

void prepared_forget(AddressRange range) {
    size_t first = first_after(range.first), end = first;
    while (meets(end, range)) {
        end++;
    }
    if (end == first) {
        return;
    }
    memmove(&weights[first], &weights[end], (count - end) * sizeof *weights);
    count -= end - first;
    if (count == 0) {
        alloc_free(weights);
        weights = NULL;
    }
}

static bool insert(AddressRange weight) {
    prepared_forget(weight);
    AddressRange *grown = alloc_resize(weights, count + 1, sizeof *weights);
    if (grown == NULL) {
        return false;
    }
    weights = grown;
    size_t index = first_after(weight.first);
    memmove(&weights[index + 1], &weights[index], (count - index) * sizeof *weights);
    weights[index] = weight;
    count++;
    return true;
}

Status prepared_add(AddressRange weight) {
    allocations_lock();
    bool is_added = weight.first == weight.end || insert(weight);
    allocations_unlock();
    return is_added ? ACL_SUCCESS : OUT_OF_HOST_MEMORY();
}

bool prepared_holds(AddressRange range) {
    allocations_lock();
    size_t index = first_after(range.first);
    bool holds =
        index < count && weights[index].first <= range.first && range.end <= weights[index].end;
    allocations_unlock();
    return holds;
}

static bool was_exported(size_t bytes) {
    bool found = exported_count == MAX_EXPORTED_SIZES;
    for (size_t i = 0; i < exported_count; i++) {
        found |= exported_sizes[i] == bytes;
    }
    return found;
}

static void note_export(AddressRange weight) {
    if (!was_exported(weight.end - weight.first)) {
        exported_sizes[exported_count++] = weight.end - weight.first;
    }
}

bool prepared_might_hold(AddressRange range, size_t bytes) {
    allocations_lock();
    bool might = meets(first_after(range.first), range) || was_exported(bytes);
    allocations_unlock();
    return might;
}

void prepared_note_read(AddressRange range) {
    allocations_lock();
    for (size_t i = first_after(range.first); meets(i, range); i++) {
        note_export(weights[i]);
    }
    allocations_unlock();
}

void prepared_note_write(AddressRange range) {
    allocations_lock();
    prepared_forget(range);
    allocations_unlock();
}

void prepared_note_copy(AddressRange to, AddressRange from) {
    if (to.first < from.end && from.first < to.end) {
        prepared_note_read(from);
        prepared_note_write(to);
        return;
    }
    allocations_lock();
    prepared_forget(to);
    uintptr_t shift = to.first - from.first;
    for (size_t i = first_after(from.first); meets(i, from);) {
        AddressRange weight = weights[i];
        if (weight.first < from.first || weight.end > from.end ||
            !insert((AddressRange){weight.first + shift, weight.end + shift})) {
            note_export(weight);
        }
        i = first_after(weight.end);
    }
    allocations_unlock();
}
