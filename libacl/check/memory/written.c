/* A byte for each block, and a bit for each byte of the blocks that are mixed. Few are, so whole
 * tensors cost next to no time or memory. */
#include "check/memory/written.h"

#include "check/memory/regions.h"
#include "check/spares.h"
#include "tensor/iterator.h"
#include "tensor/view.h"

#include <stdlib.h>
#include <string.h>

enum { BLOCK = 4096, BLOCK_WORDS = BLOCK / 64, STRIDE = 1024 };
enum { NONE, ALL, MIXED };

SPARES(spare_bits, BLOCK / 8);

bool written_start(Region *region) {
    size_t blocks = region->subject.size / BLOCK + 1;
    region->pages = calloc(blocks, 1);
    region->bits = region->pages != NULL ? (uint64_t **)calloc(blocks, sizeof *region->bits) : NULL;
    return region->bits != NULL;
}

static void make_uniform(Region *region, int64_t block, bool is_written) {
    if (region->pages[block] == MIXED) {
        spares_give(&spare_bits, region->bits[block]);
    }
    region->pages[block] = is_written;
}

void written_end(Region *region) {
    for (size_t block = 0; region->bits != NULL && block * BLOCK < region->subject.size; block++) {
        if (region->pages[block] == MIXED) {
            make_uniform(region, (int64_t)block, false);
        }
    }
    free((void *)region->bits);
    region->bits = NULL;
}

/* The bits of a word that stand for bytes [first, end) of its block. */
static uint64_t mask_of(int64_t word, int64_t first, int64_t end) {
    return (UINT64_MAX << max_i64(first - word * 64, 0)) &
           (UINT64_MAX >> max_i64(word * 64 + 64 - end, 0));
}

static void set_in_block(Region *region, int64_t block, int64_t first, int64_t end,
                         bool is_written) {
    if (region->pages[block] != MIXED) {
        if ((region->bits[block] = spares_take(&spare_bits)) == NULL) {
            return;
        }
        memset(region->bits[block], region->pages[block] == ALL ? 0xFF : 0, BLOCK / 8);
        region->pages[block] = MIXED;
    }
    uint64_t *words = region->bits[block], full = is_written ? UINT64_MAX : 0;
    int64_t head = first / 64, tail = (end - 1) / 64;
    words[head] ^= (words[head] ^ full) & mask_of(head, first, end);
    words[tail] ^= (words[tail] ^ full) & mask_of(tail, first, end);
    for (int64_t word = head + 1; word < tail; word++) {
        words[word] = full;
    }
    if (words[first / 64] == full && words[0] == full &&
        memcmp(words, words + 1, (BLOCK_WORDS - 1) * sizeof *words) == 0) {
        make_uniform(region, block, is_written);
    }
}

void written_set_range(Region *region, int64_t first, int64_t end, bool is_written) {
    for (int64_t block = first / BLOCK; block * BLOCK < end; block++) {
        int64_t from = max_i64(first - block * BLOCK, 0), to = min_i64(end - block * BLOCK, BLOCK);
        if (to - from == BLOCK) {
            make_uniform(region, block, is_written);
        } else if (to > from && region->pages[block] != is_written) {
            set_in_block(region, block, from, to, is_written);
        }
    }
}

/* The furthest block before `end`, in whole strides, up to which all are like this one. A cache of
 * gigabytes is passed whole to operators that touch a few rows of it. */
static int64_t skip_alike(const Region *region, int64_t block, int64_t end) {
    const uint8_t *states = region->pages;
    while (block + STRIDE < end && memcmp(states + block, states + block + 1, STRIDE) == 0) {
        block += STRIDE;
    }
    return block;
}

int64_t written_find_in_range(const Region *region, int64_t first, int64_t end, bool is_written) {
    for (int64_t block = first / BLOCK; block * BLOCK < end; block++) {
        if (region->pages[block] == !is_written) {
            block = skip_alike(region, block, end / BLOCK);
            continue;
        }
        int64_t from = max_i64(first - block * BLOCK, 0), to = min_i64(end - block * BLOCK, BLOCK);
        if (region->pages[block] != MIXED) {
            return block * BLOCK + from;
        }
        const uint64_t *words = region->bits[block], other = is_written ? 0 : UINT64_MAX;
        for (int64_t word = from / 64, last = (to + 63) / 64; word < last; word++) {
            uint64_t bits = words[word] ^ other;
            bits = bits != 0 ? bits & mask_of(word, from, to) : 0;
            if (bits != 0) {
                return block * BLOCK + word * 64 + __builtin_ctzll(bits);
            }
        }
    }
    return end;
}

void written_copy_range(Region *to_region, int64_t to, const Region *from_region, int64_t from,
                        int64_t bytes) {
    int64_t at = from, end = from + bytes, shift = to - from;
    for (bool is_written = true; at < end; is_written = !is_written) {
        int64_t change = written_find_in_range(from_region, at, end, !is_written);
        if (change > at) {
            written_set_range(to_region, at + shift, change + shift, is_written);
        }
        at = change;
    }
}

static int64_t offset_in(const Region *region, uintptr_t address) {
    return (int64_t)(address - region->subject.address);
}

/* Whether no byte between the footprint's ends is in this state. */
static bool extent_lacks(const Region *region, const Footprint *bytes, bool is_written) {
    int64_t end = offset_in(region, bytes->high);
    return written_find_in_range(region, offset_in(region, bytes->low), end, is_written) == end;
}

/* Views, as the runs of bytes that are contiguous in all of them. */
typedef struct Runs {
    Iterator iterator;
    Cursor cursor;
    int64_t elements, bytes; /* of a run, in the first view */
    int64_t left;
} Runs;

static void runs_start(Runs *runs, const Tensor *const *views, int count) {
    iterator_init(&runs->iterator, &views[0]->shape, views, count, ORDER_MEMORY);
    runs->elements = runs->iterator.dims[0];
    for (int i = 0; i < count; i++) {
        bool is_contiguous = runs->iterator.strides[0][i] == dtype_size(views[i]->dtype);
        runs->elements = is_contiguous ? runs->elements : 1;
    }
    runs->bytes = runs->elements * dtype_size(views[0]->dtype);
    runs->left = runs->iterator.count;
    cursor_seek(&runs->cursor, &runs->iterator, 0);
}

static void runs_advance(Runs *runs) {
    cursor_advance(&runs->cursor, &runs->iterator, runs->elements);
    runs->left -= runs->elements;
}

void written_set(Region *region, const Footprint *bytes, bool is_written) {
    if (extent_lacks(region, bytes, !is_written)) {
        return;
    }
    if (tensor_is_contiguous(&bytes->view)) {
        written_set_range(region, offset_in(region, bytes->low), offset_in(region, bytes->high),
                          is_written);
        return;
    }
    Tensor distinct = view_unexpand(&bytes->view);
    Runs runs;
    for (runs_start(&runs, &(const Tensor *){&distinct}, 1); runs.left > 0; runs_advance(&runs)) {
        int64_t first = offset_in(region, bytes->address) + runs.cursor.offsets[0];
        written_set_range(region, first, first + runs.bytes, is_written);
    }
}

void written_set_all(Region *region) {
    for (size_t block = 0; block * BLOCK < region->subject.size; block++) {
        if (region->pages[block] == MIXED) {
            memset(region->bits[block], 0xFF, BLOCK / 8);
        } else {
            region->pages[block] = ALL;
        }
    }
}

int64_t written_find(const Region *region, const Footprint *bytes, bool is_written) {
    if (extent_lacks(region, bytes, is_written)) {
        return -1;
    }
    Tensor distinct = view_unexpand(&bytes->view);
    Runs runs;
    for (runs_start(&runs, &(const Tensor *){&distinct}, 1); runs.left > 0; runs_advance(&runs)) {
        int64_t first = offset_in(region, bytes->address) + runs.cursor.offsets[0];
        int64_t found = written_find_in_range(region, first, first + runs.bytes, is_written);
        if (found < first + runs.bytes) {
            return found;
        }
    }
    return -1;
}

/* Contiguous elements, from an offset in a region. */
typedef struct Elements {
    int64_t offset, size;
} Elements;

static void convert_run(Region *to_region, Elements to, const Region *from_region, Elements from,
                        int64_t count) {
    written_set_range(to_region, to.offset, to.offset + count * to.size, true);
    for (int64_t at = from.offset, end = at + count * from.size; at < end;) {
        int64_t gap = written_find_in_range(from_region, at, end, false);
        at = written_find_in_range(from_region, gap, end, true);
        int64_t first = ceil_div(gap - from.offset, from.size);
        int64_t last = (at - from.offset) / from.size;
        if (first < last) {
            written_set_range(to_region, to.offset + first * to.size, to.offset + last * to.size,
                              false);
        }
    }
}

void written_copy(Region *to_region, const Footprint *to, const Region *from_region,
                  const Footprint *from) {
    bool has_written = written_find(from_region, from, true) >= 0;
    /* Where the two overlap, states would be read after they changed. */
    if (!has_written || written_find(from_region, from, false) < 0 || footprints_meet(to, from)) {
        written_set(to_region, to, has_written);
        return;
    }
    Runs runs;
    runs_start(&runs, (const Tensor *const[]){&to->view, &from->view}, 2);
    for (; runs.left > 0; runs_advance(&runs)) {
        Elements target = {offset_in(to_region, to->address) + runs.cursor.offsets[0],
                           dtype_size(to->view.dtype)};
        Elements source = {offset_in(from_region, from->address) + runs.cursor.offsets[1],
                           dtype_size(from->view.dtype)};
        if (target.size == source.size) {
            written_copy_range(to_region, target.offset, from_region, source.offset, runs.bytes);
        } else {
            convert_run(to_region, target, from_region, source, runs.elements);
        }
    }
}
