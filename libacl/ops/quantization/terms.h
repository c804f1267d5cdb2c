/* Scales and offsets, and which of them each row of a matrix takes. */
#pragma once

#include "ops/quantization/kernels.h"
#include "plan/plan.h"

/* Runs of consecutive rows. When zeroed, all rows are in the one group 0. */
typedef struct RowGroups {
    Tensor ends;
} RowGroups;

enum { NO_GROUP = -1 };

/* `list` has each group's end, or its size, and may be null. A bad one is a fault, raised before
 * later steps write anything. */
Status stage_row_groups(Plan *plan, const Tensor *list, bool has_sizes, int64_t rows,
                        RowGroups *groups);

/* A place in the matrix. The group is NO_GROUP after the last one's end. */
typedef struct Spot {
    int64_t row, group, column;
} Spot;

Spot start_of_row(const RowGroups *groups, const Work *work, int64_t row);

/* For a follower: of `table`, which is contiguous with `rows` rows, those in groups were read. */
void follow_grouped_rows(const RowGroups *groups, const Work *work, const Tensor *table,
                         int64_t rows);

/* Long rows with fixed scales are shared among threads in pieces of this many values. */
enum { ROW_PIECE = 8192 };

static inline int64_t bytes_of_values(DType dtype, int64_t count) {
    return dtype == DT_I4 ? count / 2 : count * dtype_size(dtype);
}

/* Zeroed if absent. */
typedef struct Terms {
    Tensor table; /* [entries, columns or 1], contiguous */
    int64_t run;  /* the rows that share an entry, which then repeat; 0 if each group has one */
} Terms;

static inline bool is_present(const Tensor *staged) {
    return staged->rank != 0 || staged->place.slot != SLOT_WORKSPACE;
}

/* `given` is null, one number, or one for each column; or either of those for each of `groups`,
 * which may be null. */
Status stage_terms(Plan *plan, const Tensor *given, const RowGroups *groups, int64_t columns,
                   Terms *terms);

/* The same as int32, always with a number for each column. */
Status stage_integer_terms(Plan *plan, const Tensor *given, const RowGroups *groups,
                           int64_t columns, Terms *terms);

/* `given` is null, one number, or one for each of `entries`, each of which serves `run` rows. */
Status stage_row_terms(Plan *plan, const Tensor *given, int64_t entries, int64_t run, Terms *terms);

/* The terms from `spot` to the end of its row. */
Term term_at(const Terms *terms, const Work *work, Spot spot, float if_absent);

/* Null if absent. */
const void *integer_terms_at(const Terms *terms, const Work *work, Spot spot);
