#include "exec/aclop/layout.h"

#include "exec/aclop/attributes.h"
#include "tensor/layout.h"

#include <string.h>

static bool same_dims(const Dimensions *a, const Dimensions *b) {
    return a->rank == b->rank && memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims) == 0;
}

static bool says_nothing(aclFormat format) {
    return format == ACL_FORMAT_ND || format == ACL_FORMAT_UNDEFINED;
}

static Status read_dims(const Dimensions *given, bool as_one_axis, Status mismatch,
                        Tensor *tensor) {
    if (given->count < 0) {
        return FAIL(mismatch, "%s has the shape %s; give every dimension", tensor->name,
                    DIMS_TEXT(given->dims, given->rank));
    }
    Shape shape = {1, {given->count}};
    if (!as_one_axis) {
        if (given->rank > MAX_RANK) {
            return FAIL(mismatch, "%s has %d dimensions; reshape it to at most %d", tensor->name,
                        given->rank, MAX_RANK);
        }
        shape.rank = given->rank;
        memcpy(shape.dims, given->dims, sizeof shape.dims);
    }
    tensor_set_shape(tensor, &shape);
    tensor->format = given->format;
    return ACL_SUCCESS;
}

static Status read_blocked(const Description *operand, Status mismatch, Tensor *tensor) {
    const Dimensions *storage = &operand->storage;
    TRY(read_dims(&operand->origin, false, mismatch, tensor));
    return tensor_count(tensor) == 0 ||
                   layout_make_blocked(tensor, storage->format, storage->dims, storage->rank)
               ? ACL_SUCCESS
               : layout_refuse_storage(ACL_ERROR_FORMAT_NOT_MATCH, tensor, storage->format,
                                       storage->dims, storage->rank);
}

/* A storage that has the origin's axes in another order, as NDHWC has those of NCDHW. */
static bool read_permuted(const Description *operand, Tensor *tensor) {
    const Dimensions *origin = &operand->origin, *storage = &operand->storage;
    if (origin->rank != storage->rank || storage->rank > MAX_RANK || storage->count < 0) {
        return false;
    }
    Tensor stored = *tensor;
    if (read_dims(storage, false, ACL_ERROR_FORMAT_NOT_MATCH, &stored) != ACL_SUCCESS ||
        !view_in_format(&stored, origin->format, &stored) ||
        memcmp(stored.dims, origin->dims, (size_t)origin->rank * sizeof *origin->dims) != 0) {
        return false;
    }
    *tensor = stored;
    return true;
}

Status single_read_layout(const Description *operand, bool as_storage, Status mismatch,
                          Tensor *tensor) {
    const Dimensions *origin = &operand->origin, *storage = &operand->storage;
    if (format_require_known(storage->format, tensor->name) != ACL_SUCCESS ||
        format_require_known(origin->format, tensor->name) != ACL_SUCCESS) {
        return ACL_ERROR_FORMAT_NOT_MATCH;
    }
    bool is_blocked = format_is_blocked(storage->format);
    if (is_blocked && !as_storage) {
        return read_blocked(operand, mismatch, tensor);
    }
    bool is_reordered =
        origin->format != storage->format &&
        (format_moves_channels(origin->format) || format_moves_channels(storage->format) ||
         format_is_blocked(origin->format));
    if (is_reordered && !as_storage && read_permuted(operand, tensor)) {
        return ACL_SUCCESS;
    }
    if (is_blocked || (is_reordered && !same_dims(origin, storage))) {
        return FAIL(ACL_ERROR_FORMAT_NOT_MATCH,
                    "%s is %s %s, but is stored in format %d (%s) with the shape %s, which this "
                    "operator cannot read as that; store it in its origin format",
                    tensor->name, format_name(origin->format),
                    DIMS_TEXT(origin->dims, origin->rank), storage->format,
                    format_name(storage->format), DIMS_TEXT(storage->dims, storage->rank));
    }
    TRY(read_dims(origin->count == storage->count ? origin : storage, as_storage, mismatch,
                  tensor));
    tensor->format = says_nothing(storage->format) ? origin->format : storage->format;
    return ACL_SUCCESS;
}

/* Described by its blocks alone, so that where its padding begins is not known. */
static bool lacks_origin(const Description *operand) {
    return format_is_blocked(operand->storage.format) &&
           same_dims(&operand->origin, &operand->storage);
}

/* Clients that name formats in attributes may leave any label in the descriptors. */
static Status apply_named_format(Arena *arena, const SingleCall *call, const char *attribute,
                                 Description *operand) {
    const Parameter *parameter = call->type->op.parameters;
    const Parameter *end = parameter + call->type->op.parameter_count;
    while (parameter < end && strcmp(parameter->name, attribute) != 0) {
        parameter++;
    }
    if (parameter == end) {
        return ACL_SUCCESS;
    }
    Argument name;
    TRY(attribute_read(arena, call->attributes, parameter, &name));
    aclFormat format = format_named(name.string), stored = operand->storage.format;
    bool has_origin = !same_dims(&operand->origin, &operand->storage);
    if (format == ACL_FORMAT_UNDEFINED || (format != stored && format_is_blocked(stored))) {
        return FAIL(ACL_ERROR_OP_ATTR_NOT_MATCH,
                    "%s is \"%.40s\", and its operand is stored in format %d; name that format, "
                    "as in NCHW or FRACTAL_NZ",
                    attribute, name.string, stored);
    }
    operand->storage.format = format;
    if (!has_origin || !format_is_blocked(format)) {
        operand->origin = operand->storage;
    }
    return ACL_SUCCESS;
}

static Dimensions labelled_origin(const Description *operand) {
    Dimensions origin = operand->origin;
    if (says_nothing(origin.format) && format_moves_channels(operand->storage.format)) {
        origin.format = operand->storage.format;
    }
    return origin;
}

static bool is_rearranged(const Description *operand) {
    aclFormat stored = operand->storage.format;
    return format_is_blocked(stored) ||
           (format_moves_channels(stored) && stored != operand->origin.format &&
            !says_nothing(operand->origin.format));
}

/* torch_npu gives an output the origin shape of whichever view it holds, so the input's comes
 * first. */
static Status reconcile_conversion(Arena *arena, const SingleCall *call) {
    Description *from = call->inputs.descriptions, *to = call->outputs.descriptions;
    TRY(apply_named_format(arena, call, "src_format", from));
    TRY(apply_named_format(arena, call, "dst_format", to));
    if (lacks_origin(from) && !lacks_origin(to)) {
        from->origin = labelled_origin(to);
    } else if (is_rearranged(to) && !lacks_origin(from)) {
        to->origin = labelled_origin(from);
    }
    return ACL_SUCCESS;
}

static bool are_all_stored_as(const Operands *operands, const Dimensions *storage) {
    bool alike = true;
    for (int i = 0; i < operands->count; i++) {
        const Description *operand = &operands->descriptions[i];
        alike &= lacks_origin(operand) && operand->storage.format == storage->format &&
                 same_dims(&operand->storage, storage);
    }
    return alike;
}

static Status own_descriptions(Arena *arena, Operands *operands, bool makes_plain) {
    const Description *given = operands->descriptions;
    ARENA_NEW(arena, operands->descriptions, operands->count);
    for (int i = 0; i < operands->count; i++) {
        Description *operand = &operands->descriptions[i];
        *operand = given[i];
        if (makes_plain) {
            operand->origin.format = operand->storage.format = ACL_FORMAT_ND;
        }
    }
    return ACL_SUCCESS;
}

Status single_reconcile_layouts(Arena *arena, SingleCall *call) {
    bool is_plain = false;
    if (call->type->is_pointwise) {
        const Dimensions *storage = &call->outputs.descriptions[0].storage;
        is_plain = format_could_store(storage->format, storage->dims, storage->rank) &&
                   are_all_stored_as(&call->inputs, storage) &&
                   are_all_stored_as(&call->outputs, storage);
    }
    if (is_plain || call->type->converts) {
        TRY(own_descriptions(arena, &call->inputs, is_plain));
        TRY(own_descriptions(arena, &call->outputs, is_plain));
    }
    return call->type->converts ? reconcile_conversion(arena, call) : ACL_SUCCESS;
}
