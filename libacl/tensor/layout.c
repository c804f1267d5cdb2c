#include "tensor/layout.h"

#include "tensor/view.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

enum { FRACTAL_ROWS = 16 };

typedef enum Blocks { BLOCKS_NONE, BLOCKS_OF_MATRICES, BLOCKS_OF_IMAGES, BLOCKS_OF_FILTERS } Blocks;

typedef struct FormatInfo {
    const char *name;
    const char *order; /* the axes, from the outermost in memory; null if they have no names */
    const char *storage;
    Blocks blocks;
    int c0; /* 0 for any */
} FormatInfo;

#define NZ_STORAGE "[..., columns / C0, rows / 16, 16, C0]"

static const FormatInfo formats[] = {
    [ACL_FORMAT_ND] = {.name = "ND"},
    [ACL_FORMAT_NC] = {.name = "NC"},
    [ACL_FORMAT_NCL] = {.name = "NCL"},
    [ACL_FORMAT_NCHW] = {.name = "NCHW", .order = "NCHW"},
    [ACL_FORMAT_NHWC] = {.name = "NHWC", .order = "NHWC"},
    [ACL_FORMAT_HWCN] = {.name = "HWCN", .order = "HWCN"},
    [ACL_FORMAT_NCDHW] = {.name = "NCDHW", .order = "NCDHW"},
    [ACL_FORMAT_NDHWC] = {.name = "NDHWC", .order = "NDHWC"},
    [ACL_FORMAT_NC1HWC0] = {"NC1HWC0", "NCHW", "[N, C / C0, H, W, C0]", BLOCKS_OF_IMAGES, 0},
    [ACL_FORMAT_NDC1HWC0] = {"NDC1HWC0", "NDCHW", "[N, D, C / C0, H, W, C0]", BLOCKS_OF_IMAGES, 0},
    [ACL_FORMAT_FRACTAL_Z] = {"FRACTAL_Z", "CHWN", "[C / C0 * H * W, N / 16, 16, C0]",
                              BLOCKS_OF_FILTERS, 0},
    [ACL_FRACTAL_Z_3D] = {"FRACTAL_Z_3D", "DCHWN", "[D * C / C0 * H * W, N / 16, 16, C0]",
                          BLOCKS_OF_FILTERS, 0},
    [ACL_FORMAT_FRACTAL_NZ] = {"FRACTAL_NZ", NULL, NZ_STORAGE, BLOCKS_OF_MATRICES, 0},
    [ACL_FORMAT_FRACTAL_NZ_C0_16] = {"FRACTAL_NZ_C0_16", NULL, NZ_STORAGE, BLOCKS_OF_MATRICES, 16},
    [ACL_FORMAT_FRACTAL_NZ_C0_32] = {"FRACTAL_NZ_C0_32", NULL, NZ_STORAGE, BLOCKS_OF_MATRICES, 32},
    [ACL_FORMAT_FRACTAL_NZ_C0_2] = {"FRACTAL_NZ_C0_2", NULL, NZ_STORAGE, BLOCKS_OF_MATRICES, 2},
    [ACL_FORMAT_FRACTAL_NZ_C0_4] = {"FRACTAL_NZ_C0_4", NULL, NZ_STORAGE, BLOCKS_OF_MATRICES, 4},
    [ACL_FORMAT_FRACTAL_NZ_C0_8] = {"FRACTAL_NZ_C0_8", NULL, NZ_STORAGE, BLOCKS_OF_MATRICES, 8},
};

/* Formats */

static const FormatInfo *info_of(aclFormat format) {
    static const FormatInfo undefined = {.name = "UNDEFINED"}, unknown;
    if ((unsigned)format < COUNT_OF(formats)) {
        return &formats[format];
    }
    return format == ACL_FORMAT_UNDEFINED ? &undefined : &unknown;
}

const char *format_name(aclFormat format) {
    return info_of(format)->name;
}

aclFormat format_named(const char *name) {
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (formats[i].name != NULL && strcasecmp(formats[i].name, name) == 0) {
            return (aclFormat)i;
        }
    }
    return ACL_FORMAT_UNDEFINED;
}

Status format_require_known(aclFormat format, const char *argument) {
    return format_name(format) != NULL
               ? ACL_SUCCESS
               : INVALID_ARGUMENT(
                     argument,
                     "has the format %d, whose layout pyacl does not know; store it as "
                     "ACL_FORMAT_ND",
                     format);
}

bool format_is_blocked(aclFormat format) {
    return info_of(format)->blocks != BLOCKS_NONE;
}

bool format_is_nz(aclFormat format) {
    return info_of(format)->blocks == BLOCKS_OF_MATRICES;
}

bool format_moves_channels(aclFormat format) {
    const FormatInfo *info = info_of(format);
    return info->blocks == BLOCKS_NONE && info->order != NULL && info->order[1] != 'C';
}

bool format_could_store(aclFormat format, const int64_t *dims, int rank) {
    const FormatInfo *info = info_of(format);
    bool has_shape = info->blocks == BLOCKS_OF_IMAGES ? rank == (int)strlen(info->order) + 1
                                                      : info->blocks != BLOCKS_NONE && rank >= 4 &&
                                                            dims[rank - 2] == FRACTAL_ROWS;
    if (!has_shape) {
        return false;
    }
    int64_t c0 = dims[rank - 1];
    return info->c0 != 0 ? c0 == info->c0 : c0 > 1 && c0 <= 64 && (c0 & (c0 - 1)) == 0;
}

static bool view_in_order(const Tensor *tensor, const char *own, const char *order, Tensor *view) {
    if (own == NULL || order == NULL || (int)strlen(own) != tensor->rank ||
        strlen(order) != strlen(own)) {
        return false;
    }
    int axes[MAX_RANK] = {0};
    for (int axis = 0; axis < tensor->rank; axis++) {
        axes[axis] = (int)(strchr(own, order[axis]) - own);
    }
    *view = view_permute(tensor, axes);
    return true;
}

bool view_in_format(const Tensor *tensor, aclFormat format, Tensor *view) {
    if (format_is_blocked(format) || format_is_blocked(tensor->format) ||
        !view_in_order(tensor, info_of(tensor->format)->order, info_of(format)->order, view)) {
        return false;
    }
    view->format = format;
    return true;
}

/* Pairs */

Status layout_make_paired(Tensor *view) {
    int paired = view->rank - 1;
    while (paired >= 0 && (view->strides[paired] != 1 || view->dims[paired] % 2 != 0)) {
        paired--;
    }
    bool is_whole = paired >= 0 && view->place.offset % 2 == 0;
    for (int axis = 0; axis < view->rank; axis++) {
        is_whole &= axis == paired || view->dims[axis] <= 1 || view->strides[axis] % 2 == 0;
    }
    if (!is_whole) {
        return INVALID_ARGUMENT(
            view->name,
            "is int4 with the shape %s, strides %s and offset %" PRId64
            ", which split bytes; give one axis an even size and the stride 1, and make "
            "the other strides and the offset even",
            SHAPE_TEXT(&view->shape), DIMS_TEXT(view->strides, view->rank), view->place.offset);
    }
    for (int axis = 0; axis < view->rank; axis++) {
        *(axis == paired ? &view->dims[axis] : &view->strides[axis]) /= 2;
    }
    view->place.offset /= 2;
    view->layout = (TensorLayout){.kind = LAYOUT_PAIRED, .paired_axis = (uint8_t)paired};
    return ACL_SUCCESS;
}

static bool pairs_along(const Tensor *tensor, int axis) {
    return tensor->layout.kind == LAYOUT_PAIRED && tensor->layout.paired_axis == axis;
}

Shape layout_value_shape(const Tensor *tensor) {
    Shape shape = tensor->shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] *= pairs_along(tensor, axis) ? 2 : 1;
    }
    return shape;
}

int64_t layout_value_stride(const Tensor *tensor, int axis) {
    bool counts_pairs = tensor->layout.kind == LAYOUT_PAIRED && !pairs_along(tensor, axis);
    return tensor->strides[axis] * (counts_pairs ? 2 : 1);
}

/* The axis along which values share bytes must stay contiguous in a copy, so it goes last. */
static Tensor swap_paired_axis(const Tensor *view, TensorLayout layout) {
    return layout.kind == LAYOUT_PAIRED ? view_transpose(view, layout.paired_axis, view->rank - 1)
                                        : *view;
}

Tensor layout_copy_source(const Tensor *original) {
    Tensor distinct = view_unexpand(original);
    return swap_paired_axis(&distinct, original->layout);
}

Tensor layout_view_of_copy(const Tensor *copy, const Tensor *original) {
    Tensor swapped = swap_paired_axis(copy, original->layout);
    Tensor view = view_expand(&swapped, &original->shape);
    view.name = original->name;
    view.format = original->format;
    if (original->layout.kind == LAYOUT_PAIRED) {
        view.layout = original->layout;
        view.strides[view.layout.paired_axis] = 1;
    }
    return view;
}

/* Blocks */

/* Where the axis that is cut into runs is, among the axes in the order of the storage. */
static int cut_axis(const FormatInfo *info, int rank) {
    return info->order != NULL ? (int)(strchr(info->order, 'C') - info->order) : rank - 2;
}

/* `strided` has the shape of `blocked`. `view` gets its axes in the order of the storage, with
 * those that a low rank leaves out put back where torch_npu puts them. */
static bool view_as_stored(const Tensor *blocked, const Tensor *strided, Tensor *view) {
    const FormatInfo *info = info_of(blocked->layout.format);
    *view = *strided;
    view->layout = (TensorLayout){0};
    if (info->blocks == BLOCKS_OF_MATRICES) {
        while (view->rank < 2) {
            *view = view_unsqueeze(view, view->rank);
        }
        if (!blocked->layout.is_transposed) {
            *view = view_transpose(view, view->rank - 2, view->rank - 1);
        }
        return view->rank < MAX_RANK;
    }
    if (format_moves_channels(blocked->format)) {
        return view_in_order(view, info_of(blocked->format)->order, info->order, view);
    }
    while (view->rank < 4) {
        *view = view_unsqueeze(view, view->rank == strided->rank ? 0 : view->rank);
    }
    return view_in_order(view, view->rank == 4 ? "NCHW" : "NCDHW", info->order, view);
}

/* The storage's dimensions before C0, given those of view_as_stored. */
static Shape padded_shape(TensorLayout layout, Shape shape) {
    const FormatInfo *info = info_of(layout.format);
    int64_t *cut = &shape.dims[cut_axis(info, shape.rank)], *last = &shape.dims[shape.rank - 1];
    *cut = ceil_div(*cut, layout.c0);
    *last = info->blocks == BLOCKS_OF_IMAGES ? *last : round_up(*last, FRACTAL_ROWS);
    return shape;
}

static int64_t product_of(const int64_t *dims, int count) {
    int64_t product = 1;
    for (int i = 0; i < count; i++) {
        product = saturating_mul(product, max_i64(dims[i], 0));
    }
    return product;
}

/* Clients merge the leading dimensions of a fractal format as they please. */
static bool storage_matches(TensorLayout layout, Shape padded, const int64_t *dims, int rank) {
    Blocks blocks = info_of(layout.format)->blocks;
    int exact = blocks == BLOCKS_OF_IMAGES ? padded.rank : blocks == BLOCKS_OF_MATRICES ? 2 : 1;
    int given = rank - (blocks == BLOCKS_OF_IMAGES ? 1 : 2);
    if (blocks != BLOCKS_OF_IMAGES) {
        padded.dims[padded.rank - 1] /= FRACTAL_ROWS;
    }
    return memcmp(&dims[given - exact], &padded.dims[padded.rank - exact],
                  (size_t)exact * sizeof *dims) == 0 &&
           product_of(dims, given - exact) == product_of(padded.dims, padded.rank - exact);
}

/* Only its strides tell a column from the transpose of a row. */
static bool is_transposed_matrix(const Tensor *tensor) {
    int row = tensor->rank - 2, column = row + 1;
    return row >= 0 && tensor->strides[row] == 1 && tensor->strides[column] == tensor->dims[row] &&
           tensor->dims[row] * tensor->dims[column] > 1;
}

bool layout_make_blocked(Tensor *tensor, aclFormat format, const int64_t *dims, int rank) {
    if (!format_could_store(format, dims, rank) || dtype_is_packed(tensor->dtype) ||
        tensor->place.offset != 0 ||
        saturating_mul(product_of(dims, rank), dtype_size(tensor->dtype)) > MAX_TENSOR_BYTES) {
        return false;
    }
    Tensor blocked = *tensor, stored;
    blocked.format = format_is_blocked(tensor->format) ? ACL_FORMAT_ND : tensor->format;
    blocked.layout =
        (TensorLayout){.kind = LAYOUT_BLOCKED,
                       .format = (uint8_t)format,
                       .c0 = (uint8_t)dims[rank - 1],
                       .is_transposed = format_is_nz(format) && is_transposed_matrix(tensor)};
    Tensor whole = blocked.layout.is_transposed
                       ? view_transpose(tensor, tensor->rank - 2, tensor->rank - 1)
                       : *tensor;
    if (!tensor_is_contiguous(&whole) || !view_as_stored(&blocked, &blocked, &stored) ||
        !storage_matches(blocked.layout, padded_shape(blocked.layout, stored.shape), dims, rank)) {
        return false;
    }
    if (!format_is_nz(format) && !format_moves_channels(blocked.format) && blocked.rank >= 4) {
        blocked.format = blocked.rank == 4 ? ACL_FORMAT_NCHW : ACL_FORMAT_NCDHW;
    }
    *tensor = blocked;
    return true;
}

void layout_nz_storage(const Shape *matrices, int64_t c0, int64_t *dims) {
    int row = matrices->rank - 2;
    memcpy(dims, matrices->dims, (size_t)row * sizeof *dims);
    dims[row] = ceil_div(matrices->dims[row + 1], c0);
    dims[row + 1] = ceil_div(matrices->dims[row], FRACTAL_ROWS);
    dims[row + 2] = FRACTAL_ROWS;
    dims[row + 3] = c0;
}

Status layout_refuse_storage(Status status, const Tensor *tensor, aclFormat format,
                             const int64_t *dims, int rank) {
    return FAIL_ARGUMENT(
        status, tensor->name,
        "is %s %s, stored in format %d (%s) with the shape %s; describe the whole tensor, "
        "in elements of whole bytes, and give its storage the shape %s, rounding up",
        dtype_name(tensor->dtype), SHAPE_TEXT(&tensor->shape), format, format_name(format),
        DIMS_TEXT(dims, rank), info_of(format)->storage);
}

Tensor layout_storage(const Tensor *blocked) {
    Tensor storage;
    view_as_stored(blocked, blocked, &storage);
    Shape padded = padded_shape(blocked->layout, storage.shape);
    tensor_set_shape(&storage, SHAPE(shape_count(&padded) * blocked->layout.c0));
    return storage;
}

void layout_pieces(const Tensor *blocked, const Tensor *strided,
                   LayoutPiece pieces[LAYOUT_PIECES]) {
    Tensor plain, blocks = layout_storage(blocked);
    view_as_stored(blocked, strided, &plain);
    int64_t c0 = blocked->layout.c0;
    int cut = cut_axis(info_of(blocked->layout.format), plain.rank), inner = plain.rank;
    Shape shape = padded_shape(blocked->layout, plain.shape);
    shape.dims[shape.rank++] = c0;
    tensor_set_shape(&blocks, &shape);

    int64_t runs = plain.dims[cut] / c0, rest = plain.dims[cut] % c0;
    plain = view_unsqueeze(&plain, inner);
    plain.strides[inner] = plain.strides[cut];
    plain.strides[cut] *= c0;
    plain.dims[inner] = c0;
    blocks.shape = plain.shape;
    for (int i = 0; i < LAYOUT_PIECES; i++) {
        int64_t first = i == 0 ? 0 : runs, count = i == 0 ? runs : rest > 0;
        pieces[i] = (LayoutPiece){view_slice(&blocks, cut, first, count, 1),
                                  view_slice(&plain, cut, first, count, 1)};
        pieces[i].blocked.dims[inner] = pieces[i].strided.dims[inner] = i == 0 ? c0 : rest;
    }
}
