/* What the generator knows about an operator, as tables that the API's code walks. */
#pragma once

#include "plan/plan.h"

typedef enum ParameterKind {
    PARAMETER_TENSOR,
    PARAMETER_TENSOR_LIST,
    PARAMETER_SCALAR,
    PARAMETER_SCALAR_LIST,
    PARAMETER_INT_ARRAY,
    PARAMETER_FLOAT_ARRAY,
    PARAMETER_BOOL_ARRAY,
    PARAMETER_DTYPE,
    PARAMETER_STRING,
    PARAMETER_INT,
    PARAMETER_REAL,
} ParameterKind;

typedef enum Role { ROLE_IN, ROLE_OUT, ROLE_INOUT } Role;

typedef struct Parameter {
    const char *name;
    ParameterKind kind;
    Role role;
    bool optional; /* a plan then gets a null pointer, an empty list or DT_NONE */
    DTypeSet dtypes;
    bool is_moved;     /* its values are at most copied or kept, so they may be undefined */
    bool takes_blocks; /* a plan may get it in LAYOUT_BLOCKED */
} Parameter;

/* An argument as the caller gave it (`handle`), and then as the plan gets it. */
typedef union Argument {
    const void *handle;
    Tensor *tensor;
    TensorList list;
    IntArray ints;
    FloatArray floats;
    BoolArray bools;
    DType dtype;
    const char *string;
    int64_t integer;
    double real;
} Argument;

/* Plans never see an input that shares memory with an output: it is first copied to the workspace.
 * The later rules relax that. */
typedef enum OverlapRule {
    OVERLAP_COPY,
    OVERLAP_ELEMENTWISE, /* an input that is the very same view as an output is not copied */
    OVERLAP_FIRST,       /* the same, for the first argument only */
    OVERLAP_UNIFORM,     /* as OVERLAP_ELEMENTWISE; if each input is one value, all elements of an
                          * output get one value, so it may overlap itself */
    OVERLAP_SELECTIVE,   /* as OVERLAP_FIRST; chosen elements of an inout argument get one value and
                          * no other is written, so it may overlap itself */
    OVERLAP_SUCCESSIVE,  /* two outputs may be the very same view, which keeps the later result */
    OVERLAP_STATISTICS,  /* the last two tensors may overlap in the way of exec/statistics.h */
} OverlapRule;

/* The spec's table of element types that go together. */
typedef struct Combinations {
    int rows, columns;
    const int *parameters; /* for each column, the index of a tensor or a list */
    const DTypeSet *cells; /* row after row */
    const char *text;      /* the table, for a message */
} Combinations;

typedef struct Operator {
    const char *name;
    const char *planning_call;
    const Parameter *parameters;
    int parameter_count;
    OverlapRule overlap;
    Status (*plan)(Plan *plan, const Argument *arguments);
    bool is_dynamic;         /* a launch waits for the work, and sets the shapes that it found */
    bool has_channels_first; /* it takes its tensors as [image, channel, ...] */
    const Combinations *combinations; /* null if any types go together */
} Operator;
