/* A first step reads the list and cuts each product into pieces, so that all the threads have about
 * the same to do. The second computes the pieces. */
#include "engines/gemm/grouped.h"

#include "engines/gemm/gemm.h"
#include "engines/gemm/integer_gemm.h"
#include "engines/gemm/product.h"
#include "engines/map/stage.h"
#include "plan/arguments.h"
#include "plan/follow.h"
#include "plan/unaligned.h"
#include "settings/settings.h"
#include "tensor/view.h"

#include <string.h>

enum { NO_PRODUCT = -1, PIECES_PER_THREAD = 2, ACCESSES_PER_STACK = 9 };

/* One for each entry of the list, one for the rows left over, and one that ends the pieces. */
typedef struct __attribute__((packed, may_alias)) Entry {
    int64_t product;
    int64_t begin, size; /* along the axis that is split */
    int64_t first_piece, piece_rows, piece_columns;
} Entry;

typedef struct GroupedLoop {
    const ProductStack *stacks;
    int64_t stack_count, products, entries, items, wanted_pieces;
    const Microkernel *kernel;
    Split split;
    ListForm form;
    const char *list_name; /* null without a list */
    Place list, table;
} GroupedLoop;

static const ProductStack *stack_of(const GroupedLoop *loop, int64_t product) {
    return &loop->stacks[loop->stack_count > 1 && product != NO_PRODUCT ? product : 0];
}

static int64_t rows_of(const GroupedLoop *loop, const Entry *entry) {
    return loop->split == SPLIT_DEPTH ? stack_of(loop, entry->product)->out.dims[1] : entry->size;
}

static int64_t depth_of(const GroupedLoop *loop, const Entry *entry) {
    return entry->product == NO_PRODUCT ? 0
           : loop->split == SPLIT_DEPTH ? entry->size
                                        : stack_of(loop, entry->product)->b.depth;
}

static int64_t split_length(const GroupedLoop *loop) {
    return loop->stacks->a.dims[loop->split == SPLIT_DEPTH ? 2 : 1];
}

static Status read_entry(const GroupedLoop *loop, const LooseI64 *list, int64_t i, int64_t begin,
                         Entry *entry) {
    const char *name = loop->list_name;
    int64_t own_rows = stack_of(loop, loop->split == SPLIT_NONE ? i : 0)->out.dims[1];
    *entry = (Entry){.product = i, .size = own_rows};
    if (name == NULL) {
        return ACL_SUCCESS;
    }
    int64_t given = loop->form == LIST_OF_PAIRS ? list[2 * i + 1] : list[i];
    int64_t least = loop->form == LIST_OF_ENDS ? begin : 0;
    if (loop->split == SPLIT_NONE) {
        if (loop->form == LIST_OF_PAIRS && own_rows > 0 && list[2 * i] != i) {
            return KERNEL_FAULT("%s names the weight %" PRId64 " in row %" PRId64
                                "; list them in order, as each has a tensor of its own",
                                name, (int64_t)list[2 * i], i);
        }
        return given == least + own_rows
                   ? ACL_SUCCESS
                   : KERNEL_FAULT("%s has %" PRId64 " for group %" PRId64
                                  ", whose tensor has %" PRId64 " rows; use %" PRId64,
                                  name, given, i, own_rows, least + own_rows);
    }
    int64_t most = least + split_length(loop) - begin;
    if (given < least || given > most) {
        return KERNEL_FAULT("%s has the %s %" PRId64 " for group %" PRId64 "; use %" PRId64
                            " to %" PRId64
                            ", as the groups follow each other along an axis of %" PRId64,
                            name, loop->form == LIST_OF_ENDS ? "end" : "size", given, i, least,
                            most, split_length(loop));
    }
    *entry = (Entry){.product = i, .begin = begin, .size = given - least};
    if (loop->form == LIST_OF_PAIRS) {
        int64_t product = entry->size > 0 ? list[2 * i] : NO_PRODUCT;
        if (entry->size > 0 && (product < 0 || product >= loop->products)) {
            return KERNEL_FAULT("%s names the weight %" PRId64 " in row %" PRId64
                                "; use 0 to %" PRId64,
                                name, product, i, loop->products - 1);
        }
        entry->product = product;
    }
    return ACL_SUCCESS;
}

static int64_t cost_of(const GroupedLoop *loop, const Entry *entry) {
    int64_t rows = rows_of(loop, entry);
    return rows == 0 ? 0
                     : product_cost(rows, stack_of(loop, entry->product)->b.columns,
                                    depth_of(loop, entry));
}

/* Into at most `wanted` pieces, and gives how many. Columns go first, as each cut of the rows reads
 * b once more. */
static int64_t cut(const GroupedLoop *loop, Entry *entry, int64_t wanted) {
    enum { FEW_ROWS = 96, NARROWEST = 64, NARROWEST_IF_TALL = 256 };
    int64_t rows = rows_of(loop, entry), columns = stack_of(loop, entry->product)->b.columns;
    int64_t across =
        min_i64(wanted, ceil_div(columns, rows <= FEW_ROWS ? NARROWEST : NARROWEST_IF_TALL));
    int64_t down = min_i64(wanted / across, ceil_div(rows, MAX_STRIP_ROWS));
    entry->piece_rows = round_up(ceil_div(rows, down), loop->kernel->tile_rows);
    entry->piece_columns = round_up(ceil_div(columns, across), NARROWEST);
    return ceil_div(rows, entry->piece_rows) * ceil_div(columns, entry->piece_columns);
}

static Status run_schedule(const void *parameters, const Work *work) {
    const GroupedLoop *loop = parameters;
    const LooseI64 *list = loop->list_name != NULL ? work_data(work, loop->list) : NULL;
    Entry *table = work_data(work, loop->table);
    int64_t begin = 0, total = 0;
    for (int64_t i = 0; i < loop->entries; i++) {
        TRY(read_entry(loop, list, i, begin, &table[i]));
        begin += table[i].size;
        total = saturating_add(total, cost_of(loop, &table[i]));
    }
    int64_t count = loop->entries;
    table[count] = (Entry){.product = NO_PRODUCT, .begin = begin};
    if (loop->split == SPLIT_ROWS) {
        table[count].size = split_length(loop) - begin;
        total = saturating_add(total, cost_of(loop, &table[count]));
    }
    int64_t share = max_i64(ceil_div(total, loop->wanted_pieces), 1), pieces = 0;
    for (int64_t i = 0; i <= count; i++) {
        int64_t cost = i < count || loop->split == SPLIT_ROWS ? cost_of(loop, &table[i]) : 0;
        table[i].first_piece = pieces;
        pieces += cost > 0 ? cut(loop, &table[i], ceil_div(cost, share)) : 0;
    }
    table[count + 1] = (Entry){.first_piece = pieces};
    return ACL_SUCCESS;
}

/* Where one product of a stack begins. */
typedef struct Origin {
    const Work *work;
    int64_t index, row, depth;
} Origin;

static Matrix matrix_in(const Tensor *tensor, const Origin *origin, int64_t row, int64_t column) {
    if (tensor->rank == 0) {
        return (Matrix){0};
    }
    const int64_t *strides = tensor->strides;
    int64_t first = origin->index * strides[0] + row * strides[1] + column * strides[2];
    Place place = {tensor->place.slot, tensor->place.offset + first * dtype_size(tensor->dtype)};
    return (Matrix){work_data(origin->work, place), tensor->dtype, strides[1],
                    tensor->dims[2] == 1 ? 1 : strides[2], NULL};
}

static void *weights_in(const WeightStack *b, const Origin *origin) {
    Place place = b->storage.place;
    place.offset += origin->index * b->matrix_bytes +
                    origin->depth * b->layout.row_stride * dtype_size(b->layout.dtype);
    return work_data(origin->work, place);
}

static int64_t group_rows_of(const ProductStack *stack) {
    return stack->group_rows > 0 ? stack->group_rows : round_up(stack->b.depth + 1, QUANTIZED_RUN);
}

static void multiply_integers(const GroupedLoop *loop, const ProductStack *stack,
                              const Origin *origin, Rectangle part) {
    IntegerProduct product = {
        .kernel = loop->kernel,
        .depth = stack->b.depth,
        .group_rows = group_rows_of(stack),
        .a = matrix_in(&stack->a, origin, origin->row, 0),
        .a_zero = stack->a_zero,
        .b = stack->b.layout,
        .integer_bias = matrix_in(&stack->integer_bias, origin, 0, 0),
        .scales = matrix_in(&stack->scales, origin, 0, 0),
        .offsets = matrix_in(&stack->offsets, origin, 0, 0),
        .early_bias = matrix_in(&stack->early_bias, origin, 0, 0),
        .row_scales = matrix_in(&stack->row_scales, origin, origin->row, 0),
        .addend = matrix_in(&stack->addend, origin, origin->row, 0),
        .activation = stack->activation != NULL ? stack->activation->by_dtype[DT_F32] : NULL,
        .c = matrix_in(&stack->out, origin, origin->row, 0)};
    product.b.values = weights_in(&stack->b, origin);
    integer_gemm_rectangle(&product, part, origin->work->scratch);
}

static GroupValues group_values_in(const Tensor *tensor, const Origin *origin) {
    Matrix values = matrix_in(tensor, origin, 0, 0);
    return (GroupValues){values.data, values.dtype, values.row_stride, values.column_stride};
}

static void multiply_floats(const GroupedLoop *loop, const ProductStack *stack, const Entry *entry,
                            const Origin *origin, Rectangle part) {
    const Integers *layout = &stack->b.layout;
    Product product = {.kernel = loop->kernel,
                       .rows = rows_of(loop, entry),
                       .columns = stack->b.columns,
                       .depth = depth_of(loop, entry),
                       .a = matrix_in(&stack->a, origin, origin->row, origin->depth),
                       .b = {weights_in(&stack->b, origin), layout->dtype, layout->row_stride,
                             layout->column_stride, NULL},
                       .addend = matrix_in(&stack->addend, origin, origin->row, 0),
                       .c = matrix_in(&stack->out, origin, origin->row, 0),
                       .alpha = 1,
                       .beta = 1};
    Quantized quantized = {product.b.data,
                           layout->dtype,
                           layout->row_stride,
                           layout->column_stride,
                           group_rows_of(stack),
                           group_values_in(&stack->scales, origin),
                           group_values_in(&stack->offsets, origin),
                           stack->offsets.rank > 0,
                           stack->rounds_weights};
    if (dtype_category(layout->dtype) != CATEGORY_FLOAT) {
        product.b.data = &quantized;
    }
    Integers blocks = *layout;
    if (weights_are_blocked(&stack->b)) {
        blocks.values = product.b.data;
        product.b = (Matrix){.data = &blocks, .dtype = DT_F32, .pack = pack_floating_blocks};
    }
    gemm_rectangle(&product, part, origin->work->scratch);
}

static void compute_piece(const GroupedLoop *loop, const Entry *entry, int64_t piece,
                          const Work *work) {
    const ProductStack *stack = stack_of(loop, entry->product);
    int64_t across = ceil_div(stack->b.columns, entry->piece_columns);
    Rectangle part = {.row = piece / across * entry->piece_rows,
                      .column = piece % across * entry->piece_columns};
    part.rows = min_i64(entry->piece_rows, rows_of(loop, entry) - part.row);
    part.columns = min_i64(entry->piece_columns, stack->b.columns - part.column);
    Origin origin = {work, loop->stack_count > 1 ? 0 : max_i64(entry->product, 0),
                     loop->split == SPLIT_ROWS ? entry->begin : 0,
                     loop->split == SPLIT_DEPTH ? entry->begin : 0};
    if (entry->product == NO_PRODUCT) {
        Matrix out = matrix_in(&stack->out, &origin, origin.row + part.row, part.column);
        for (int64_t row = 0; row < part.rows; row++) {
            memset(matrix_at(&out, row, 0), 0, (size_t)(part.columns * dtype_size(out.dtype)));
        }
    } else if (stack->a.dtype == DT_I8) {
        multiply_integers(loop, stack, &origin, part);
    } else {
        multiply_floats(loop, stack, entry, &origin, part);
    }
}

/* The count of pieces was not known when planning, so they are spread evenly over the items. */
static Status run_pieces(const void *parameters, const Work *work) {
    const GroupedLoop *loop = parameters;
    const Entry *table = work_data(work, loop->table);
    int64_t pieces = table[loop->entries + 1].first_piece;
    int64_t piece = work->begin * pieces / loop->items, end = work->end * pieces / loop->items;
    int64_t low = 0;
    for (int64_t high = loop->entries + 1; high - low > 1;) {
        int64_t middle = (low + high) / 2;
        *(table[middle].first_piece <= piece ? &low : &high) = middle;
    }
    for (const Entry *entry = &table[low]; piece < end; piece++) {
        while (entry[1].first_piece <= piece) {
            entry++;
        }
        compute_piece(loop, entry, piece - entry->first_piece, work);
    }
    return ACL_SUCCESS;
}

/* Of one matrix: the entry's part of `axis`, or with 0 all. */
static void read_part(const Tensor *stacked, int64_t index, int axis, const Entry *entry) {
    if (stacked->rank > 0) {
        Tensor part = view_slice(stacked, 0, index, 1, 1);
        part = axis > 0 ? view_slice(&part, axis, entry->begin, entry->size, 1) : part;
        trail_read_view(&part);
    }
}

/* A list leaves rows over, and gives some weights none. */
static Status follow_pieces(const void *parameters, const Work *work) {
    const GroupedLoop *loop = parameters;
    const Entry *table = work_data(work, loop->table);
    int rows = loop->split == SPLIT_ROWS ? 1 : 0;
    for (const Entry *entry = table; entry < table + loop->entries; entry++) {
        if (entry[1].first_piece == entry->first_piece) {
            continue;
        }
        const ProductStack *stack = stack_of(loop, entry->product);
        int64_t index = loop->stack_count > 1 ? 0 : entry->product;
        read_part(&stack->a, index, loop->split == SPLIT_DEPTH ? 2 : rows, entry);
        read_part(&stack->addend, index, rows, entry);
        read_part(&stack->row_scales, index, rows, entry);
        const Tensor *whole[] = {&stack->scales, &stack->offsets, &stack->integer_bias,
                                 &stack->early_bias};
        for (size_t i = 0; i < COUNT_OF(whole); i++) {
            read_part(whole[i], index, 0, entry);
        }
        Tensor weights = weight_stack_member(&stack->b, index).storage;
        if (loop->split == SPLIT_DEPTH && !weights_are_blocked(&stack->b)) {
            read_part(&weights, 0, 1, entry);
        } else {
            trail_read_view(&weights);
        }
    }
    return ACL_SUCCESS;
}

Status plan_new_stacks(Plan *plan, int64_t count, ProductStack **stacks) {
    *stacks = arena_alloc(&plan->arena, (size_t)count, sizeof **stacks);
    if (*stacks == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    memset(*stacks, 0, (size_t)count * sizeof **stacks);
    return ACL_SUCCESS;
}

static Status plan_schedule(Plan *plan, GroupedLoop *loop, const Tensor *given) {
    Tensor list = {0};
    loop->entries = loop->products;
    if (given != NULL) {
        bool has_pairs = loop->form == LIST_OF_PAIRS;
        TRY(require_rank(given, 1 + has_pairs, 1 + has_pairs));
        int64_t length = has_pairs && loop->split == SPLIT_ROWS ? given->dims[0] : loop->products;
        TRY(require_shape(given, has_pairs ? SHAPE(length, 2) : SHAPE(length)));
        TRY(stage_input(plan, given, DT_I64, &list));
        loop->entries = given->dims[0];
        loop->list = list.place;
        loop->list_name = given->name;
    }
    int64_t bytes = saturating_mul(saturating_add(loop->entries, 2), sizeof(Entry));
    TRY(plan_scratch(plan, &loop->table, bytes));
    return given != NULL
               ? STEP(plan, run_schedule, *loop, 1, bytes, CHECKS(&list), WRITES(loop->table))
               : STEP(plan, run_schedule, *loop, 1, bytes, WRITES(loop->table));
}

static int64_t scratch_bytes_of(const Microkernel *kernel, const ProductStack *stack) {
    int64_t rows = stack->out.dims[1], columns = stack->b.columns, depth = stack->b.depth;
    return stack->a.dtype == DT_I8 ? integer_gemm_scratch_bytes(kernel, rows, columns, depth,
                                                                group_rows_of(stack) < depth)
                                   : gemm_scratch_bytes(kernel, rows, columns, depth);
}

static int64_t planned_cost(const GroupedLoop *loop, const ProductStack *stack) {
    int64_t rows = stack->out.dims[1];
    if (loop->split == SPLIT_ROWS) {
        /* Each weight that is read costs as much as a few rows. */
        rows = saturating_add(rows, saturating_mul(min_i64(loop->entries, rows), 8));
        return product_cost(rows, stack->b.columns, stack->b.depth) / loop->stack_count;
    }
    int64_t depth = stack->b.depth / (loop->split == SPLIT_DEPTH ? loop->products : 1);
    return saturating_mul(product_cost(rows, stack->b.columns, depth), stack->b.count);
}

static Status choose_kernel(const ProductStack *stacks, int64_t count, const Microkernel **kernel) {
    DType a = stacks->a.dtype, b = stacks->b.layout.dtype;
    for (int64_t i = 0; i < count && a != DT_I8; i++) {
        b = weights_are_blocked(&stacks[i].b) ? DT_F32 : b;
    }
    return choose_microkernel(a, b, a == DT_I8 ? DT_I32 : DT_F32, kernel);
}

Status plan_grouped_products(Plan *plan, const ProductStack *stacks, int64_t count, Groups groups) {
    int64_t threads = settings()->threads;
    GroupedLoop loop = {.stacks = stacks,
                        .stack_count = count,
                        .products = count > 1 ? count : stacks->b.count,
                        .wanted_pieces = threads > 1 ? PIECES_PER_THREAD * threads : 1,
                        .split = groups.split,
                        .form = groups.form};
    if (count > (INT32_MAX - 2) / ACCESSES_PER_STACK) {
        return INVALID("there are %" PRId64 " weights; use fewer, or stack them", count);
    }
    TRY(choose_kernel(stacks, count, &loop.kernel));
    TRY(plan_schedule(plan, &loop, groups.list));
    StepAccess *accesses =
        arena_alloc(&plan->arena, (size_t)count * ACCESSES_PER_STACK + 2, sizeof *accesses);
    if (accesses == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    StepAccess *next = accesses;
    bool is_chosen = groups.list != NULL && groups.split != SPLIT_NONE;
    int64_t scratch_bytes = 0, cost = 0;
    for (const ProductStack *stack = stacks; stack < stacks + count; stack++) {
        if (tensor_count(&stack->out) == 0) {
            continue;
        }
        const Tensor *inputs[ACCESSES_PER_STACK - 1] = {
            &stack->a,       &stack->b.storage,    &stack->addend,     &stack->scales,
            &stack->offsets, &stack->integer_bias, &stack->early_bias, &stack->row_scales};
        for (size_t i = 0; i < COUNT_OF(inputs); i++) {
            *next++ = NAMED_IF(is_chosen, READS(inputs[i]));
        }
        *next++ = WRITES(&stack->out);
        scratch_bytes = max_i64(scratch_bytes, scratch_bytes_of(loop.kernel, stack));
        cost = saturating_add(cost, planned_cost(&loop, stack));
    }
    if (next == accesses) {
        return ACL_SUCCESS;
    }
    *next++ = READS(loop.table);
    *next++ = PER_THREAD(scratch_bytes);
    loop.items = min_i64(loop.entries + loop.wanted_pieces, 64 * threads);
    return plan_followed_step(plan, run_pieces, is_chosen ? follow_pieces : NULL, &loop,
                              sizeof loop, loop.items, cost / loop.items + 1, accesses,
                              (int)(next - accesses));
}
