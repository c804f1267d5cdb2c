/* Defines RESAMPLE_TABLE, the kernels of ops/resampling/kernels.h for the type RESAMPLE_REAL. */
#pragma once

#include "ops/resampling/define_grid.h"

typedef RESAMPLE_REAL Reals __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));
enum { REAL_LANES = sizeof(Reals) / sizeof(Real) };

/* Rows share each weight, and their sums do not wait for each other. */
static ALWAYS_INLINE void bands_along_rows(const BandPass *pass, int64_t first_row, int rows) {
    const int64_t in = pass->in, out = pass->out;
    const Band *bands = pass->bands;
    const Element *weights = pass->weights, *from = (const Element *)pass->from + first_row * in;
    Element *to = (Element *)pass->to + first_row * out;
    for (int64_t at = 0; at < out; at++) {
        Band band = bands[at];
        Real sums[BAND_ROWS] = {0};
        ROLLED for (int64_t tap = 0; tap < band.count; tap++) {
            Real weight = weights[band.weights + tap];
            UNROLLED for (int row = 0; row < rows; row++) {
                sums[row] += weight * from[row * in + band.first + tap];
            }
        }
        UNROLLED for (int row = 0; row < rows; row++) {
            to[row * out + at] = sums[row];
        }
    }
}

static void band_across_rows(const Element *from, const Element *weights, int64_t count,
                             int64_t inner, Element *to) {
    if (inner < REAL_LANES) {
        for (int64_t at = 0; at < inner; at++) {
            Real sum = 0;
            ROLLED for (int64_t tap = 0; tap < count; tap++) {
                sum += weights[tap] * from[tap * inner + at];
            }
            to[at] = sum;
        }
        return;
    }
    for (int64_t next = 0; next < inner; next += REAL_LANES) {
        int64_t at = min_i64(next, inner - REAL_LANES);
        Reals sum = {0};
        ROLLED for (int64_t tap = 0; tap < count; tap++) {
            sum += weights[tap] * *(const Reals *)(from + tap * inner + at);
        }
        *(Reals *)(to + at) = sum;
    }
}

static void apply_bands(const BandPass *pass, int64_t begin, int64_t end) {
    if (pass->inner == 1) {
        int64_t row = begin * BAND_ROWS, last = min_i64(end * BAND_ROWS, pass->outer);
        for (; row + BAND_ROWS <= last; row += BAND_ROWS) {
            bands_along_rows(pass, row, BAND_ROWS);
        }
        for (; row < last; row++) {
            bands_along_rows(pass, row, 1);
        }
        return;
    }
    int64_t plane = begin / pass->out, at = begin % pass->out, inner = pass->inner;
    for (int64_t item = begin; item < end; item++) {
        Band band = pass->bands[at];
        band_across_rows((const Element *)pass->from + (plane * pass->in + band.first) * inner,
                         (const Element *)pass->weights + band.weights, band.count, inner,
                         (Element *)pass->to + item * inner);
        if (++at == pass->out) {
            at = 0;
            plane++;
        }
    }
}

static void add_spaced(void *sums, int64_t step, const void *terms, int64_t count) {
    Element *to = sums;
    const Element *from = terms;
    int64_t at = 0;
    for (; step == 1 && at + REAL_LANES <= count; at += REAL_LANES) {
        *(Reals *)(to + at) += *(const Reals *)(from + at);
    }
    ROLLED for (; at < count; at++) {
        to[at * step] += from[at];
    }
}

const ResampleKernels PER_ISA(RESAMPLE_TABLE) = {
    apply_bands, add_spaced, {grid_sample, grid_input_gradient, grid_grid_gradient}};
