#include "check/memory/pinned_blocks.h"

#include "check/memory/in_turn.h"
#include "check/memory/pool_blocks.h"
#include "check/memory/protection.h"
#include "check/order/order.h"

#include <string.h>
#include <wchar.h>

/* A NaN in each floating type of 16 bits or more, and unlikely among integers. */
#define PATTERN UINT64_C(0xFFFA7FD3FFC67FE9)

/* A larger block is not filled: the program may never touch most of its pages. */
enum { WORD = sizeof(uint64_t), MOST_FILLED = 16 << 20 };

static bool has_blocks;

/* A callback may fill a block after its upload was queued. */
static _Atomic bool has_callbacks;

void check_callback_queued(void) {
    has_callbacks = true;
}

/* The first whole word from `address` on, at the library's addresses. */
static uint64_t *words_from(const Region *region, uintptr_t address) {
    return (uint64_t *)(void *)region->data + (address - region->subject.address + WORD - 1) / WORD;
}

static int64_t words_within(uintptr_t low, uintptr_t high) {
    return (int64_t)(high / WORD) - (int64_t)((low + WORD - 1) / WORD);
}

static void fill(uint64_t *words, int64_t count) {
    enum { CHUNK = 1024 };
    for (int64_t i = 0; i < min_i64(count, CHUNK); i++) {
        words[i] = PATTERN;
    }
    for (int64_t i = CHUNK; i < count; i += CHUNK) {
        memcpy(words + i, words, (size_t)min_i64(count - i, CHUNK) * WORD);
    }
}

/* The first word from `first` on that may be the pattern, or `count`. wmemchr uses vectors. */
static int64_t skip_written(const uint64_t *words, int64_t first, int64_t count) {
    enum { PARTS = WORD / sizeof(wchar_t) };
    const wchar_t *parts = (const wchar_t *)words;
    const wchar_t *found =
        wmemchr(parts + first * PARTS, (wchar_t)PATTERN, (size_t)(count - first) * PARTS);
    return found != NULL ? (found - parts) / PARTS : count;
}

static void set_state(Region *region, PinnedState state) {
    if (region->pinned_state != state) {
        region->pinned_state = state;
        protection_review(region);
    }
}

void pinned_blocks_change(const PoolChange *change) {
    uintptr_t address = change->address;
    Region *region = region_around(address);
    if (!region_is(region, REGION_PINNED)) {
        return;
    }
    has_blocks = true;
    bool is_in_use = change->kind != POOL_TAKES_BACK;
    region->is_divided |= address != region->subject.address;
    if (is_in_use && change->size <= MOST_FILLED) {
        fill(words_from(region, address), words_within(address, address + change->size));
    }
    /* The pool never gives out again a block that a capture made and used. */
    bool stays_with_graph = !is_in_use && region->is_for_graphs;
    set_state(region, region->is_divided || stays_with_graph ? PINNED_OPEN
                      : is_in_use                            ? PINNED_UNWRITTEN
                                                             : PINNED_RETURNED);
}

void pinned_block_judge_host(Region *region, uintptr_t address, bool writes) {
    const Block *found = pool_block_at(region, address);
    bool is_returned = region->pinned_state == PINNED_RETURNED;
    set_state(region, PINNED_OPEN);
    if (found == NULL || (writes && !is_returned)) {
        return;
    }
    const Subject *block = &found->subject;
    findings_next_occasion();
    Touch touch = {writes ? "write" : "read", {NULL, site_capture()}, NULL, ON_HOST};
    if (is_returned) {
        finding_report(&(Finding){USE_AFTER_FREE,
                                  touch,
                                  {"free", block->ended, NULL, ON_HOST},
                                  block,
                                  .fix = "keep the block for as long as its address is used"},
                       "host code %ss a block of pinned memory that went back to its pool",
                       touch.action);
    } else {
        finding_report(&(Finding){UNINITIALIZED_READ, touch, .subject = block,
                                  "fill it, or copy to it, first"},
                       "host code reads a block of pinned memory that nothing wrote");
    }
}

static void pass_on_unwritten(Region *to_region, const Footprint *to, const Region *from_region,
                              const Footprint *from) {
    const Block *found = pool_block_at(from_region, from->address);
    const Subject *block = found != NULL ? &found->subject : NULL;
    if (block == NULL || block->ended.call != NULL || has_callbacks ||
        from->high > block->address + block->size) {
        return;
    }
    if (from_region->pinned_state == PINNED_UNWRITTEN) {
        in_turn_set(to_region, to, false);
        return;
    }
    if (block->size > MOST_FILLED || !tensor_is_contiguous(&to->view) ||
        !tensor_is_contiguous(&from->view) || to->high - to->low != from->high - from->low ||
        order_find_conflict(NULL, from, false) != NULL) {
        return;
    }
    const uint64_t *words = words_from(from_region, from->low);
    uintptr_t start = to->low + -from->low % WORD;
    for (int64_t i = 0, count = words_within(from->low, from->high); i < count; i++) {
        int64_t first = i = skip_written(words, i, count);
        while (i < count && words[i] == PATTERN) {
            i++;
        }
        if (i > first) {
            Footprint run = footprint_of_bytes(start + first * WORD, (i - first) * WORD);
            in_turn_set(to_region, &run, false);
        }
    }
}

void pinned_blocks_note_work(const Accesses *accesses, bool is_late) {
    if (!has_blocks) {
        return;
    }
    for (const Access *each = accesses->items; each < accesses->items + accesses->count; each++) {
        Region *region =
            each->uses & (USE_WRITE | USE_SCRATCH) ? region_around(each->address) : NULL;
        if (region_is(region, REGION_PINNED) && region->pinned_state == PINNED_UNWRITTEN) {
            set_state(region, PINNED_OPEN);
        }
    }
    if (!accesses->is_copy || is_late) {
        return;
    }
    const Access *target = &accesses->items[0], *source = &accesses->items[1];
    Region *to_region = region_around(target->address);
    const Region *from_region = region_around(source->address);
    if (region_is_device_memory(to_region) && region_is(from_region, REGION_PINNED)) {
        Footprint to = footprint_of(target->address, target->view);
        Footprint from = footprint_of(source->address, source->view);
        pass_on_unwritten(to_region, &to, from_region, &from);
    }
}
