#include "exec/collectives/overlap.h"

#include "hccl/hccl_types.h"

#include <stdlib.h>

static uintptr_t start_of(const PartUse *part) {
    return part->use->address + (uintptr_t)part->use->first;
}

static uintptr_t end_of(const PartUse *part) {
    return part->use->address + (uintptr_t)part->use->end;
}

static int by_address(const void *a, const void *b) {
    return (start_of(a) > start_of(b)) - (start_of(a) < start_of(b));
}

/* Equal if they overlap. */
static int by_place(const void *a, const void *b) {
    return (start_of(a) >= end_of(b)) - (end_of(a) <= start_of(b));
}

Status parts_separate(PartUse *received, size_t received_count, const PartUse *sent,
                      size_t sent_count, Arena *arena, Staging **stagings) {
    qsort(received, received_count, sizeof *received, by_address);
    for (const PartUse *part = received; part + 1 < received + received_count; part++) {
        if (by_place(part, part + 1) == 0) {
            return FAIL(HCCL_E_PARA, "%s would receive two things at %p; give each its own place",
                        part[1].use->argument, (void *)start_of(part + 1));
        }
    }
    for (const PartUse *part = sent; part < sent + sent_count; part++) {
        const PartUse *met = bsearch(part, received, received_count, sizeof *received, by_place);
        if (met == NULL || (met->part == part->twin && start_of(met) == start_of(part) &&
                            end_of(met) == end_of(part))) {
            continue;
        }
        int64_t bytes = part->use->end - part->use->first;
        Staging *staging = arena_alloc(arena, 1, sizeof *staging + bytes);
        if (staging == NULL) {
            return OUT_OF_HOST_MEMORY();
        }
        *staging = (Staging){part->part->data, (char *)(staging + 1), bytes, *stagings};
        part->part->data = staging->to;
        *stagings = staging;
    }
    return ACL_SUCCESS;
}
