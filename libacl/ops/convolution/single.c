/* The plans of single.toml. */
#include "ops/convolution/convolution.h"
#include "plan/arguments.h"
#include "plans_convolution.h"
#include "tensor/layout.h"
#include "tensor/view.h"

#include <strings.h>

static Status view_as_nchw(const Tensor *tensor, aclFormat format, const char *name, Tensor *view) {
    TRY(require_rank(tensor, 4, 4));
    *view = *tensor;
    if (format == ACL_FORMAT_NHWC) {
        *view = view_move_axis(tensor, 3, 1);
    } else if (format == ACL_FORMAT_HWCN) {
        *view = view_permute(tensor, (const int[]){3, 2, 0, 1});
    } else if (format != ACL_FORMAT_NCHW && format != ACL_FORMAT_ND &&
               format != ACL_FORMAT_UNDEFINED) {
        return INVALID_ARGUMENT(
            tensor->name, "has the format %d; use ACL_FORMAT_NCHW or ACL_FORMAT_NHWC", format);
    }
    view->name = format == ACL_FORMAT_NHWC || format == ACL_FORMAT_HWCN ? name : tensor->name;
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

/* Leaves the entries for height and width. */
static Status keep_spatial(IntArray *list, const char *name, bool channels_last) {
    if (list->count != 4 || list->values[0] != 1 || list->values[channels_last ? 3 : 1] != 1) {
        return FAIL(ACL_ERROR_OP_ATTR_NOT_MATCH, "%s is %s; give %s", name,
                    DIMS_TEXT(list->values, list->count),
                    channels_last ? "[1, height, width, 1] for NHWC"
                                  : "[1, 1, height, width] for NCHW");
    }
    *list = (IntArray){list->values + (channels_last ? 1 : 2), 2};
    return ACL_SUCCESS;
}

/* ONNX's auto_pad. Sizes and steps that are not valid get no padding, and are refused later. */
static Status choose_padding(const char *auto_pad, const Tensor *images, const Tensor *weight,
                             int64_t pads[4], Convolution *convolution) {
    if (*auto_pad == '\0' || strcasecmp(auto_pad, "NOTSET") == 0) {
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

Status plan_single_conv2d(Plan *plan, const SingleConv2dArguments *args) {
    Convolution convolution = {.stride = args->strides,
                               .padding = args->pads,
                               .dilation = args->dilations,
                               .groups = args->groups};
    int64_t group = args->group;
    const char *data_format = args->data_format;
    TRY(require_supported(args->offset_x, 0, "offset_x"));
    if (group != 1 && convolution.groups != 1 && group != convolution.groups) {
        return INVALID_ARGUMENT("group", "is %" PRId64 " but groups is %" PRId64 "; set only one",
                                group, convolution.groups);
    }
    convolution.groups = group != 1 ? group : convolution.groups;
    bool channels_last = args->x->format == ACL_FORMAT_NHWC;
    if (data_format != NULL) {
        channels_last = strcasecmp(data_format, "NHWC") == 0;
        if (!channels_last && strcasecmp(data_format, "NCHW") != 0) {
            return FAIL(ACL_ERROR_OP_ATTR_NOT_MATCH, "data_format is \"%s\"; use NCHW or NHWC",
                        data_format);
        }
    }
    TRY(keep_spatial(&convolution.stride, "strides", channels_last));
    TRY(keep_spatial(&convolution.dilation, "dilations", channels_last));
    if (convolution.padding.count != 4) {
        return FAIL(ACL_ERROR_OP_ATTR_NOT_MATCH, "pads is %s; give [top, bottom, left, right]",
                    DIMS_TEXT(convolution.padding.values, convolution.padding.count));
    }
    aclFormat format = channels_last ? ACL_FORMAT_NHWC : ACL_FORMAT_NCHW;
    TRY(require_order(args->x, format));
    TRY(require_order(args->y, format));
    Tensor images, weight, result;
    TRY(view_as_nchw(args->x, format, "x, as NCHW,", &images));
    TRY(view_as_nchw(args->filter, args->filter->format, "filter, as NCHW,", &weight));
    TRY(view_as_nchw(args->y, format, "y, as NCHW,", &result));
    int64_t pads[4];
    TRY(choose_padding(args->auto_pad, &images, &weight, pads, &convolution));
    return plan_convolve(plan, convolution, &images, &weight, args->bias, &result);
}
