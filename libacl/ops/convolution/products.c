/* Convolutions as matrix products, whose operands gather their patches while they are packed. */
#include "engines/gemm/product.h"
#include "engines/map/stage.h"
#include "engines/reduce/reduce.h"
#include "ops/convolution/methods.h"
#include "ops/convolution/patches.h"
#include "tensor/view.h"

enum {
    LARGE_IMAGE = 160, /* positions that fill a product of their own */
    MOST_TAPS_BY_CHANNELS = 64,
    PART_DEPTH = 2048,       /* the least that is worth a partial sum */
    PARTIAL_FLOATS = 1 << 19 /* of all partial sums together */
};

enum { A, B, C, BIAS, OPERANDS };

typedef struct Operand {
    Patches patches;
    Place place;
    int64_t group_bytes, part_bytes, image_bytes;
} Operand;

/* A product for each group and part. A part is an image, or in a filter's gradient a range of the
 * depth. */
typedef struct ProductsLoop {
    const Microkernel *kernel;
    Operand operands[OPERANDS];
    bool has_bias, is_gradient;
    int64_t groups, parts;
    int64_t rows, columns, depth, part_depth;
    int64_t image_depth; /* that the operands hold; deeper sums go on in the next image */
    Partition partition;
} ProductsLoop;

/* Sums `depth` terms from `first`, which are in one image, on top of any that came before. */
static void multiply_run(const ProductsLoop *loop, const Work *work, int64_t which, Rectangle own,
                         int64_t first, int64_t depth, bool continues) {
    int64_t group = which % loop->groups, part = which / loop->groups;
    Patches patches[OPERANDS];
    Matrix matrices[OPERANDS] = {0};
    for (int i = 0; i < (loop->has_bias ? OPERANDS : BIAS); i++) {
        const Operand *operand = &loop->operands[i];
        patches[i] = operand->patches;
        patches[i].data = (char *)work_data(work, operand->place) + group * operand->group_bytes +
                          part * operand->part_bytes +
                          first / loop->image_depth * operand->image_bytes;
        patches[i].first_column = i == C ? 0 : first % loop->image_depth;
        matrices[i] = patches_matrix(&patches[i], loop->kernel, i == B && loop->is_gradient);
    }
    matrices[BIAS].column_stride = 0;
    Product product = {.kernel = loop->kernel,
                       .rows = loop->rows,
                       .columns = loop->columns,
                       .depth = depth,
                       .a = matrices[A],
                       .b = matrices[B],
                       .addend = matrices[continues ? C : BIAS],
                       .c = matrices[C],
                       .alpha = 1,
                       .beta = 1};
    gemm_rectangle(&product, own, work->scratch);
}

static Status run_products(const void *parameters, const Work *work) {
    const ProductsLoop *loop = parameters;
    const Partition *partition = &loop->partition;
    for (int64_t item = work->begin; item < work->end; item++) {
        int64_t which = item / (partition->down * partition->across);
        int64_t first = loop->is_gradient ? which / loop->groups * loop->part_depth : 0;
        int64_t end = min_i64(first + loop->part_depth, loop->depth);
        Rectangle own = {.row = item / partition->across % partition->down * partition->rows,
                         .column = item % partition->across * partition->columns};
        own.rows = min_i64(partition->rows, loop->rows - own.row);
        own.columns = min_i64(partition->columns, loop->columns - own.column);
        for (int64_t at = first, depth; at < end; at += depth) {
            depth = min_i64(end - at, loop->image_depth - at % loop->image_depth);
            multiply_run(loop, work, which, own, at, depth, at > first);
        }
    }
    return ACL_SUCCESS;
}

static Status add_products(Plan *plan, ProductsLoop *loop, const Tensor *results) {
    const Operand *operands = loop->operands;
    TRY(choose_microkernel(operands[A].patches.dtype, operands[B].patches.dtype, DT_F32,
                           &loop->kernel));
    int64_t count = loop->groups * loop->parts;
    Partition partition = loop->partition =
        partition_product(loop->kernel, count, loop->rows, loop->columns);
    int64_t scratch_bytes =
        gemm_scratch_bytes(loop->kernel, partition.rows, partition.columns, loop->part_depth);
    return STEP(plan, run_products, *loop, count * partition.down * partition.across,
                product_cost(min_i64(partition.rows, loop->rows),
                             min_i64(partition.columns, loop->columns), loop->part_depth),
                READS(operands[A].place), READS(operands[B].place), READS(operands[BIAS].place),
                WRITES(results), PER_THREAD(scratch_bytes));
}

static int64_t stride_bytes(const Tensor *tensor, int axis) {
    return tensor->dims[axis] == 1 ? 0 : tensor->strides[axis] * dtype_size(tensor->dtype);
}

static Operand operand_of(const Tensor *tensor, Patches patches) {
    return (Operand){patches, tensor->place, stride_bytes(tensor, GROUP_AXIS), 0, 0};
}

static Operand elements_of(const Tensor *tensor) {
    return operand_of(tensor, patches_of_elements(tensor));
}

static bool is_matrix(const Tensor *images) {
    Patches patches = patches_of_elements(images);
    return patches_are_plain(&patches);
}

static int64_t spatial_count(const Tensor *tensor) {
    return shape_product(&tensor->shape, FIRST_SPATIAL_AXIS, tensor->rank);
}

static Tensor first_image(const Tensor *images) {
    return view_slice(images, IMAGE_AXIS, 0, 1, 1);
}

static Tensor exchange_axes(const Tensor *tensor) {
    return view_transpose(tensor, IMAGE_AXIS, CHANNEL_AXIS);
}

/* Several taps read each element, so rows that are not contiguous are worth one copy,
 * unless the channels are contiguous, and a block of the depth has several of them. */
static Status stage(Plan *plan, const Tensor *images, const Tensor *filter, Tensor *staged) {
    int last = images->rank - 1;
    *staged = *images;
    bool has_quads = images->strides[CHANNEL_AXIS] == 1 && images->dims[CHANNEL_AXIS] >= 3 &&
                     spatial_count(filter) <= MOST_TAPS_BY_CHANNELS;
    return !has_quads && spatial_count(filter) > 1 && images->dims[last] > 1 &&
                   images->strides[last] != 1
               ? stage_input(plan, images, images->dtype, staged)
               : ACL_SUCCESS;
}

/* Small images share one product. Its columns then run across the batch, and are put in their
 * places afterwards. */
static Status correlate(Plan *plan, const Window *window, const Tensor *x, const Tensor *filter,
                        const Tensor *bias, Tensor *y) {
    Tensor source = *x, result = *y, one = first_image(y);
    bool by_image = spatial_count(y) >= LARGE_IMAGE && is_matrix(&one);
    bool in_place = by_image || is_matrix(y);
    if (by_image) {
        source = first_image(x);
        result = one;
    } else if (!in_place) {
        Tensor by_channel = exchange_axes(y);
        TRY(plan_temporary(plan, &result, DT_F32, &by_channel.shape));
        result = exchange_axes(&result);
    }
    ProductsLoop loop = {
        .operands = {[A] = elements_of(filter),
                     [B] = operand_of(x, patches_of(&source, window, filter, y)),
                     [C] = elements_of(&result)},
        .has_bias = bias != NULL,
        .groups = y->dims[GROUP_AXIS],
        .parts = by_image ? y->dims[IMAGE_AXIS] : 1,
        .rows = y->dims[CHANNEL_AXIS],
        .columns = result.dims[IMAGE_AXIS] * spatial_count(y),
        .depth = x->dims[CHANNEL_AXIS] * spatial_count(filter),
    };
    loop.part_depth = loop.image_depth = loop.depth;
    if (bias != NULL) {
        loop.operands[BIAS] = elements_of(bias);
    }
    loop.operands[B].part_bytes = stride_bytes(x, IMAGE_AXIS);
    loop.operands[C].part_bytes = stride_bytes(y, IMAGE_AXIS);
    TRY(add_products(plan, &loop, in_place ? y : &result));
    return in_place ? ACL_SUCCESS : plan_copy(plan, &result, y);
}

/* A small filter has too few elements to share out, so its sums are cut into parts, by the shapes
 * alone. Large images are taken one at a time, since a product reads a matrix where it lies. */
static Status filter_gradient(Plan *plan, const Window *window, const Tensor *x, const Tensor *y,
                              Tensor *filter) {
    Tensor source = first_image(x), grad = first_image(y);
    bool by_image = spatial_count(y) >= LARGE_IMAGE && is_matrix(&grad) && !is_matrix(y);
    if (!by_image) {
        source = *x;
        grad = *y;
    }
    ProductsLoop loop = {
        .operands = {[A] = elements_of(&grad),
                     [B] = operand_of(x, patches_of(&source, window, filter, &grad))},
        .image_depth = grad.dims[IMAGE_AXIS] * spatial_count(y),
        .is_gradient = true,
        .groups = y->dims[GROUP_AXIS],
        .rows = y->dims[CHANNEL_AXIS],
        .columns = x->dims[CHANNEL_AXIS] * spatial_count(filter),
        .depth = y->dims[IMAGE_AXIS] * spatial_count(y),
    };
    loop.operands[A].image_bytes = stride_bytes(y, IMAGE_AXIS);
    loop.operands[B].image_bytes = stride_bytes(x, IMAGE_AXIS);
    int64_t count = tensor_count(filter);
    int64_t parts = min_i64(loop.depth / PART_DEPTH, PARTIAL_FLOATS / count);
    /* Halves of the batch leave each image with the threads that the other operators give it to. */
    bool is_small = 8 * count <= tensor_count(x) + tensor_count(y) && 2 * count <= PARTIAL_FLOATS;
    parts = max_i64(parts - parts % 2, by_image && is_small ? 2 : 1);
    loop.part_depth = round_up(ceil_div(loop.depth, parts),
                               by_image && y->dims[IMAGE_AXIS] % parts == 0 ? 1 : GEMM_ALIGNMENT);
    loop.parts = ceil_div(loop.depth, loop.part_depth);
    if (loop.parts == 1 && is_matrix(filter) && (!by_image || filter->dtype == DT_F32)) {
        loop.operands[C] = elements_of(filter);
        return add_products(plan, &loop, filter);
    }
    Tensor total = exchange_axes(filter), partials = view_unsqueeze(&total, 0);
    Shape shape = partials.shape;
    shape.dims[0] = loop.parts;
    TRY(plan_temporary(plan, &partials, DT_F32, &shape));
    Tensor first = view_select(&partials, 0, 0);
    first = exchange_axes(&first);
    loop.operands[C] = elements_of(&first);
    loop.operands[C].part_bytes = stride_bytes(&partials, 0);
    TRY(add_products(plan, &loop, &partials));
    return loop.parts == 1 ? plan_copy(plan, &first, filter)
                           : plan_sum_axes(plan, &partials, AXIS(0), false, &total);
}

const Method by_products = {
    .stage = stage, .correlate = correlate, .filter_gradient = filter_gradient};
