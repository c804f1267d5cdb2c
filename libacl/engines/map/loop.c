/* Operands that the function can use where they lie are passed directly. The others are staged, a
 * tile at a time, in buffers that stay in the first-level cache. One kernel a type therefore serves
 * every layout and mix of types, with no workspace. */
#include "engines/map/loop.h"

#include "engines/map/move.h"
#include "tensor/iterator.h"

#include <string.h>

enum { MAX_OPERANDS = 1 + MAP_MAX_INPUTS, BUFFER_BYTES = 4096 };

/* Shorter rows are packed together, since a call for each would cost more than the packing. */
enum { LONG_ROW = 64 };

/* Elements an item, when nothing is staged. */
enum { DENSE_BLOCK = 1024 };

enum { AMD_CACHE_BYTES = 32 << 20 };

typedef struct Buffer {
    _Alignas(64) char bytes[BUFFER_BYTES];
} Buffer;

typedef struct Conversion {
    int count;
    MapFunction *functions[2];
} Conversion;

static Conversion find_conversion(DType from, DType through, DType to) {
    const ConvertKernels *kernels = CONVERT_KERNELS();
    if (through == from || through == to) {
        return (Conversion){from != to, {kernels->convert[from][to]}};
    }
    return (Conversion){2, {kernels->convert[from][through], kernels->convert[through][to]}};
}

static void convert(const Conversion *conversion, int64_t count, void *to, const void *from) {
    Buffer between;
    if (conversion->count == 2) {
        conversion->functions[0](count, between.bytes, &from);
        from = between.bytes;
    }
    conversion->functions[conversion->count - 1](count, to, &from);
}

Status plan_scalar_constant(Plan *plan, Tensor *constant, const Scalar *scalar, DType rounded_to,
                            DType dtype) {
    bool is_integer = dtype_category(scalar->dtype) <= CATEGORY_INT;
    DType own = is_integer ? DT_I64 : scalar->dtype;
    double parts[2] = {scalar->value.real, scalar->value.imaginary};
    const void *value = is_integer ? (const void *)&scalar->value.integer : parts;
    double element[2];
    Conversion conversion = find_conversion(own, rounded_to, dtype);
    if (conversion.count > 0) {
        convert(&conversion, 1, element, value);
        value = element;
    }
    return plan_constant(plan, constant, dtype, SCALAR_SHAPE, value);
}

/* The first operand is the output. */
static Status plan_map_step(Plan *plan, StepFunction *run, const void *loop, size_t loop_size,
                            int64_t items, int64_t item_cost, const MapOperand *operands,
                            int count) {
    StepAccess accesses[MAX_OPERANDS];
    for (int i = 0; i < count; i++) {
        accesses[i] = i == 0 ? WRITES(operands[i].tensor) : READS(operands[i].tensor);
    }
    return plan_step(plan, run, loop, loop_size, items, item_cost, accesses, count);
}

/* Every operand is of the function's type, and is contiguous or one repeated element. This costs
 * far less to plan than tiles, which counts for a list of small tensors. */
typedef struct DenseLoop {
    MapFunction *function;
    int64_t elements;
    int count;
    int largest_repeated;             /* 0 if no input is repeated */
    int sizes[MAX_OPERANDS];          /* 0 for a repeated element */
    int repeated_sizes[MAX_OPERANDS]; /* 0 for any other */
    Place places[MAX_OPERANDS];
} DenseLoop;

static Status run_dense(const void *parameters, const Work *work) {
    const DenseLoop *loop = parameters;
    int64_t begin = work->begin * DENSE_BLOCK;
    int64_t end = min_i64(work->end * DENSE_BLOCK, loop->elements);
    const void *inputs[MAP_MAX_INPUTS];
    for (int i = 1; i < loop->count; i++) {
        inputs[i - 1] = (char *)work_data(work, loop->places[i]) + begin * loop->sizes[i];
    }
    loop->function(end - begin, (char *)work_data(work, loop->places[0]) + begin * loop->sizes[0],
                   inputs);
    return ACL_SUCCESS;
}

/* Each repeated input fills a buffer, and the function takes a buffer's length at a time. */
static Status run_dense_repeating(const void *parameters, const Work *work) {
    const DenseLoop *loop = parameters;
    int64_t begin = work->begin * DENSE_BLOCK;
    int64_t end = min_i64(work->end * DENSE_BLOCK, loop->elements);
    int64_t length = min_i64(end - begin, BUFFER_BYTES / loop->largest_repeated);
    Buffer buffers[MAX_OPERANDS];
    char *at[MAX_OPERANDS] = {0};
    for (int i = 0; i < loop->count; i++) {
        at[i] = (char *)work_data(work, loop->places[i]) + begin * loop->sizes[i];
        int size = loop->repeated_sizes[i];
        if (size > 0) {
            CopyTile *fill = COPY_KERNELS()->tile[__builtin_ctz((unsigned)size)];
            fill(1, length, buffers[i].bytes, 0, size, at[i], 0, 0);
            at[i] = buffers[i].bytes;
        }
    }
    for (; begin < end; begin += length) {
        length = min_i64(length, end - begin);
        loop->function(length, at[0], (const void *const *)&at[1]);
        for (int i = 0; i < loop->count; i++) {
            at[i] += length * loop->sizes[i];
        }
    }
    return ACL_SUCCESS;
}

static bool is_dense(const MapOperand *operand, int64_t elements) {
    const Tensor *tensor = operand->tensor;
    int64_t own = tensor_count(tensor);
    return tensor->dtype == operand->in_function && tensor->dtype == operand->rounded_to &&
           (own == 1 || (own == elements && tensor_is_contiguous(tensor)));
}

static Status plan_dense(Plan *plan, MapFunction *function, int cost, const MapOperand *operands,
                         int count, int runs) {
    int64_t elements = tensor_count(operands[0].tensor);
    DenseLoop loop; /* not zeroed, which would be a good part of a small launch's time */
    loop.function = function;
    loop.elements = elements;
    loop.count = count;
    loop.largest_repeated = 0;
    for (int i = 0; i < count; i++) {
        int size = dtype_size(operands[i].in_function);
        loop.sizes[i] = tensor_count(operands[i].tensor) == elements ? size : 0;
        loop.repeated_sizes[i] = i < runs ? size - loop.sizes[i] : 0;
        loop.largest_repeated = (int)max_i64(loop.largest_repeated, loop.repeated_sizes[i]);
        loop.places[i] = operands[i].tensor->place;
    }
    return plan_map_step(plan, loop.largest_repeated > 0 ? run_dense_repeating : run_dense, &loop,
                         sizeof loop, ceil_div(elements, DENSE_BLOCK),
                         min_i64(elements, DENSE_BLOCK) * cost, operands, count);
}

typedef struct Lane {
    Place place;
    int stored_size, staged_size;
    bool is_packed; /* a tile's elements are adjacent in the tensor */
    bool is_staged;
    Conversion conversion;
    CopyTile *copy;
} Lane;

typedef struct TiledLoop {
    MapFunction *function;
    bool by_rows; /* the function is called for each row of a tile, not once for the tile */
    bool streams;
    Lane lanes[MAX_OPERANDS];
    Tiling tiling;
} TiledLoop;

/* One operand's part of a tile. */
typedef struct Tile {
    char *data;
    int64_t rows, columns;
} Tile;

static void buffer_input(const TiledLoop *loop, int i, Tile tile, Buffer *staged) {
    const Lane *lane = &loop->lanes[i];
    Buffer gathered;
    const char *packed = tile.data;
    if (!lane->is_packed) {
        char *to = lane->conversion.count > 0 ? gathered.bytes : staged->bytes;
        lane->copy(tile.rows, tile.columns, to, tile.columns * lane->stored_size, lane->stored_size,
                   tile.data, loop->tiling.row_strides[i], loop->tiling.column_strides[i]);
        packed = to;
    }
    if (lane->conversion.count > 0) {
        convert(&lane->conversion, tile.rows * tile.columns, staged->bytes, packed);
    }
}

static void store_output(const TiledLoop *loop, Tile tile, const Buffer *staged, bool streams) {
    const Lane *lane = &loop->lanes[0];
    Buffer converted;
    const char *packed = staged->bytes;
    if (lane->conversion.count > 0) {
        char *to = lane->is_packed && !streams ? tile.data : converted.bytes;
        convert(&lane->conversion, tile.rows * tile.columns, to, packed);
        packed = to;
    }
    if (streams) {
        COPY_KERNELS()->stream(tile.data, packed, tile.rows * tile.columns * lane->stored_size);
    } else if (!lane->is_packed) {
        lane->copy(tile.rows, tile.columns, tile.data, loop->tiling.row_strides[0],
                   loop->tiling.column_strides[0], packed, tile.columns * lane->stored_size,
                   lane->stored_size);
    }
}

/* An output that is also an input is in the cache already. */
static bool should_stream(const TiledLoop *loop, const Work *work) {
    bool streams = loop->streams;
    for (int i = 1; streams && i < loop->tiling.grid.operands; i++) {
        streams = work_data(work, loop->lanes[i].place) != work_data(work, loop->lanes[0].place);
    }
    return streams;
}

static Status run_tiled(const void *parameters, const Work *work) {
    const TiledLoop *loop = parameters;
    const Tiling *tiling = &loop->tiling;
    int count = tiling->grid.operands;
    bool streams = should_stream(loop, work);
    Buffer buffers[MAX_OPERANDS];
    Tile tiles[MAX_OPERANDS] = {0};
    Cursor cursor;
    cursor_seek(&cursor, &tiling->grid, work->begin);
    for (int64_t item = work->begin; item < work->end; item++) {
        int64_t rows = tile_rows_at(tiling, &cursor), columns = tile_columns_at(tiling, &cursor);
        char *at[MAX_OPERANDS] = {0};
        int64_t row_strides[MAX_OPERANDS];
        for (int i = 0; i < count; i++) {
            const Lane *lane = &loop->lanes[i];
            Tile tile = {(char *)work_data(work, lane->place) + cursor.offsets[i], rows, columns};
            bool staged = lane->is_staged || (i == 0 && streams);
            /* A broadcast input's tile is often the one that is staged already. */
            if (staged && i > 0 && memcmp(&tile, &tiles[i], sizeof tile) != 0) {
                buffer_input(loop, i, tile, &buffers[i]);
            }
            tiles[i] = tile;
            at[i] = staged ? buffers[i].bytes : tile.data;
            row_strides[i] = staged ? columns * lane->staged_size : tiling->row_strides[i];
        }
        for (int64_t row = 0; row < (loop->by_rows ? rows : 1); row++) {
            loop->function(loop->by_rows ? columns : rows * columns, at[0],
                           (const void *const *)&at[1]);
            for (int i = 0; i < count; i++) {
                at[i] += row_strides[i];
            }
        }
        if (loop->lanes[0].is_staged || streams) {
            store_output(loop, tiles[0], &buffers[0], streams);
        }
        cursor_advance(&cursor, &tiling->grid, 1);
    }
    if (streams) {
        COPY_KERNELS()->stream_fence();
    }
    return ACL_SUCCESS;
}

static void plan_lane(TiledLoop *loop, int i, const MapOperand *operand) {
    const Tiling *tiling = &loop->tiling;
    DType stored = operand->tensor->dtype;
    Lane *lane = &loop->lanes[i];
    lane->place = operand->tensor->place;
    lane->stored_size = dtype_size(stored);
    lane->staged_size = dtype_size(operand->in_function);
    lane->copy = COPY_KERNELS()->tile[__builtin_ctz((unsigned)lane->stored_size)];
    lane->conversion = i == 0 ? find_conversion(operand->in_function, operand->rounded_to, stored)
                              : find_conversion(stored, operand->rounded_to, operand->in_function);
    bool dense_rows = tiling->column_strides[i] == lane->stored_size;
    bool rows_adjoin = tiling->tile_columns == tiling->columns &&
                       tiling->row_strides[i] == tiling->columns * lane->stored_size;
    lane->is_packed = dense_rows && (tiling->tile_rows == 1 || rows_adjoin);
    lane->is_staged = lane->conversion.count > 0 || !(loop->by_rows ? dense_rows : lane->is_packed);
}

/* AMD's last-level cache is much quicker than memory, so what fits there had better stay. */
static bool may_stream(const MapOperand *operands, int count) {
    if (!is_worth_streaming(operands[0].tensor)) {
        return false;
    }
    int64_t room = cpu_has_all(CPU_VENDOR_AMD) ? AMD_CACHE_BYTES : 0;
    for (int i = 0; i < count && room > 0; i++) {
        room -= tensor_count(operands[i].tensor) * dtype_size(operands[i].tensor->dtype);
    }
    return room <= 0;
}

static Status plan_tiled(Plan *plan, MapFunction *function, int cost, const MapOperand *operands,
                         int count, int runs) {
    const Tensor *tensors[MAX_OPERANDS] = {0};
    int64_t largest = 1;
    for (int i = 0; i < count; i++) {
        MapOperand operand = operands[i];
        tensors[i] = operand.tensor;
        largest = max_i64(largest, dtype_size(operand.tensor->dtype));
        largest = max_i64(largest, dtype_size(operand.rounded_to));
        largest = max_i64(largest, dtype_size(operand.in_function));
    }

    TiledLoop loop;
    const Tensor *out = operands[0].tensor;
    tiling_init(&loop.tiling, &out->shape, tensors, count, BUFFER_BYTES / largest);
    loop.function = function;
    loop.by_rows = loop.tiling.tile_columns >= LONG_ROW;
    for (int i = 0; i < count; i++) {
        plan_lane(&loop, i, &operands[i]);
        loop.lanes[i].is_staged &= i < runs;
    }
    loop.streams = loop.lanes[0].is_packed && may_stream(operands, count);
    return plan_map_step(plan, run_tiled, &loop, sizeof loop, loop.tiling.grid.count,
                         loop.tiling.tile_rows * loop.tiling.tile_columns * cost, operands, count);
}

/* The function takes the first `runs` operands as runs, and any other as one element. */
static Status plan_loop(Plan *plan, MapFunction *function, int cost, const MapOperand *given,
                        int count, int runs) {
    const Tensor *out = given[0].tensor;
    int64_t elements = tensor_count(out);
    if (elements == 0) {
        return ACL_SUCCESS;
    }
    MapOperand operands[MAX_OPERANDS];
    operands[0] = given[0];
    Tensor constants[MAX_OPERANDS];
    bool dense = !may_stream(given, count);
    for (int i = 0; i < count; i++) {
        MapOperand operand = given[i];
        if (operand.tensor->state == TENSOR_SCALAR) {
            TRY(plan_scalar_constant(plan, &constants[i], operand.tensor, operand.rounded_to,
                                     operand.in_function));
            operand = (MapOperand){&constants[i], operand.in_function, operand.in_function};
        }
        operands[i] = operand;
        dense = dense && is_dense(&operand, elements);
        cost += dtype_size(operand.in_function);
    }
    return (dense ? plan_dense : plan_tiled)(plan, function, cost, operands, count, runs);
}

Status plan_map_loop(Plan *plan, MapFunction *function, int cost, const MapOperand *operands,
                     int count) {
    return plan_loop(plan, function, cost, operands, count, count);
}

Status plan_map_loop_by_number(Plan *plan, MapFunction *function, int cost,
                               const MapOperand *operands, int count) {
    return plan_loop(plan, function, cost, operands, count, count - 1);
}
