/* Packing patches by quads (quad_kernels.h). */
#pragma once

#include "ops/convolution/patch_matrix.h"

bool suits_quads(const Patches *patches);

/* As a PackFunction. False, with nothing done, if the panels are narrower than a vector. */
bool pack_by_quads(const Patches *patches, int64_t row, int64_t column, const Panels *to);
