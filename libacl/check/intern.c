#include "check/intern.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 256, BLOCK_BYTES = 64 << 10, ALIGNMENT = 16 };

typedef struct Entry {
    const void *bytes;
    size_t size;
    uint32_t hash;
    Interned next; /* in its bucket */
} Entry;

/* Both have `capacity` items, a power of two. Entry 0 is not used. */
static Entry *entries;
static Interned *buckets;
static uint32_t count = 1, capacity;

static uint32_t hash_of(const unsigned char *bytes, size_t size) {
    const uint64_t odd = 0x9E3779B97F4A7C15;
    uint64_t hash = size, word;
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
    Interned *new_buckets = wanted > capacity ? calloc(wanted, sizeof *buckets) : NULL;
    Entry *new_entries = new_buckets != NULL ? realloc(entries, wanted * sizeof *entries) : NULL;
    if (new_entries == NULL) {
        free(new_buckets);
        return false;
    }
    free(buckets);
    buckets = new_buckets;
    entries = new_entries;
    capacity = wanted;
    for (Interned id = 1; id < count; id++) {
        link_entry(id);
    }
    return true;
}

/* Nothing is ever freed, so copies are packed into blocks. */
static void *take_zeroed(size_t size) {
    static char *block;
    static size_t left;
    size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (size > left) {
        size_t wanted = size > BLOCK_BYTES ? size : BLOCK_BYTES;
        char *fresh = calloc(1, wanted);
        if (fresh == NULL) {
            return NULL;
        }
        block = fresh;
        left = wanted;
    }
    left -= size;
    return block + left;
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
    void *copy = take_zeroed(size + 1);
    if (copy == NULL) {
        return 0;
    }
    entries[count] = (Entry){memcpy(copy, bytes, size), size, hash, 0};
    link_entry(count);
    return count++;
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
