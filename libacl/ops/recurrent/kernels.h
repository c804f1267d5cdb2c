/* One time step of an LSTM or GRU cell, for one member of the batch, in float32. */
#pragma once

#include "cpu/dispatch.h"

#include <stdint.h>

/* A step's record is these vectors, one after another. In a gradient, CELL_Y holds that of y. */
enum { CELL_Y, CELL_H };
enum { GRU_UPDATE = 2, GRU_RESET, GRU_NEW, GRU_HIDDEN_NEW, GRU_FIELDS };
enum { LSTM_C = 2, LSTM_I, LSTM_J, LSTM_F, LSTM_O, LSTM_TANH_C, LSTM_MASK, LSTM_FIELDS };

typedef float __attribute__((aligned(1), may_alias)) CellValue;

typedef struct CellStep {
    int64_t size; /* of each vector */
    CellValue *previous, *current;

    /* A vector for each gate, in PyTorch's order: the two products, or their gradients. */
    CellValue *from_input, *from_hidden;
    CellValue *carried; /* the gradients of h and c */
} CellStep;

typedef struct CellKernels {
    /* Fills the current record. Where an LSTM's mask is 0, its state is kept and y is 0. */
    void (*forward)(const CellStep *step);

    /* Fills both products' gradients, and moves `carried` a step back. The caller then adds what
     * reaches h through the hidden product. */
    void (*backward)(const CellStep *step);
} CellKernels;

#define LSTM_KERNELS() KERNELS(CellKernels, lstm_kernels)
#define GRU_KERNELS() KERNELS(CellKernels, gru_kernels)
