/* What one rank asks of a communicator. */
#pragma once

#include "tensor/dtype.h"

enum { MAX_RANKS = 256 };

typedef enum OperationKind {
    ALL_REDUCE,
    REDUCE,
    BROADCAST,
    ALL_GATHER,
    ALL_GATHER_V,
    REDUCE_SCATTER,
    REDUCE_SCATTER_V,
    SCATTER,
    ALL_TO_ALL,
    ALL_TO_ALL_V,
    BARRIER,
    SEND,
    RECEIVE,
    OPERATION_KINDS,
} OperationKind;

/* As HcclReduceOp. */
typedef enum Combiner {
    COMBINE_SUM,
    COMBINE_PRODUCT,
    COMBINE_MAX,
    COMBINE_MIN,
    COMBINERS,
} Combiner;

/* How a buffer is shared among the ranks. */
typedef enum Cut { CUT_NO_BUFFER, CUT_WHOLE, CUT_BY_RANK } Cut;

typedef struct OperationInfo {
    const char *name; /* of its public call */
    Cut sent, received;
    bool reduces, has_root;
    bool counts_vary; /* from rank to rank */
} OperationInfo;

extern const OperationInfo operation_infos[OPERATION_KINDS];
extern const char *const combiner_names[COMBINERS];

typedef struct Part {
    char *data;
    int64_t count;
} Part;

/* A sent part overlaps no received one, except that a rank's parts for itself may be the same. */
typedef struct Operation {
    OperationKind kind;
    DType dtype;
    Combiner combiner; /* 0 unless it reduces */
    int root;          /* or the other rank of a send or a receive; or 0 */
    int64_t count;     /* of each part; 0 if they vary */
    int64_t width;     /* of the rows, if it is a step of an operator; or 0 */

    /* One part, or one for each rank, as the Cut says. Null where this rank has no such buffer. */
    Part *sent, *received;
} Operation;

static inline bool operation_is_collective(OperationKind kind) {
    return kind != SEND && kind != RECEIVE;
}

/* The part that concerns `rank`. */
const Part *operation_sent(const Operation *operation, int rank);
const Part *operation_received(const Operation *operation, int rank);
