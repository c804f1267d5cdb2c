/* Memory at two addresses: the program's, which starts out inaccessible, and the library's. Each
 * has a guard page on either side. Addresses are not used again until they are given back. */
#pragma once

#include "check/state.h"

typedef struct DoubleMap {
    struct Chunk *chunk;
    char *program, *library;
    size_t size; /* whole pages */
    bool has_file;
} DoubleMap;

extern size_t page_size;

static inline uintptr_t page_floor(uintptr_t address) {
    return address & ~(page_size - 1);
}

static inline uintptr_t page_ceiling(uintptr_t address) {
    return page_floor(address + page_size - 1);
}

bool double_map_create(DoubleMap *map, size_t size);

/* Protects pages of either view. That fails when the process has run out of mappings. Pages that
 * were to be opened are then opened with all those around them, so findings there may be missed. */
bool double_map_protect(const DoubleMap *map, void *start, size_t size, int protection);

/* In a forked child, whose earlier maps are still shared with its parent. */
void double_maps_start_anew(void);

/* Shows a part of a shared file in both views. On failure the library's is as it was. */
bool double_map_back_with_file(DoubleMap *map, int descriptor, size_t offset);

/* Frees the pages and keeps the addresses. */
void double_map_empty(const DoubleMap *map);

void double_map_destroy(const DoubleMap *map);
