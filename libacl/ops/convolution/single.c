/* The plans of single.toml. */
#include "engines/reduce/reduce.h"
#include "ops/convolution/convolution.h"
#include "plan/arguments.h"
#include "plans_convolution.h"
#include "tensor/layout.h"
#include "tensor/view.h"

#include <strings.h>

/* With the channels as axis 1. `name` is for a view whose axes have moved. */
static Status view_as_nchw(const SingleConvolutionArguments *args, const Tensor *tensor,
                           aclFormat format, const char *name, Tensor *view) {
    int rank = 2 + (int)args->axes;
    TRY(require_rank(tensor, rank, rank));
    *view = *tensor;
    if (format == (rank == 4 ? ACL_FORMAT_NHWC : ACL_FORMAT_NDHWC)) {
        *view = view_move_axis(tensor, rank - 1, 1);
    } else if (format == ACL_FORMAT_HWCN && rank == 4) {
        *view = view_permute(tensor, (const int[]){3, 2, 0, 1});
    } else if (format != ACL_FORMAT_NCHW && format != ACL_FORMAT_ND &&
               format != ACL_FORMAT_UNDEFINED && !(format == ACL_FORMAT_NCDHW && rank == 5)) {
        return INVALID_ARGUMENT(tensor->name, "has the format %d; use %s", format,
                                rank == 4 ? "ACL_FORMAT_NCHW or ACL_FORMAT_NHWC"
                                          : "ACL_FORMAT_NCDHW or ACL_FORMAT_NDHWC");
    }
    view->name = format_moves_channels(format) ? name : tensor->name;
    return ACL_SUCCESS;
}

/* NCHW is also what clients call any tensor of four axes, so it contradicts nothing. */
static Status require_order(const Tensor *images, aclFormat format) {
    if (format_moves_channels(images->format) && images->format != format) {
        return FAIL(ACL_ERROR_FORMAT_NOT_MATCH,
                    "%s has the format %s, but the images are taken as %s; make data_format, x and "
                    "y agree",
                    images->name, format_name(images->format), format_name(format));
    }
    return ACL_SUCCESS;
}

/* Leaves the entries for the spatial axes. */
static Status keep_spatial(IntArray *list, const char *name, int64_t axes, aclFormat format) {
    bool channels_last = format_moves_channels(format);
    if (list->count != 2 + axes || list->values[0] != 1 ||
        list->values[channels_last ? 1 + axes : 1] != 1) {
        return FAIL(ACL_ERROR_OP_ATTR_NOT_MATCH, "%s is %s; give [1, %s%sheight, width%s] for %s",
                    name, DIMS_TEXT(list->values, list->count), channels_last ? "" : "1, ",
                    axes == 3 ? "depth, " : "", channels_last ? ", 1" : "", format_name(format));
    }
    *list = (IntArray){list->values + (channels_last ? 1 : 2), axes};
    return ACL_SUCCESS;
}

/* ONNX's auto_pad. Sizes and steps that are not valid get no padding, and are refused later. */
static Status choose_padding(const char *auto_pad, const Tensor *images, const Tensor *weight,
                             int64_t pads[4], Convolution *convolution) {
    if (auto_pad == NULL || *auto_pad == '\0' || strcasecmp(auto_pad, "NOTSET") == 0) {
        return ACL_SUCCESS;
    }
    bool is_lower = strcasecmp(auto_pad, "SAME_LOWER") == 0;
    bool is_same = is_lower || strcasecmp(auto_pad, "SAME_UPPER") == 0;
    if (!is_same && strcasecmp(auto_pad, "VALID") != 0) {
        return INVALID_ARGUMENT(
            "auto_pad", "is \"%.40s\"; use NOTSET, VALID, SAME_UPPER or SAME_LOWER", auto_pad);
    }
    for (int64_t i = 0; i < 2; i++) {
        int64_t size = images->dims[2 + i], taps = weight->dims[2 + i], total = 0;
        int64_t step = convolution->stride.values[i], dilation = convolution->dilation.values[i];
        if (is_same && size > 0 && taps > 0 && step > 0 && dilation > 0) {
            total = max_i64(saturating_mul(taps - 1, dilation) - (size - 1) % step, 0);
        }
        pads[2 * i] = is_lower ? total - total / 2 : total / 2;
        pads[2 * i + 1] = total - pads[2 * i];
    }
    convolution->padding = (IntArray){pads, 4};
    return ACL_SUCCESS;
}

/* The format of the images. */
static Status read_data_format(const SingleConvolutionArguments *args, aclFormat *format) {
    aclFormat first = args->axes == 2 ? ACL_FORMAT_NCHW : ACL_FORMAT_NCDHW;
    aclFormat last = args->axes == 2 ? ACL_FORMAT_NHWC : ACL_FORMAT_NDHWC;
    if (args->data_format == NULL) {
        *format = args->x->format == last ? last : first;
        return ACL_SUCCESS;
    }
    *format = format_named(args->data_format);
    return *format == first || *format == last
               ? ACL_SUCCESS
               : FAIL(ACL_ERROR_OP_ATTR_NOT_MATCH, "data_format is \"%s\"; use %s or %s",
                      args->data_format, format_name(first), format_name(last));
}

/* The operands with their channels first. `x` is the input of that name, and `other` is the images
 * on the other side of the filter. */
typedef struct Layer {
    Convolution convolution;
    Tensor x, filter, other;
} Layer;

static Status read_layer(const SingleConvolutionArguments *args, const Tensor *filter,
                         const Tensor *other, Layer *layer) {
    Convolution *convolution = &layer->convolution;
    *convolution = (Convolution){.stride = args->strides,
                                 .padding = args->pads,
                                 .dilation = args->dilations,
                                 .groups = args->groups};
    aclFormat format = ACL_FORMAT_NCHW;
    TRY(require_supported(args->offset_x, 0, "offset_x"));
    TRY(read_data_format(args, &format));
    TRY(keep_spatial(&convolution->stride, "strides", args->axes, format));
    TRY(keep_spatial(&convolution->dilation, "dilations", args->axes, format));
    if (args->pads.count != 2 * args->axes) {
        return FAIL(ACL_ERROR_OP_ATTR_NOT_MATCH, "pads is %s; give [%stop, bottom, left, right]",
                    DIMS_TEXT(args->pads.values, args->pads.count),
                    args->axes == 3 ? "front, back, " : "");
    }
    TRY(require_order(args->x, format));
    TRY(require_order(other, format));
    TRY(view_as_nchw(args, args->x, format, "x, as NCHW,", &layer->x));
    TRY(view_as_nchw(args, filter, filter->format, "filter, as NCHW,", &layer->filter));
    return view_as_nchw(args, other, format,
                        other == args->y ? "y, as NCHW," : "out_backprop, as NCHW,", &layer->other);
}

/* `images` are what the convolution itself reads. */
static void group_by_channel(const SingleConvolutionArguments *args, const Tensor *images,
                             Layer *layer) {
    if (args->is_depthwise) {
        layer->convolution.groups = images->dims[1];
        if (layer->filter.dims[0] == 1) {
            layer->filter = view_transpose(&layer->filter, 0, 1);
        }
    }
}

static Status plan_layer(Plan *plan, const SingleConvolutionArguments *args) {
    /* Only Conv2D has both `group` and `auto_pad`. */
    int64_t group = args->auto_pad != NULL ? args->group : 1;
    if (group != 1 && args->groups != 1 && group != args->groups) {
        return INVALID_ARGUMENT("group", "is %" PRId64 " but groups is %" PRId64 "; set only one",
                                group, args->groups);
    }
    Layer layer;
    TRY(read_layer(args, args->filter, args->y, &layer));
    layer.convolution.groups = group != 1 ? group : args->groups;
    group_by_channel(args, &layer.x, &layer);
    int64_t pads[4];
    TRY(choose_padding(args->auto_pad, &layer.x, &layer.filter, pads, &layer.convolution));
    return plan_convolve(plan, layer.convolution, &layer.x, &layer.filter, args->bias,
                         &layer.other);
}

/* Conv2D of sequences, as images of one row. */
static Status plan_rows(Plan *plan, SingleConvolutionArguments args) {
    const int64_t *step = args.strides.values, *gap = args.dilations.values;
    TRY(require_rank(args.filter, 3, 3));
    TRY(require_rank(args.y, 3, 3));
    Tensor x = view_unsqueeze(args.x, 2), filter = view_unsqueeze(args.filter, 2);
    Tensor y = view_unsqueeze(args.y, 2);
    const int64_t strides[] = {step[0], step[1], 1, step[2]};
    const int64_t dilations[] = {gap[0], gap[1], 1, gap[2]};
    const int64_t pads[] = {0, 0, args.pads.values[0], args.pads.values[1]};
    args.x = &x, args.filter = &filter, args.y = &y;
    args.strides = (IntArray){strides, 4};
    args.dilations = (IntArray){dilations, 4};
    args.pads = (IntArray){pads, 4};
    return plan_layer(plan, &args);
}

Status plan_single_convolution(Plan *plan, const SingleConvolutionArguments *args) {
    bool has_one_axis = args->axes == 2 && args->x->rank == 3 && args->strides.count == 3 &&
                        args->dilations.count == 3 && args->pads.count == 2;
    return has_one_axis ? plan_rows(plan, *args) : plan_layer(plan, args);
}

Status plan_single_transposed_convolution(Plan *plan, const SingleConvolutionArguments *args) {
    Layer layer;
    Shape shape;
    TRY(read_shape(args->input_size, args->y->dtype, "input_size", &shape));
    TRY(require_shape(args->y, &shape));
    TRY(read_layer(args, args->filter, args->y, &layer));
    group_by_channel(args, &layer.other, &layer);
    return plan_convolve_back(plan, layer.convolution, &layer.x, &layer.filter, args->bias,
                              &layer.other);
}

Status plan_single_filter_gradient(Plan *plan, const SingleConvolutionArguments *args) {
    Layer layer;
    Shape shape;
    TRY(read_shape(args->filter_size, args->y->dtype, "filter_size", &shape));
    TRY(read_layer(args, args->y, args->out_backprop, &layer));
    Tensor swapped = view_transpose(args->y, 0, 1);
    if (!args->is_depthwise || !shape_equal(&swapped.shape, &shape)) {
        TRY(require_shape(args->y, &shape));
    }
    group_by_channel(args, &layer.x, &layer);
    return plan_convolve_gradients(plan, layer.convolution, &layer.other, &layer.x, &layer.filter,
                                   (Tensor *[]){NULL, &layer.filter, NULL});
}

Status plan_single_bias_add_grad(Plan *plan, const SingleBiasAddGradArguments *args) {
    const Tensor *x = args->x;
    aclFormat format = format_named(args->data_format);
    if (format != ACL_FORMAT_NCHW && format != ACL_FORMAT_NHWC) {
        return INVALID_ARGUMENT("data_format", "is \"%.40s\"; use NCHW or NHWC", args->data_format);
    }
    TRY(require_rank(x, 2, MAX_RANK));
    unsigned channels = AXIS(format == ACL_FORMAT_NCHW ? 1 : x->rank - 1);
    return plan_sum_axes(plan, x, all_axes(x) & ~channels, false, args->y);
}
