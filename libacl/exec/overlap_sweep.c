/* A sweep over address ranges. Interleaved views, such as a matrix's columns, have ranges that all
 * meet, so where many do, the sweep is over their addresses modulo their common stride. */
#include "exec/overlap_sweep.h"

#include "base/alloc.h"
#include "tensor/overlap.h"

#include <stdlib.h>

typedef struct Span {
    int64_t low, high;
    int64_t binding;
    int64_t next_output; /* the first output after this in the sweep's order */
} Span;

typedef struct Sweep {
    const Binding *bindings;
    PairVisitor *visit;
    const void *context;
} Sweep;

static int by_low(const void *a, const void *b) {
    int64_t left = ((const Span *)a)->low, right = ((const Span *)b)->low;
    return (left > right) - (left < right);
}

/* `spans` are sorted. Two inputs never conflict, so an input looks only at outputs. */
static Status visit_meeting(const Sweep *sweep, Span *spans, int64_t count) {
    for (int64_t i = count - 1, next = count; i >= 0; i--) {
        spans[i].next_output = next;
        next = sweep->bindings[spans[i].binding].role != ROLE_IN ? i : next;
    }
    for (int64_t i = 0; i < count; i++) {
        bool is_output = sweep->bindings[spans[i].binding].role != ROLE_IN;
        for (int64_t j = i;;) {
            j = is_output ? j + 1 : spans[j].next_output;
            if (j == count || spans[j].low >= spans[i].high) {
                break;
            }
            TRY(sweep->visit(sweep->context, spans[i].binding, spans[j].binding));
        }
    }
    return ACL_SUCCESS;
}

/* The greatest common divisor of the longest step of each view that has gaps, or 0. */
static int64_t common_period(const Sweep *sweep, const Span *spans, int64_t count) {
    int64_t period = 0;
    for (int64_t i = 0; i < count; i++) {
        const Tensor *view = sweep->bindings[spans[i].binding].view;
        int64_t longest = 0;
        for (int axis = 0; axis < view->rank && !tensor_is_contiguous(view); axis++) {
            longest = max_i64(longest, view_step(view, axis));
        }
        period = gcd(longest, period);
    }
    return period;
}

static int64_t folded_width(const Tensor *view, int64_t period) {
    int64_t width = dtype_size(view->dtype);
    for (int axis = 0; axis < view->rank; axis++) {
        int64_t step = view_step(view, axis);
        width += step % period != 0 ? step * (view->dims[axis] - 1) : 0;
    }
    return min_i64(width, period);
}

/* The spans of a cluster cover [spans[0].low, high) with no gap. `folded` has room for twice as
 * many, since a span that wraps around the period becomes two. */
static Status visit_cluster(const Sweep *sweep, Span *spans, int64_t count, int64_t high,
                            Span *folded) {
    int64_t period = count > FEW_BINDINGS ? common_period(sweep, spans, count) : 0, made = 0;
    double depth = 0, folded_depth = 0; /* how many spans cover a byte, on average */
    for (int64_t i = 0; period > 0 && i < count; i++) {
        int64_t low = spans[i].low % period, binding = spans[i].binding;
        int64_t width = folded_width(sweep->bindings[binding].view, period);
        folded[made++] = (Span){low, low + width, .binding = binding};
        if (low + width > period) {
            folded[made++] = (Span){low - period, low + width - period, .binding = binding};
        }
        depth += (double)(spans[i].high - spans[i].low) / (double)(high - spans[0].low);
        folded_depth += (double)width / (double)period;
    }
    if (folded_depth >= depth) {
        return visit_meeting(sweep, spans, count);
    }
    qsort(folded, (size_t)made, sizeof *folded, by_low);
    return visit_meeting(sweep, folded, made);
}

static Status visit_clusters(const Sweep *sweep, Span *spans, int64_t count, Span *folded) {
    qsort(spans, (size_t)count, sizeof *spans, by_low);
    for (int64_t first = 0, end = 0; first < count; first = end) {
        int64_t high = spans[first].high;
        for (end++; end < count && spans[end].low < high; end++) {
            high = max_i64(high, spans[end].high);
        }
        TRY(visit_cluster(sweep, spans + first, end - first, high, folded));
    }
    return ACL_SUCCESS;
}

Status overlap_sweep(const Executor *executor, const MemoryUse *uses, PairVisitor *visit,
                     const void *context) {
    Span *spans = alloc_bytes(3 * (size_t)executor->binding_count * sizeof *spans);
    if (spans == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    int64_t count = 0;
    for (int64_t i = 0; i < executor->binding_count; i++) {
        int64_t address = (int64_t)uses[i].address;
        if (uses[i].first < uses[i].end) {
            spans[count++] = (Span){address + uses[i].first, address + uses[i].end, .binding = i};
        }
    }
    Sweep sweep = {executor->bindings, visit, context};
    Status status = visit_clusters(&sweep, spans, count, spans + count);
    alloc_free(spans);
    return status;
}
