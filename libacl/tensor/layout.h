/* How a tensor's elements lie in memory, and what the numbers of aclFormat say about that.
 *
 * Most formats are labels: they name the axes of a strided tensor. The others are blocked. One axis
 * is cut into runs of C0 elements, which lie innermost, and the last run is padded:
 *
 *     FRACTAL_NZ     [..., rows, columns]  as  [..., columns / C0, rows / 16, 16, C0]
 *     NC1HWC0        [N, C, H, W]          as  [N, C / C0, H, W, C0]
 *     NDC1HWC0       [N, C, D, H, W]       as  [N, D, C / C0, H, W, C0]
 *     FRACTAL_Z      [N, C, H, W]          as  [C / C0 * H * W, N / 16, 16, C0]
 *     FRACTAL_Z_3D   [N, C, D, H, W]       as  [D * C / C0 * H * W, N / 16, 16, C0]
 *
 * Quotients are rounded up. C0 is whatever the storage's last dimension is. */
#pragma once

#include "tensor/tensor.h"

/* Such as "NCHW"; null for a number that is not known. */
const char *format_name(aclFormat format);

/* In any letter case; ACL_FORMAT_UNDEFINED for a name that is not known. */
aclFormat format_named(const char *name);

Status format_require_known(aclFormat format, const char *argument);

bool format_is_blocked(aclFormat format);

/* FRACTAL_NZ, or one of its forms with a fixed C0. */
bool format_is_nz(aclFormat format);

/* A label such as NHWC, by which the channels are not axis 1. */
bool format_moves_channels(aclFormat format);

/* Whether these could be the dimensions of a storage in this blocked format. */
bool format_could_store(aclFormat format, const int64_t *dims, int rank);

/* The view of a strided tensor that has its axes in the order of the label `format`. False unless
 * that and the tensor's own label both name every axis, with the same letters. */
bool view_in_format(const Tensor *tensor, aclFormat format, Tensor *view);

/* Turns a view that counts int4 values into one of bytes, which is all that bounds, overlaps and
 * the checker need to know. */
Status layout_make_paired(Tensor *view);

/* A strided or paired tensor's shape and strides as the caller gave them, counting values. */
Shape layout_value_shape(const Tensor *tensor);
int64_t layout_value_stride(const Tensor *tensor, int axis);

/* To duplicate a strided or paired tensor, make a row-major copy of the first view. The second is
 * that copy, standing in for `original`. */
Tensor layout_copy_source(const Tensor *original);
Tensor layout_view_of_copy(const Tensor *copy, const Tensor *original);

/* Says that `tensor` is all that a storage of these dimensions holds in the blocked `format`.
 * False, with `tensor` untouched, if it cannot be: it must be row-major, or for FRACTAL_NZ a
 * transpose of that, and start where the storage does. */
bool layout_make_blocked(Tensor *tensor, aclFormat format, const int64_t *dims, int rank);

/* The storage of matrices in FRACTAL_NZ, which has two dimensions more than they do. */
void layout_nz_storage(const Shape *matrices, int64_t c0, int64_t *dims);

/* The refusal for when layout_make_blocked fails. */
Status layout_refuse_storage(Status status, const Tensor *tensor, aclFormat format,
                             const int64_t *dims, int rank);

/* The storage of a blocked tensor, with its padding, as one strided axis. */
Tensor layout_storage(const Tensor *blocked);

/* The same elements of a blocked tensor and of a strided one, as two strided views. */
typedef struct LayoutPiece {
    Tensor blocked, strided;
} LayoutPiece;

enum { LAYOUT_PIECES = 2 };

/* Covers two tensors of one shape: first the whole runs of C0, then the rest. Either may be empty.
 */
void layout_pieces(const Tensor *blocked, const Tensor *strided, LayoutPiece pieces[LAYOUT_PIECES]);
