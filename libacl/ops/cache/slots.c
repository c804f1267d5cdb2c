#include "ops/cache/slots.h"

#include "engines/map/move.h"
#include "engines/map/stage.h"
#include "plan/follow.h"
#include "plan/unaligned.h"
#include "tensor/iterator.h"

typedef struct RunCheck {
    Runs runs; /* without its pointers */
    const char *name;
    int64_t per_sequence;
    Place starts, slots;
} RunCheck;

/* An item is a run. */
static Status run_runs(const void *parameters, const Work *work) {
    const RunCheck *job = parameters;
    const Runs *runs = &job->runs;
    const LooseI64 *starts = work_data(work, job->starts);
    LooseI64 *slots = work_data(work, job->slots);
    for (int64_t at = work->begin; at < work->end; at++) {
        int64_t sequence = at / job->per_sequence, first = at % job->per_sequence * runs->run;
        int64_t count = min_i64(runs->run, runs->tokens - first), given = starts[at];
        bool pads = runs->may_pad && given == NO_SLOT;
        int64_t start = runs->starts_blocks ? given - given % runs->run : given;
        if (!pads && (given < 0 || start > runs->length - count)) {
            return KERNEL_FAULT("%s holds %" PRId64 " at position %" PRId64 ", where %" PRId64
                                " of the cache's "
                                "%" PRId64 " slots would start; use a value in [0, %" PRId64 "]%s",
                                job->name, given, at, count, runs->length, runs->length - count,
                                runs->may_pad ? ", or -1 for padding" : "");
        }
        int64_t base = runs->is_per_sequence ? sequence * runs->length : 0;
        for (int64_t i = 0; i < count; i++) {
            slots[sequence * runs->tokens + first + i] = pads ? NO_SLOT : base + start + i;
        }
    }
    return ACL_SUCCESS;
}

Status plan_run_slots(Plan *plan, const Runs *runs, Tensor *slots) {
    Tensor starts;
    TRY(stage_input(plan, runs->starts, DT_I64, &starts));
    TRY(plan_temporary(plan, slots, DT_I64, SHAPE(starts.dims[0], runs->tokens)));
    RunCheck job = {.runs = *runs,
                    .name = runs->starts->name,
                    .per_sequence = starts.dims[1],
                    .starts = starts.place,
                    .slots = slots->place};
    return STEP(plan, run_runs, job, tensor_count(slots) > 0 ? tensor_count(&starts) : 0,
                saturating_mul(16, runs->run), CHECKS(&starts), WRITES(slots));
}

Status plan_checked_slots(Plan *plan, const Tensor *index, int64_t length, Tensor *slots) {
    int64_t count = tensor_count(index);
    Tensor column;
    TRY(stage_reshaped(plan, index, SHAPE(count, 1), &column));
    Runs runs = {.starts = &column, .tokens = 1, .run = 1, .length = length, .may_pad = true};
    TRY(plan_run_slots(plan, &runs, slots));
    tensor_set_shape(slots, SHAPE(count));
    return ACL_SUCCESS;
}

enum { TO, FROM };

/* Every thread of a write looks at every slot, so a lane must be worth that. */
enum { MOST_LANES = 64, SLICE_BYTES_PER_LANE = 16 };

typedef struct Move {
    Iterator by_slot, by_token, slice;
    Place table, values, slots;
    CopyTile *copy;
    int64_t lanes;
    bool is_put;
    int size;
    int neighbours; /* log2 of the adjacent slots that share a lane */
} Move;

static int64_t offset_at(const Iterator *iterator, int64_t position) {
    int64_t offset = 0;
    int axis = 0;
    for (; position >= iterator->dims[axis]; axis++) {
        offset += position % iterator->dims[axis] * iterator->strides[axis][0];
        position /= iterator->dims[axis];
    }
    return offset + position * iterator->strides[axis][0];
}

static void copy_slice(const Move *move, char *to, const char *from) {
    const Iterator *slice = &move->slice;
    for (int64_t at = 0; at < slice->count; at += slice->dims[0] * slice->dims[1]) {
        int64_t to_offset = 0, from_offset = 0;
        if (at > 0) {
            Cursor cursor;
            cursor_seek(&cursor, slice, at);
            to_offset = cursor.offsets[TO];
            from_offset = cursor.offsets[FROM];
        }
        move->copy(slice->dims[1], slice->dims[0], to + to_offset, slice->strides[1][TO],
                   slice->strides[0][TO], from + from_offset, slice->strides[1][FROM],
                   slice->strides[0][FROM]);
    }
}

/* An item is a lane: a share of the slots. So one thread gives a slot all its values, in order. */
static Status run_put(const void *parameters, const Work *work) {
    const Move *move = parameters;
    const LooseI64 *slots = work_data(work, move->slots);
    char *table = work_data(work, move->table);
    const char *values = work_data(work, move->values);
    for (int64_t token = 0; token < move->by_token.count; token++) {
        int64_t slot = slots[token];
        uint32_t mixed = (uint32_t)(slot >> move->neighbours) * 0x9E3779B9U;
        int64_t lane = mixed * move->lanes >> 32;
        if (slot != NO_SLOT && lane >= work->begin && lane < work->end) {
            copy_slice(move, table + offset_at(&move->by_slot, slot),
                       values + offset_at(&move->by_token, token));
        }
    }
    return ACL_SUCCESS;
}

static Status run_take(const void *parameters, const Work *work) {
    const Move *move = parameters;
    const LooseI64 *slots = work_data(work, move->slots);
    const char *table = work_data(work, move->table);
    char *values = work_data(work, move->values);
    for (int64_t token = work->begin; token < work->end; token++) {
        if (slots[token] != NO_SLOT) {
            copy_slice(move, values + offset_at(&move->by_token, token),
                       table + offset_at(&move->by_slot, slots[token]));
        }
    }
    return ACL_SUCCESS;
}

static Status follow_slots(const void *parameters, const Work *work) {
    const Move *move = parameters;
    const LooseI64 *slots = work_data(work, move->slots);
    for (int64_t token = 0; token < move->by_token.count; token++) {
        if (slots[token] != NO_SLOT) {
            Place stored = place_after(move->table, offset_at(&move->by_slot, slots[token]));
            Place dense = place_after(move->values, offset_at(&move->by_token, token));
            trail_move_along(&move->slice, move->is_put ? stored : dense,
                             move->is_put ? dense : stored, move->size);
        }
    }
    return ACL_SUCCESS;
}

static Tensor view_of_axes(const Tensor *tensor, int first, int end) {
    Tensor view = *tensor;
    view.rank = end - first;
    for (int axis = first; axis < end; axis++) {
        view.dims[axis - first] = tensor->dims[axis];
        view.strides[axis - first] = tensor->strides[axis];
    }
    return view;
}

static Move move_of(const Tensor *table, int slot_axes, const Tensor *slots, const Tensor *values,
                    bool is_put) {
    Move move = {.table = table->place, .values = values->place, .slots = slots->place};
    move.is_put = is_put;
    move.size = dtype_size(table->dtype);
    move.copy = COPY_KERNELS()->tile[__builtin_ctz((unsigned)dtype_size(table->dtype))];
    Tensor by_slot = view_of_axes(table, 0, slot_axes);
    Tensor by_token = view_of_axes(values, 0, slots->rank);
    Tensor stored = view_of_axes(table, slot_axes, table->rank);
    Tensor dense = view_of_axes(values, slots->rank, values->rank);
    iterator_init(&move.by_slot, &by_slot.shape, (const Tensor *[]){&by_slot}, 1, ORDER_ROW_MAJOR);
    iterator_init(&move.by_token, &by_token.shape, (const Tensor *[]){&by_token}, 1,
                  ORDER_ROW_MAJOR);
    iterator_init(&move.slice, &stored.shape,
                  (const Tensor *[]){is_put ? &stored : &dense, is_put ? &dense : &stored}, 2,
                  ORDER_MEMORY);
    return move;
}

Status plan_put_slots(Plan *plan, const Tensor *table, int slot_axes, const Tensor *slots,
                      const Tensor *values) {
    if (tensor_count(values) == 0 || tensor_count(table) == 0) {
        return ACL_SUCCESS;
    }
    Tensor dense = *values;
    if (dense.dtype != table->dtype) {
        TRY(stage_input(plan, values, table->dtype, &dense));
    }
    Move move = move_of(table, slot_axes, slots, &dense, true);
    int64_t bytes = move.slice.count * dtype_size(table->dtype);
    move.lanes = min_i64(MOST_LANES, ceil_div(bytes, SLICE_BYTES_PER_LANE));
    move.neighbours = move.by_token.count >= 1024 ? 4 : 0;
    int64_t cost = saturating_mul(move.by_token.count, 2 * bytes + 32) / move.lanes;
    return FOLLOWED_STEP(plan, run_put, follow_slots, move, move.lanes, cost, READS(slots),
                         NAMED(READS(&dense)), NAMED(WRITES(table->place)));
}

Status plan_take_slots(Plan *plan, const Tensor *table, int slot_axes, const Tensor *slots,
                       const Tensor *values) {
    if (tensor_count(values) == 0 || tensor_count(table) == 0) {
        return ACL_SUCCESS;
    }
    Move move = move_of(table, slot_axes, slots, values, false);
    return FOLLOWED_STEP(plan, run_take, follow_slots, move, move.by_token.count,
                         2 * move.slice.count * dtype_size(table->dtype) + 32, READS(slots),
                         NAMED(READS(table->place)), NAMED(WRITES(values->place)));
}
