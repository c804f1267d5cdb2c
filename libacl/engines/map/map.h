/* Elementwise work on tensors of any strides and types. */
#pragma once

#include "engines/map/copy.h"
#include "engines/map/kernel.h"

/* out = kernel(inputs...), broadcast, in the type that PyTorch would compute in. Integers are
 * taken as float32 by a kernel that has no integer form. Inputs may be scalars. `out` may be the
 * same view as an input. */
#define MAP(plan, kernel, out, ...) MAP_AS(plan, kernel, DT_NONE, out, __VA_ARGS__)

/* The same, with the inputs taken as `dtype` whatever their own types. */
#define MAP_AS(plan, kernel, dtype, out, ...) \
    plan_map((plan), MAP_KERNEL(kernel), (dtype), (out), TENSORS(__VA_ARGS__))

/* Two arguments: an array of tensor pointers, and its length. */
#define TENSORS(...) \
    (const Tensor *const[]){__VA_ARGS__}, (int)COUNT_OF(((const Tensor *const[]){__VA_ARGS__}))

Status plan_map(Plan *plan, const MapKernel *kernel, DType dtype, Tensor *out,
                const Tensor *const *inputs, int count);

/* The shape that all of `inputs` broadcast to. */
Status broadcast_shape(Shape *shape, const Tensor *const *inputs, int count);
