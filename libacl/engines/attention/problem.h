/* Attention in one normal form, whatever the layout and sparse mode of the call. */
#pragma once

#include "engines/gemm/registry.h"
#include "plan/plan.h"

/* softmaxMax and softmaxSum repeat each value this often. */
enum { STATISTIC_COPIES = 8 };

enum { MAX_HEAD_SIZE = 1 << 16 };

/* A matrix for each head of each batch member. Its type is DT_NONE if it is absent. */
typedef struct Heads {
    Place place;
    DType dtype;
    int64_t batch, head, row, column; /* strides */
} Heads;

#define NO_HEADS ((Heads){.dtype = DT_NONE})

/* Of a tensor [B, N, rows, columns], or of null. */
Heads heads_of(const Tensor *tensor);

/* Likewise, where an axis of one element serves for any index. */
Heads broadcast_heads(const Tensor *tensor);

/* The same strides, from another element on. */
static inline Heads heads_at(Heads heads, int64_t batch, int64_t head, int64_t row,
                             int64_t column) {
    if (heads.dtype != DT_NONE) {
        heads.place.offset +=
            (batch * heads.batch + head * heads.head + row * heads.row + column * heads.column) *
            dtype_size(heads.dtype);
    }
    return heads;
}

/* Where a tensor has its batch, its sequence and, unless they share the last axis, its heads. */
typedef struct Layout {
    const char *name;
    int rank, batch, head, sequence;
} Layout;

typedef struct Problem {
    const Layout *layout;
    Shape scores; /* [B, N, Sq, Skv], as the caller sees them */

    /* With one query a head, the `folded` heads that share keys count as the rows of one. */
    int64_t batch, heads, key_heads, queries, keys, folded;
    int64_t key_size, value_size, rope_size;
    Heads query, key, value, shift, mask;
    Heads query_rope; /* only when serving */
    Heads sinks;      /* float32, with one column */
    float scale;
    bool shift_is_bias; /* it is added after scaling, and -infinity there hides a key */

    /* Query q sees the keys from first + q * slope up to end + q * slope. */
    int64_t first, end, slope;
    const int64_t *prefixes; /* or null: how many keys all queries of a batch member see besides */

    Place keep;
    int64_t keep_bytes; /* 0 without dropout */
    int64_t first_bit;
    float keep_scale;

    /* The engine fills these in. */
    const Microkernel *kernel;
    int64_t tile_queries;
} Problem;

/* For STEP: the operands that a problem names. */
#define READS_PROBLEM(p)                                                     \
    READS((p)->query.place), READS((p)->key.place), READS((p)->value.place), \
        READS((p)->shift.place), READS((p)->mask.place), READS((p)->keep),   \
        READS((p)->query_rope.place), READS((p)->sinks.place)

/* With none of the optional operands. */
Problem empty_problem(double scale);

/* `given` is [heads], or null. */
Status read_sinks(Plan *plan, const Tensor *given, int64_t heads, Heads *sinks);

/* `rows` has the values of `tensor`, with a contiguous last axis. */
Status stage_contiguous_rows(Plan *plan, const Tensor *tensor, Tensor *rows);

/* Empty keys take no memory, so nothing would bound the work. */
Status require_some_size(const Problem *problem);

Status choose_tiles(Problem *problem);

/* In the call's layout. */
Shape shape_in_layout(const Problem *problem, int64_t heads, int64_t rows, int64_t size);
Shape output_shape(const Problem *problem);

Shape statistics_shape(const Problem *problem);

/* A tensor in the call's layout, as [B, heads, S, D]. */
Tensor view_heads(const Problem *problem, const Tensor *tensor, int64_t heads);

/* Of a tensor [B, N, Sq, any]. */
Heads query_heads(const Problem *problem, const Tensor *tensor);

/* Of a tensor in the call's layout, with a row for each query or for each key. A batch of one set
 * of keys serves every member. */
Heads like_query(const Problem *problem, const Tensor *tensor);
Heads like_key(const Problem *problem, const Tensor *tensor);
