/* What the origin and the storage of a single operator's descriptors come to. */
#pragma once

#include "exec/aclop/call.h"

/* Gives `tensor`, which has its name and type, the shape, strides, label and layout that `operand`
 * describes. With `as_storage`, it is one axis of all its elements. `mismatch` is the status for a
 * bad shape. */
Status single_read_layout(const Description *operand, bool as_storage, Status mismatch,
                          Tensor *tensor);

/* Some operands can only be understood together, so this gives the call new descriptions, in
 * `arena`, where that is so. A type that converts takes a blocked operand's shape from its other
 * operand. One that is pointwise takes storages of one format and shape as plain. */
Status single_reconcile_layouts(Arena *arena, SingleCall *call);
