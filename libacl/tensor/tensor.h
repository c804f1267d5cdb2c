/* A tensor as a plan sees it: a typed, strided view of memory whose address comes later. */
#pragma once

#include "base/util.h"
#include "tensor/dtype.h"
#include "tensor/shape.h"

/* Bytes from the start of one of a launch's buffers. */
typedef struct Place {
    int slot;
    int64_t offset;
} Place;

/* A constant's offset is its address. Slots from SLOT_ARGUMENTS up are the caller's tensors, and
 * each temporary has a negative one. A pending temporary is in SLOT_WORKSPACE until it has a size.
 */
enum { SLOT_WORKSPACE, SLOT_CONSTANT, SLOT_ARGUMENTS };

typedef enum TensorState {
    TENSOR_STORED,
    TENSOR_PENDING, /* an output with no shape yet, and no type if `dtype` is DT_NONE */
    TENSOR_SCALAR,  /* a number known when planning; only plan_map and plan_copy read one */
    TENSOR_ABSENT,  /* a null member of a list, or an output that is not wanted */
} TensorState;

/* Every member is set, whichever the type. */
typedef struct Number {
    int64_t integer;
    double real, imaginary;
} Number;

typedef enum LayoutKind {
    LAYOUT_STRIDED,
    LAYOUT_PAIRED,  /* of DT_I4: strided bytes, each of which is two values */
    LAYOUT_BLOCKED, /* the shape is that of the values, and the strides do not say where they are */
} LayoutKind;

/* See tensor/layout.h. A plan gets a kind other than LAYOUT_STRIDED only where its spec says so. */
typedef struct TensorLayout {
    uint8_t kind;
    union {
        uint8_t paired_axis; /* a byte is two neighbours along it, the first in the low bits */
        struct {
            uint8_t format;     /* the aclFormat of the blocks */
            uint8_t c0;         /* the elements in a run */
            bool is_transposed; /* the last two axes are the storage's columns and rows */
        };
    };
} TensorLayout;

typedef struct Tensor {
    const char *name; /* for messages */
    TensorState state;
    DType dtype;
    aclFormat format; /* a label for what the axes mean */
    TensorLayout layout;
    union {
        Shape shape;
        struct {
            int rank;
            int64_t dims[MAX_RANK];
        };
    };
    int64_t strides[MAX_RANK]; /* in elements; any sign */
    union {
        Place place;
        Number value;
    };
} Tensor;

/* A rank-0 tensor in the state TENSOR_SCALAR, of type bool, int64, float64 or complex128. */
typedef Tensor Scalar;

/* An output that lives in the workspace: `Tensor sum = TEMPORARY;` and pass `&sum` to a plan. */
#define TEMPORARY_OF(type) \
    ((Tensor){.name = "an intermediate result", .state = TENSOR_PENDING, .dtype = (type)})
#define TEMPORARY TEMPORARY_OF(DT_NONE)

Scalar scalar_of_real(double value);
Scalar scalar_of_integer(int64_t value);

/* Reads one element of a type up to DT_C128. */
Scalar scalar_read(const void *element, DType dtype);

/* Pointers to scalars that last until the end of the enclosing block. */
#define REAL(value) ((const Scalar[]){scalar_of_real(value)})
#define INTEGER(value) ((const Scalar[]){scalar_of_integer(value)})

static inline bool scalar_equals(const Scalar *scalar, double value) {
    return scalar->value.real == value && scalar->value.imaginary == 0;
}

static inline int64_t tensor_count(const Tensor *tensor) {
    return shape_count(&tensor->shape);
}

/* Gives `tensor` this shape and row-major strides. */
void tensor_set_shape(Tensor *tensor, const Shape *shape);

static inline bool tensor_is_contiguous(const Tensor *tensor) {
    int64_t stride = 1;
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        if (tensor->dims[axis] != 1 && tensor->strides[axis] != stride) {
            return tensor_count(tensor) == 0;
        }
        stride *= tensor->dims[axis];
    }
    return true;
}

/* The bytes [first, end) from `place` that hold every element; both 0 if there is none. */
typedef struct Extent {
    int64_t first, end;
} Extent;

static inline Extent tensor_extent(const Tensor *tensor) {
    int64_t lowest = 0, highest = 0;
    for (int axis = 0; axis < tensor->rank; axis++) {
        if (tensor->dims[axis] == 0) {
            return (Extent){0, 0};
        }
        int64_t reach = (tensor->dims[axis] - 1) * tensor->strides[axis];
        lowest += min_i64(reach, 0);
        highest += max_i64(reach, 0);
    }
    int size = dtype_size(tensor->dtype);
    return (Extent){lowest * size, (highest + 1) * size};
}

/* The type in which PyTorch computes with these operands: a rank-0 tensor counts only if it is of
 * a higher category than the others, and a scalar only by its category. */
DType result_dtype(const Tensor *const *operands, int count);
