#include "engines/reduce/pass.h"

#include "engines/map/move.h"
#include "tensor/iterator.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    ROW_CHUNK = 16 << 10,
    COLUMN_CHUNK = 128,
    STAGED_COLUMN_CHUNK = 32,
    STAGE_BYTES = 16 << 10,
    RESULT_BYTES = 8 << 10,
};

enum { FROM, TO, PARAMETER, OPERANDS };

/* How elements of one type become another's, by way of a third. */
typedef struct Route {
    MapFunction *converts[2];
    int count, from_size, to_size;
} Route;

typedef struct PassLoop {
    ReduceFunction *fold;
    bool folds_rows, is_staged, has_parameter;
    DType accumulator;
    double divisor, root;
    Place places[OPERANDS];
    Route routes[OPERANDS];
    int64_t length, stride, chunk;        /* along the folded axis; strides count bytes */
    int64_t kept, width, steps[OPERANDS]; /* along the axis of a tile's results */
    Iterator grid;                        /* one position a tile; chunks, if several, come last */
} PassLoop;

typedef struct Buffers {
    _Alignas(64) char stages[2][STAGE_BYTES];
    _Alignas(64) char results[RESULT_BYTES];
    _Alignas(64) char parameters[RESULT_BYTES];
} Buffers;

static Route route_between(DType from, DType through, DType to) {
    Route route = {.from_size = dtype_size(from), .to_size = dtype_size(to)};
    if (from != through) {
        route.converts[route.count++] = CONVERT_KERNELS()->convert[from][through];
    }
    if (through != to) {
        route.converts[route.count++] = CONVERT_KERNELS()->convert[through][to];
    }
    return route;
}

static CopyTile *copier(int size) {
    return COPY_KERNELS()->tile[__builtin_ctz((unsigned)size)];
}

/* `from` is not stages[0]. */
static const char *convert(const Route *route, const void *from, int64_t count, Buffers *buffers) {
    for (int i = 0; i < route->count; i++) {
        route->converts[i](count, buffers->stages[i], &from);
        from = buffers->stages[i];
    }
    return from;
}

static void stage_tile(const Route *route, ReduceTile *tile, int64_t column_stride,
                       Buffers *buffers) {
    int64_t size = route->from_size, row_bytes = tile->columns * size;
    if (column_stride != size || (tile->rows > 1 && tile->row_stride != row_bytes)) {
        copier(route->from_size)(tile->rows, tile->columns, buffers->stages[1], row_bytes, size,
                                 tile->data, tile->row_stride, column_stride);
        tile->data = buffers->stages[1];
    }
    tile->data = convert(route, tile->data, tile->rows * tile->columns, buffers);
    tile->row_stride = tile->columns * route->to_size;
}

static void load_parameters(const PassLoop *loop, const char *from, int64_t count,
                            Buffers *buffers) {
    const Route *route = &loop->routes[PARAMETER];
    ReduceTile line = {.data = from, .rows = 1, .columns = count};
    stage_tile(route, &line, loop->steps[PARAMETER], buffers);
    memcpy(buffers->parameters, line.data, (size_t)line.row_stride);
}

#define FINISH(Real, square_root, power)                                         \
    for (int64_t i = 0; loop->divisor != 1 && i < count; i++) {                  \
        ((Real *)results)[i] /= (Real)loop->divisor;                             \
    }                                                                            \
    for (int64_t i = 0; loop->root != 1 && i < count; i++) {                     \
        Real x = ((Real *)results)[i];                                           \
        ((Real *)results)[i] =                                                   \
            loop->root == 2 ? square_root(x) : power(x, (Real)(1 / loop->root)); \
    }

static void finish(const PassLoop *loop, void *results, int64_t count) {
    if (loop->accumulator == DT_F32) {
        FINISH(float, sqrtf, powf)
    } else if (loop->accumulator == DT_F64 || loop->accumulator == DT_C128) {
        count *= loop->accumulator == DT_C128 ? 2 : 1;
        FINISH(double, sqrt, pow)
    }
}

static void store_results(const PassLoop *loop, char *to, int64_t count, Buffers *buffers) {
    const Route *route = &loop->routes[TO];
    finish(loop, buffers->results, count);
    const char *results = convert(route, buffers->results, count, buffers);
    copier(route->to_size)(1, count, to, 0, loop->steps[TO], results, 0, route->to_size);
}

static Status run_pass(const void *parameters, const Work *work) {
    const PassLoop *loop = parameters;
    Buffers buffers;
    Cursor cursor;
    cursor_seek(&cursor, &loop->grid, work->begin);
    for (int64_t item = work->begin; item < work->end; item++) {
        char *at[OPERANDS];
        for (int i = 0; i < OPERANDS; i++) {
            at[i] = (char *)work_data(work, loop->places[i]) + cursor.offsets[i];
        }
        int64_t first =
            loop->length > loop->chunk ? cursor.index[loop->grid.rank - 1] * loop->chunk : 0;
        int64_t length = min_i64(loop->length - first, loop->chunk);
        int64_t count = min_i64(loop->kept - cursor.index[0] * loop->width, loop->width);
        if (loop->has_parameter) {
            load_parameters(loop, at[PARAMETER], count, &buffers);
        }
        ReduceTile tile =
            loop->folds_rows
                ? (ReduceTile){at[FROM],          count, length,
                               loop->steps[FROM], first, buffers.parameters}
                : (ReduceTile){at[FROM], length, count, loop->stride, first, buffers.parameters};
        if (loop->is_staged && length > 0) {
            stage_tile(&loop->routes[FROM], &tile,
                       loop->folds_rows ? loop->stride : loop->steps[FROM], &buffers);
        }
        loop->fold(&tile, buffers.results);
        store_results(loop, at[TO], count, &buffers);
        cursor_advance(&cursor, &loop->grid, 1);
    }
    return ACL_SUCCESS;
}

/* The first of the kernel's forms that holds every value of `dtype`. */
static DType first_form(const ReduceKernel *kernel, DType dtype) {
    if (kernel->by_dtype[dtype].each_row != NULL) {
        return dtype;
    }
    static const DType forms[] = {DT_I32, DT_I64, DT_F32, DT_F64, DT_C128};
    for (size_t i = 0; i < COUNT_OF(forms) && dtype <= DT_C128; i++) {
        if (kernel->by_dtype[forms[i]].each_row != NULL && dtype != DT_U64 &&
            dtype_category(forms[i]) == max_i64(dtype_category(dtype), CATEGORY_INT) &&
            dtype_size(forms[i]) > dtype_size(dtype)) {
            return forms[i];
        }
    }
    return DT_NONE;
}

/* The smallest stride of the axes that stay, or 0 if all are broadcast or of one element. */
static int64_t densest_stride(const Tensor *tensor) {
    int64_t densest = 0;
    for (int axis = 0; axis < tensor->rank; axis++) {
        int64_t stride = tensor->strides[axis];
        if (tensor->dims[axis] > 1 && stride != 0 &&
            (densest == 0 || llabs(stride) < llabs(densest))) {
            densest = stride;
        }
    }
    return densest;
}

Status pass_prepare(Pass *pass) {
    Reduction *reduction = &pass->reduction;
    DType stored = pass->from.dtype;
    if (dtype_is_half(stored) && reduction->dtype == DT_F32) {
        reduction->dtype = stored;
    }
    pass->form = first_form(reduction->kernel, reduction->dtype);
    if (pass->form == DT_NONE) {
        return INVALID_ARGUMENT(
            pass->from.name, "is computed as %s, which this operator does not take; cast it first",
            dtype_name(reduction->dtype));
    }
    int64_t kept_stride = densest_stride(&pass->from);
    pass->folds_rows = kept_stride == 0 || (pass->length > 1 && pass->stride != 0 &&
                                            llabs(pass->stride) < llabs(kept_stride));
    bool is_direct = stored == reduction->dtype && stored == pass->form &&
                     (pass->folds_rows ? pass->stride : kept_stride) == 1;
    int64_t widest = max_i64(dtype_size(stored), dtype_size(pass->form));
    pass->capacity = is_direct ? INT64_MAX : STAGE_BYTES / widest;
    pass->chunk = pass->folds_rows ? min_i64(ROW_CHUNK, pass->capacity)
                  : is_direct      ? COLUMN_CHUNK
                                   : STAGED_COLUMN_CHUNK;
    pass->chunk = max_i64(min_i64(pass->chunk, pass->length), 1);
    pass->chunks = max_i64(ceil_div(pass->length, pass->chunk), 1);
    return ACL_SUCCESS;
}

/* How many results a tile has. */
static int64_t tile_width(const Pass *pass, const PassLoop *loop) {
    int64_t widest = max_i64(dtype_size(loop->accumulator), dtype_size(pass->form));
    for (int i = TO; i < OPERANDS; i++) {
        widest = max_i64(widest, max_i64(loop->routes[i].from_size, loop->routes[i].to_size));
    }
    int64_t capacity = pass->folds_rows ? ROW_CHUNK : pass->capacity;
    if (loop->is_staged) {
        capacity = STAGE_BYTES / max_i64(loop->routes[FROM].from_size, loop->routes[FROM].to_size);
    }
    return min_i64(min_i64(loop->kept, RESULT_BYTES / max_i64(widest, 8)), capacity / pass->chunk);
}

/* With `length` elements in place of each one. The axis that is folded has one, so it has room. */
static Tensor with_run(const Tensor *tensor, int64_t length, int64_t stride) {
    Tensor view = *tensor;
    for (int axis = 0; axis < view.rank; axis++) {
        if (view.dims[axis] == 1) {
            view.dims[axis] = length;
            view.strides[axis] = stride;
            break;
        }
    }
    return view;
}

Status plan_pass(Plan *plan, const Pass *pass, const Tensor *to, int64_t chunk_stride) {
    const Reduction *reduction = &pass->reduction;
    const ReduceForm *form = &reduction->kernel->by_dtype[pass->form];
    const Tensor *from = &pass->from;
    const Tensor *parameter = reduction->parameter != NULL ? reduction->parameter : to;
    int size = dtype_size(from->dtype);
    PassLoop loop = {
        .fold = pass->folds_rows ? form->each_row : form->each_column,
        .folds_rows = pass->folds_rows,
        .has_parameter = reduction->parameter != NULL,
        .accumulator = form->accumulator,
        .divisor = reduction->divisor,
        .root = reduction->root,
        .places = {from->place, to->place, parameter->place},
        .routes = {route_between(from->dtype, reduction->dtype, pass->form),
                   route_between(form->accumulator, reduction->result, to->dtype),
                   route_between(parameter->dtype, parameter->dtype,
                                 dtype_is_half(pass->form) ? DT_F32 : pass->form)},
        .length = pass->length,
        .stride = pass->stride * size,
        .chunk = pass->chunk,
    };
    Iterator *grid = &loop.grid;
    iterator_init(grid, &from->shape, (const Tensor *const[]){from, to, parameter}, OPERANDS,
                  ORDER_MEMORY);
    loop.kept = grid->dims[0];
    memcpy(loop.steps, grid->strides[0], sizeof loop.steps);
    loop.is_staged = pass->capacity != INT64_MAX || (!pass->folds_rows && loop.steps[FROM] != size);
    loop.width = tile_width(pass, &loop);

    grid->dims[0] = ceil_div(loop.kept, loop.width);
    for (int i = 0; i < OPERANDS; i++) {
        grid->strides[0][i] *= loop.width;
    }
    if (pass->chunks > 1) {
        int last = grid->rank++;
        grid->dims[last] = pass->chunks;
        grid->strides[last][FROM] = pass->chunk * loop.stride;
        grid->strides[last][TO] = chunk_stride * dtype_size(to->dtype);
        grid->strides[last][PARAMETER] = 0;
    }
    grid->count = grid->count / loop.kept * grid->dims[0] * pass->chunks;

    int64_t element_cost = size + (loop.is_staged ? 2 * dtype_size(pass->form) : 0);
    Tensor all_from = with_run(from, pass->length, pass->stride);
    Tensor all_to = with_run(to, pass->chunks, chunk_stride);
    return STEP(plan, run_pass, loop, grid->count,
                loop.width * (pass->chunk * element_cost + 16) + 256, READS(&all_from),
                READS(reduction->parameter), WRITES(&all_to));
}
