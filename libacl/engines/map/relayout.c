#include "engines/map/relayout.h"

#include "engines/map/copy.h"
#include "tensor/layout.h"

static Status plan_padding(Plan *plan, const Tensor *blocked) {
    Tensor bytes = layout_storage(blocked);
    if (tensor_count(&bytes) == tensor_count(blocked)) {
        return ACL_SUCCESS;
    }
    bytes.dims[0] *= dtype_size(bytes.dtype);
    bytes.dtype = DT_U8;
    return plan_copy(plan, INTEGER(0), &bytes);
}

static Status plan_pieces(Plan *plan, const Tensor *blocked, const Tensor *strided, bool packs) {
    LayoutPiece pieces[LAYOUT_PIECES];
    layout_pieces(blocked, strided, pieces);
    for (LayoutPiece *piece = pieces; piece < pieces + LAYOUT_PIECES; piece++) {
        TRY(packs ? plan_copy(plan, &piece->strided, &piece->blocked)
                  : plan_copy(plan, &piece->blocked, &piece->strided));
    }
    return ACL_SUCCESS;
}

Status stage_unblocked(Plan *plan, const Tensor *blocked, Tensor *staged) {
    Tensor result;
    TRY(plan_temporary(plan, &result, blocked->dtype, &blocked->shape));
    if (blocked->layout.is_transposed) {
        /* In the order of the storage, so that runs are copied whole. */
        int row = result.rank - 2, column = row + 1;
        result.strides[row] = 1;
        result.strides[column] = result.dims[row];
    }
    result.name = blocked->name;
    result.format = blocked->format;
    TRY(plan_pieces(plan, blocked, &result, false));
    *staged = result;
    return ACL_SUCCESS;
}

Status plan_relayout(Plan *plan, const Tensor *from, Tensor *to) {
    bool unpacks = from->layout.kind == LAYOUT_BLOCKED;
    if (to->layout.kind != LAYOUT_BLOCKED) {
        return unpacks ? plan_pieces(plan, from, to, false) : plan_copy(plan, from, to);
    }
    Tensor strided = *from;
    TRY(unpacks ? stage_unblocked(plan, from, &strided) : ACL_SUCCESS);
    TRY(plan_padding(plan, to));
    return plan_pieces(plan, to, &strided, true);
}
