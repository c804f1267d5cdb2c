#include "engines/gemm/weight_stack.h"

#include "engines/map/relayout.h"
#include "engines/map/stage.h"
#include "plan/arguments.h"
#include "tensor/layout.h"
#include "tensor/view.h"

enum { PER_INT32 = 8, NZ_ROWS = 16, NO_AXIS = -1 };

static int64_t values_per_element(const Tensor *tensor) {
    return tensor->dtype == DT_I32 ? PER_INT32 : tensor->dtype == DT_I4 ? 2 : 1;
}

/* The axis along which values share an element. */
static int packed_axis(const Tensor *weight, int64_t depth) {
    if (weight->dtype == DT_I32) {
        return weight->rank - (weight->dims[weight->rank - 2] == depth ? 1 : 2);
    }
    return weight->dtype == DT_I4 ? weight->layout.paired_axis : NO_AXIS;
}

Status read_weight_shape(const Tensor *weight, int64_t depth, Shape *shape) {
    TRY(require_rank(weight, 2, MAX_RANK));
    int axis = packed_axis(weight, depth);
    *shape = weight->shape;
    if (axis != NO_AXIS) {
        shape->dims[axis] = saturating_mul(shape->dims[axis], values_per_element(weight));
    }
    if (shape->dims[shape->rank - 2] != depth) {
        return INVALID("%s holds values of the shape %s, and meets rows of %" PRId64
                       " values; use matrices of that many rows",
                       weight->name, SHAPE_TEXT(shape), depth);
    }
    if (axis != NO_AXIS && axis < weight->rank - 2) {
        return INVALID("%s is int4, and its bytes pair values along axis %d; give one of the last "
                       "two axes the stride 1",
                       weight->name, axis);
    }
    return ACL_SUCCESS;
}

static bool read_blocks(const Tensor *weight, int axis, const Shape *batch, WeightStack *stack) {
    const bool is_transposed = weight->layout.is_transposed;
    const int cut = weight->rank - 1 - is_transposed, other = weight->rank - 2 + is_transposed;
    int64_t run = weight->layout.c0 * values_per_element(weight);
    int64_t matrices = shape_product(&weight->shape, 0, weight->rank - 2);
    int64_t least =
        dtype_category(weight->dtype) == CATEGORY_FLOAT ? GEMM_ALIGNMENT : QUANTIZED_RUN;
    if (!format_is_nz(weight->layout.format) || run < least || (run & (run - 1)) != 0 ||
        (axis != NO_AXIS && axis != cut) || (matrices != 1 && matrices != shape_count(batch))) {
        return false;
    }
    stack->storage = layout_storage(weight);
    int64_t bytes = tensor_count(&stack->storage) * dtype_size(weight->dtype);
    stack->matrix_bytes = matrices > 1 ? bytes / matrices : 0;
    int64_t jump = (round_up(weight->dims[other], NZ_ROWS) - 1) * run;
    Integers *layout = &stack->layout;
    layout->run_shift = __builtin_ctzll((uint64_t)run);
    layout->row_stride = is_transposed ? 1 : run;
    layout->column_stride = is_transposed ? run : 1;
    *(is_transposed ? &layout->row_jump : &layout->column_jump) = jump;
    return true;
}

Status read_weight_stack(Plan *plan, const Tensor *weight, int64_t depth, const Shape *batch,
                         bool keeps_blocks, WeightStack *stack) {
    Shape shape;
    TRY(read_weight_shape(weight, depth, &shape));
    const int axis = packed_axis(weight, depth), last = weight->rank - 1;
    *stack = (WeightStack){.count = shape_count(batch),
                           .depth = depth,
                           .columns = shape.dims[last],
                           .layout = {.dtype = axis != NO_AXIS ? DT_I4 : weight->dtype}};
    Tensor plain = *weight;
    if (weight->layout.kind == LAYOUT_BLOCKED) {
        if (keeps_blocks && read_blocks(weight, axis, batch, stack)) {
            return ACL_SUCCESS;
        }
        TRY(stage_unblocked(plan, weight, &plain));
    }
    /* From here the packed axis is the last, and a pair of int4 is a byte like any other. */
    const bool is_swapped = axis == last - 1;
    plain.dtype = plain.dtype == DT_I4 ? DT_I8 : plain.dtype;
    plain.layout = (TensorLayout){0};
    plain = is_swapped ? view_transpose(&plain, last - 1, last) : plain;
    if (axis != NO_AXIS && plain.strides[last] != 1) {
        Tensor strided = plain;
        TRY(stage_input(plan, &strided, strided.dtype, &plain));
    }
    Shape whole = *batch;
    whole.dims[whole.rank++] = plain.dims[last - 1];
    whole.dims[whole.rank++] = plain.dims[last];
    plain = view_expand(&plain, &whole);
    Tensor *storage = &stack->storage;
    TRY(stage_reshaped(plan, &plain,
                       SHAPE(stack->count, whole.dims[whole.rank - 2], whole.dims[whole.rank - 1]),
                       storage));
    stack->matrix_bytes = storage->strides[0] * dtype_size(storage->dtype);
    int64_t outer = storage->dims[1] > 1 ? storage->strides[1] * values_per_element(weight) : 0;
    int64_t inner = axis != NO_AXIS || storage->dims[2] == 1 ? 1 : storage->strides[2];
    stack->layout.row_stride = is_swapped ? inner : outer;
    stack->layout.column_stride = is_swapped ? outer : inner;
    return ACL_SUCCESS;
}

/* The part of one run that falls in one panel is a strided matrix. */
void pack_floating_blocks(const void *source, int64_t row, int64_t column, const Panels *to) {
    const Integers *b = source;
    const int64_t run = (int64_t)1 << b->run_shift;
    const bool cuts_rows = b->row_jump != 0;
    PackBlock *convert = FLOAT_BLOCK_KERNELS()->convert;
    for (int64_t across = 0, columns; across < to->columns; across += columns) {
        columns = min_i64(to->columns - across, to->width - across % to->width);
        columns = cuts_rows ? columns : min_i64(columns, run - (column + across) % run);
        for (int64_t down = 0, rows; down < to->rows; down += rows) {
            rows = cuts_rows ? min_i64(to->rows - down, run - (row + down) % run) : to->rows;
            int64_t first = integers_index(b, row + down, column + across);
            Matrix part = {(char *)b->values + first * dtype_size(b->dtype), b->dtype,
                           b->row_stride, b->column_stride, NULL};
            convert(&part, 0, 0, &PANELS(panels_at(to, down, across), rows, columns, to->width));
        }
    }
}

WeightStack weight_stack_member(const WeightStack *stack, int64_t index) {
    WeightStack member = *stack;
    member.count = 1;
    if (stack->matrix_bytes != 0) {
        int64_t share = stack->storage.dims[0] / stack->count;
        member.storage = view_slice(&stack->storage, 0, index * share, share, 1);
    }
    return member;
}

typedef struct Unpacking {
    Place from, to;
} Unpacking;

static Status run_unpacking(const void *parameters, const Work *work) {
    typedef int8_t Bytes __attribute__((vector_size(16)));
    const Unpacking *job = parameters;
    const uint8_t *from = work_data(work, job->from);
    int8_t *to = work_data(work, job->to);
    int64_t i = work->begin;
    for (; i + 8 <= work->end; i += 8) {
        Bytes pairs = {0};
        __builtin_memcpy(&pairs, from + i, 8);
        Bytes values = __builtin_shufflevector(((pairs & 15) ^ 8) - 8, pairs >> 4, 0, 16, 1, 17, 2,
                                               18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
        __builtin_memcpy(to + 2 * i, &values, sizeof values);
    }
    for (; i < work->end; i++) {
        to[2 * i] = (int8_t)(((from[i] & 15) ^ 8) - 8);
        to[2 * i + 1] = (int8_t)(((from[i] >> 4) ^ 8) - 8);
    }
    return ACL_SUCCESS;
}

Status stage_activations(Plan *plan, const Tensor *given, Tensor *staged) {
    if (given->dtype == DT_I8) {
        return stage_input(plan, given, DT_I8, staged);
    }
    const int last = given->rank - 1;
    Tensor bytes = *given, packed;
    if (given->dtype == DT_I4) {
        if (given->layout.paired_axis != last) {
            return INVALID("%s is int4, and its bytes pair values along axis %d; give its last "
                           "axis the stride 1",
                           given->name, given->layout.paired_axis);
        }
        bytes.dtype = DT_I8;
        bytes.layout = (TensorLayout){0};
    }
    TRY(stage_input(plan, &bytes, bytes.dtype, &packed));
    Shape shape = given->shape;
    shape.dims[last] = saturating_mul(shape.dims[last], values_per_element(given));
    TRY(plan_temporary(plan, staged, DT_I8, &shape));
    staged->name = given->name;
    Unpacking job = {packed.place, staged->place};
    return STEP(plan, run_unpacking, job, tensor_count(staged) / 2, 3, READS(&packed),
                WRITES(staged));
}
