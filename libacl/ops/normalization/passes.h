/* Passes over a line of several runs, as a channel or a group is. Their expressions see `at` and
 * `count`, as those of EACH do. `fetch` runs once for each cache line or so. */
#pragma once

#include "engines/lines/define.h"

enum { PASS_GROUP = 4, PASS_BLOCK = 16, LONG_RUN_VECTORS = 1024 / WIDTH };

/* To an element that is wanted soon: further along a long run, or else in a later line. */
static ALWAYS_INLINE int64_t fetch_distance(const Line *line) {
    return line->is_row && line->whole < LONG_RUN_VECTORS ? line->ahead : line->soon;
}

static ALWAYS_INLINE bool begins_cache_line(DType type, const Line *line, int vector) {
    int64_t bytes = WIDTH * (type == DT_F64 ? 8 : float_size(type));
    return !line->is_row || vector * bytes % CACHE_LINE_BYTES == 0;
}

typedef struct Moments {
    Total first, second;
} Moments;

// NOLINTBEGIN(bugprone-macro-parentheses)

/* The sums of a and of a * b, from short subtotals as in WIDE_SUM. */
#define MOMENTS(line, a, b, fetch)                                                        \
    __extension__({                                                                       \
        Moments moments = {0};                                                            \
        for (int64_t run = 0; run < (line).runs; run++) {                                 \
            int64_t at = (line).start + run * (line).pitch;                               \
            for (int64_t i = 0; i < (line).vectors;) {                                    \
                const int64_t stop = min_i64(i + PASS_BLOCK, (line).vectors);             \
                const int64_t whole = min_i64(stop, (line).whole);                        \
                Vector plain[2] = {0}, products[2] = {0};                                 \
                ROLLED for (; i + PASS_GROUP <= whole; i += PASS_GROUP) {                 \
                    const int64_t count = WIDTH;                                          \
                    UNROLLED for (int k = 0; k < PASS_GROUP; k++, at += (line).step) {    \
                        if (begins_cache_line(type, &(line), k)) {                        \
                            fetch;                                                        \
                        }                                                                 \
                        Vector term = a;                                                  \
                        plain[k % 2] += term;                                             \
                        products[k % 2] = multiply_add(term, b, products[k % 2]);         \
                    }                                                                     \
                }                                                                         \
                ROLLED for (; i < whole; i++, at += (line).step) {                        \
                    const int64_t count = WIDTH;                                          \
                    fetch;                                                                \
                    Vector term = a;                                                      \
                    plain[0] += term;                                                     \
                    products[0] = multiply_add(term, b, products[0]);                     \
                }                                                                         \
                ROLLED for (; i < stop; i++, at += (line).step) {                         \
                    const int64_t count = (line).rest;                                    \
                    Vector term = a;                                                      \
                    plain[1] += first_lanes(term, count, splat(0));                       \
                    products[1] += first_lanes(term * (b), count, splat(0));              \
                }                                                                         \
                moments.first = add_to_total(moments.first, plain[0] + plain[1]);         \
                moments.second = add_to_total(moments.second, products[0] + products[1]); \
            }                                                                             \
        }                                                                                 \
        moments;                                                                          \
    })

/* Partial stores are slow, so a row's runs end with a whole vector that overlaps the one before. It
 * is computed first, since `out` may be an input. */
#define REWRITE(line, out, value, fetch)                                             \
    if (!(line).is_row || (line).whole == 0) {                                       \
        EACH(line, fetch; PUT(out, value))                                           \
    } else {                                                                         \
        for (int64_t run = 0; run < (line).runs; run++) {                            \
            const int64_t count = WIDTH, start = (line).start + run * (line).pitch;  \
            const int64_t end = start + ((line).whole - 1) * WIDTH + (line).rest;    \
            int64_t at = end;                                                        \
            const Vector last = value;                                               \
            ROLLED for (at = start; at + (int64_t)(PASS_GROUP - 1) * WIDTH < end;) { \
                UNROLLED for (int k = 0; k < PASS_GROUP; k++, at += WIDTH) {         \
                    if (begins_cache_line(type, &(line), k)) {                       \
                        fetch;                                                       \
                    }                                                                \
                    PUT(out, value);                                                 \
                }                                                                    \
            }                                                                        \
            ROLLED for (; at < end; at += WIDTH) {                                   \
                fetch;                                                               \
                PUT(out, value);                                                     \
            }                                                                        \
            store(type, out, end, WIDTH, last);                                      \
        }                                                                            \
    }

// NOLINTEND(bugprone-macro-parentheses)
