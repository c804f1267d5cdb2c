/* The one list of microkernels, and the choice among them. */
#pragma once

#include "base/status.h"
#include "engines/gemm/microkernel.h"

/* The one that PYACL_MICROKERNEL names if it takes these types, or else the first that suits them
 * and this CPU. Fails if there is none, or if the variable names none that this CPU runs. */
Status choose_microkernel(DType a, DType b, DType accumulator, const Microkernel **kernel);

/* Those that this CPU runs; null past the last. */
const Microkernel *usable_microkernel(size_t index);

/* One of those, in any letter case, or a failure that lists them and blames `argument`. */
Status find_microkernel(const char *name, const char *argument, const Microkernel **kernel);

/* How many rows to take at once: whole tiles and whole vectors, if MAX_STRIP_ROWS allows that. */
int64_t microkernel_strip_rows(const Microkernel *kernel);

/* Call these and not the descriptor's own, so that the calls are counted. */
void microkernel_multiply(const Microkernel *kernel, int64_t rows, Strip a, const Panels *b,
                          const GemmResult *result);
void microkernel_multiply_skinny(const Microkernel *kernel, const Matrix *b, int64_t row,
                                 int64_t column, const SkinnyProduct *product);
void microkernel_multiply_turned(const Microkernel *kernel, const Panels *a, const Matrix *b,
                                 Rectangle block, const GemmResult *result);

/* Calls are counted only while PYACL_MICROKERNEL is set. */
uint64_t microkernel_calls(const Microkernel *kernel);
