#include "engines/gemm/blocks.h"

#include "engines/map/move.h"

void gemm_store_block(const Product *product, Rectangle block, const float *from,
                      int64_t from_row) {
    const Matrix *c = &product->c;
    DType accumulator = product->kernel->accumulator;
    int64_t size = dtype_size(c->dtype);
    CopyTile *copy = COPY_KERNELS()->tile[__builtin_ctzll((uint64_t)size)];
    char *to = matrix_at(c, block.row, block.column);
    if (c->dtype == accumulator) {
        copy(block.rows, block.columns, to, c->row_stride * size, c->column_stride * size,
             (const char *)from, from_row * size, size);
        return;
    }
    MapFunction *convert = CONVERT_KERNELS()->convert[accumulator][c->dtype];
    for (int64_t row = 0; row < block.rows; row++, to += c->row_stride * size) {
        float converted[MAX_BLOCK_COLUMNS];
        const void *sums = from + row * from_row;
        convert(block.columns, c->column_stride == 1 ? to : (char *)converted, &sums);
        if (c->column_stride != 1) {
            copy(1, block.columns, to, 0, c->column_stride * size, (char *)converted, 0, size);
        }
    }
}
