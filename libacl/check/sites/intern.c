#include "check/sites/intern.h"

#include "check/bump_allocator.h"

#include <string.h>

enum { FIRST_CAPACITY = 256 };

typedef struct Entry {
    const void *bytes;
    size_t size;
    uint32_t hash;
    Interned next; /* in its bucket */
} Entry;

static BumpAllocator memory;

/* Both have `capacity` items, a power of two. Entry 0 is not used. */
static Entry *entries;
static Interned *buckets;
static uint32_t count = 1, capacity;

static uint32_t hash_of(const unsigned char *bytes, size_t size) {
    const uint64_t odd = 0x9E3779B97F4A7C15;
    uint64_t lanes[4] = {size}, word; /* so that the products overlap in time */
    for (; size >= 4 * sizeof word; size -= 4 * sizeof word) {
        for (int i = 0; i < 4; i++, bytes += sizeof word) {
            memcpy(&word, bytes, sizeof word);
            lanes[i] = (lanes[i] ^ lanes[i] >> 32 ^ word) * odd;
        }
    }
    uint64_t hash = ((lanes[0] * odd + lanes[1]) * odd + lanes[2]) * odd + lanes[3];
    for (; size >= sizeof word; bytes += sizeof word, size -= sizeof word) {
        memcpy(&word, bytes, sizeof word);
        hash = (hash ^ hash >> 32 ^ word) * odd;
    }
    word = 0;
    memcpy(&word, bytes, size);
    return (uint32_t)((hash ^ hash >> 32 ^ word) * odd >> 32);
}

static void link_entry(Interned id) {
    Interned *bucket = &buckets[entries[id].hash & (capacity - 1)];
    entries[id].next = *bucket;
    *bucket = id;
}

static bool grow(void) {
    uint32_t wanted = capacity == 0 ? FIRST_CAPACITY : 2 * capacity;
    size_t size = wanted * (sizeof *entries + sizeof *buckets);
    Entry *grown = wanted > capacity ? bump_alloc(&memory, size) : NULL;
    if (grown == NULL) {
        return false;
    }
    entries = capacity > 0 ? memcpy(grown, entries, capacity * sizeof *entries) : grown;
    buckets = (Interned *)(entries + wanted);
    capacity = wanted;
    for (Interned id = 1; id < count; id++) {
        link_entry(id);
    }
    return true;
}

Interned intern(const void *bytes, size_t size) {
    if (size == 0 || (count >= capacity && !grow())) {
        return 0;
    }
    uint32_t hash = hash_of(bytes, size);
    for (Interned id = buckets[hash & (capacity - 1)]; id != 0; id = entries[id].next) {
        if (entries[id].hash == hash && interned_equals(id, bytes, size)) {
            return id;
        }
    }
    void *copy = bump_alloc(&memory, size + 1);
    if (copy == NULL) {
        return 0;
    }
    entries[count] = (Entry){memcpy(copy, bytes, size), size, hash, 0};
    link_entry(count);
    return count++;
}

bool interned_exists(Interned id) {
    return id < count;
}

const void *interned_bytes(Interned id) {
    return id != 0 ? entries[id].bytes : "";
}

size_t interned_size(Interned id) {
    return id != 0 ? entries[id].size : 0;
}

bool interned_equals(Interned id, const void *bytes, size_t size) {
    return interned_size(id) == size && memcmp(interned_bytes(id), bytes, size) == 0;
}
