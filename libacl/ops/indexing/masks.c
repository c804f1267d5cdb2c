/* Operators on the true elements of a mask. Chunks of the mask are counted first, so that each then
 * knows where its results go. */
#include "engines/map/map.h"
#include "engines/map/named.h"
#include "plan/arguments.h"
#include "plan/dynamic.h"
#include "plans_indexing.h"
#include "tensor/view.h"

#include <string.h>

enum { CHUNK = 8192 };

typedef struct Census {
    Place flags;  /* contiguous bools */
    Place starts; /* how many are true before each chunk, and then in all */
    int64_t count, chunks;
} Census;

#define READS_CENSUS(census) READS((census).flags), READS((census).starts)

static int64_t start_of(const Census *census, const Work *work, int64_t chunk) {
    int64_t start;
    memcpy(&start, (char *)work_data(work, census->starts) + chunk * sizeof start, sizeof start);
    return start;
}

static void set_start(const Census *census, const Work *work, int64_t chunk, int64_t start) {
    memcpy((char *)work_data(work, census->starts) + chunk * sizeof start, &start, sizeof start);
}

static Status run_count(const void *parameters, const Work *work) {
    const Census *census = parameters;
    for (int64_t chunk = work->begin; chunk < work->end; chunk++) {
        const uint8_t *flags = (uint8_t *)work_data(work, census->flags) + chunk * CHUNK;
        int64_t length = min_i64(CHUNK, census->count - chunk * CHUNK);
        uint16_t found = 0;
        for (int64_t i = 0; i < length; i++) {
            found += flags[i] != 0;
        }
        set_start(census, work, chunk + 1, found);
    }
    return ACL_SUCCESS;
}

static Status run_totals(const void *parameters, const Work *work) {
    const Census *census = parameters;
    int64_t total = 0;
    for (int64_t chunk = 0; chunk <= census->chunks; chunk++) {
        total += chunk > 0 ? start_of(census, work, chunk) : 0;
        set_start(census, work, chunk, total);
    }
    return ACL_SUCCESS;
}

static Place total_of(const Census *census) {
    return (Place){census->starts.slot,
                   census->starts.offset + census->chunks * (int64_t)sizeof(int64_t)};
}

static Status plan_census(Plan *plan, const Tensor *mask, const Shape *shape, Census *census) {
    Tensor flags = view_expand(mask, shape);
    TRY(stage_input(plan, &flags, DT_BOOL, &flags));
    *census = (Census){.flags = flags.place, .count = shape_count(shape)};
    census->chunks = ceil_div(census->count, CHUNK);
    TRY(plan_scratch(plan, &census->starts, (census->chunks + 1) * (int64_t)sizeof(int64_t)));
    TRY(STEP(plan, run_count, *census, census->chunks, CHUNK, READS(&flags),
             WRITES(census->starts)));
    return STEP(plan, run_totals, *census, 1, census->chunks * 16, UPDATES(census->starts));
}

/* The offsets of a chunk's true flags, found without a branch on each. Returns how many. */
static int list_chunk(const Census *census, const Work *work, int64_t chunk, uint16_t *offsets) {
    const uint8_t *flags = (uint8_t *)work_data(work, census->flags) + chunk * CHUNK;
    int64_t expected = start_of(census, work, chunk + 1) - start_of(census, work, chunk);
    int64_t length = min_i64(CHUNK, census->count - chunk * CHUNK);
    int found = 0;
    for (int i = 0; i < length && found < expected; i++) {
        offsets[found] = (uint16_t)i;
        found += flags[i] != 0;
    }
    return found;
}

/* Between the elements of `spread` that the mask names, and all of `packed`. */
typedef struct Move {
    Census census;
    Place spread, packed;
    int size;
    bool packs;
} Move;

static inline __attribute__((always_inline)) void move_chunks(const Move *move, const Work *work,
                                                              size_t size) {
    uint16_t offsets[CHUNK];
    bool packs = move->packs;
    for (int64_t chunk = work->begin; chunk < work->end; chunk++) {
        int found = list_chunk(&move->census, work, chunk, offsets);
        char *spread = (char *)work_data(work, move->spread) + chunk * CHUNK * size;
        char *packed =
            (char *)work_data(work, move->packed) + start_of(&move->census, work, chunk) * size;
        for (int i = 0; i < found; i++) {
            char *far = spread + offsets[i] * size, *near = packed + i * size;
            memcpy(packs ? near : far, packs ? far : near, size);
        }
    }
}

static Status run_move(const void *parameters, const Work *work) {
    const Move *move = parameters;
    if (move->size == 2) {
        move_chunks(move, work, 2);
    } else if (move->size == 4) {
        move_chunks(move, work, 4);
    } else if (move->size == 8) {
        move_chunks(move, work, 8);
    } else {
        move_chunks(move, work, (size_t)move->size);
    }
    return ACL_SUCCESS;
}

static Status follow_move(const void *parameters, const Work *work) {
    const Move *move = parameters;
    const uint8_t *flags = work_data(work, move->census.flags);
    Place packed = move->packed;
    for (int64_t i = 0; i < move->census.count; i++) {
        if (flags[i] != 0) {
            Place spread = place_after(move->spread, i * move->size);
            trail_move(move->packs ? packed : spread, move->packs ? spread : packed, move->size);
            packed.offset += move->size;
        }
    }
    return ACL_SUCCESS;
}

Status plan_masked_select(Plan *plan, const MaskedSelectArguments *args) {
    const Tensor *self = args->self;
    Shape shape;
    TRY(broadcast_shape(&shape, TENSORS(self, args->mask)));
    TRY(dims_validate(shape.dims, (uint64_t)shape.rank, dtype_size(self->dtype), "the result"));
    Move move = {.size = dtype_size(self->dtype), .packs = true};
    TRY(plan_census(plan, args->mask, &shape, &move.census));
    TRY(plan_dynamic_output(plan, args->out, self->dtype, SHAPE(move.census.count), 0,
                            total_of(&move.census)));
    Tensor values = view_expand(self, &shape);
    TRY(stage_named(plan, &values, self->dtype, &values));
    move.spread = values.place;
    move.packed = args->out->place;
    return FOLLOWED_STEP(plan, run_move, follow_move, move, move.census.chunks,
                         (int64_t)CHUNK * (8 + move.size), READS_CENSUS(move.census),
                         NAMED(READS(&values)), NAMED(WRITES(args->out)));
}

typedef struct Supply {
    Census census;
    int64_t count;
} Supply;

static Status run_supply_check(const void *parameters, const Work *work) {
    const Supply *supply = parameters;
    int64_t needed = start_of(&supply->census, work, supply->census.chunks);
    return needed <= supply->count
               ? ACL_SUCCESS
               : KERNEL_FAULT("source has %" PRId64 " elements; give one for each of the %" PRId64
                              " that mask selects",
                              supply->count, needed);
}

Status plan_inplace_masked_scatter(Plan *plan, const InplaceMaskedScatterArguments *args) {
    Tensor *self = args->self;
    Shape shape = self->shape;
    if (!shape_broadcast(&shape, &args->mask->shape) || !shape_equal(&shape, &self->shape)) {
        return INVALID("mask has the shape %s; it must broadcast to that of self, %s",
                       SHAPE_TEXT(&args->mask->shape), SHAPE_TEXT(&self->shape));
    }
    TRY(require_same_dtype(args->source, self));
    Supply supply = {.count = tensor_count(args->source)};
    TRY(plan_census(plan, args->mask, &shape, &supply.census));
    TRY(STEP(plan, run_supply_check, supply, 1, 1, CHECKS(supply.census.starts)));
    Tensor spread, packed;
    TRY(stage_named(plan, self, self->dtype, &spread));
    TRY(stage_named(plan, args->source, self->dtype, &packed));
    Move move = {supply.census, spread.place, packed.place, dtype_size(self->dtype), false};
    TRY(FOLLOWED_STEP(plan, run_move, follow_move, move, move.census.chunks,
                      (int64_t)CHUNK * (8 + move.size), READS_CENSUS(move.census),
                      NAMED(READS(&packed)), NAMED(UPDATES(&spread))));
    return plan_named_copy(plan, &spread, self);
}

typedef struct Coordinates {
    Census census;
    Shape shape;
    Place out;
    bool row_per_axis;
} Coordinates;

static Status run_coordinates(const void *parameters, const Work *work) {
    const Coordinates *job = parameters;
    const Shape shape = job->shape;
    int64_t total = start_of(&job->census, work, job->census.chunks);
    int64_t axis_stride = job->row_per_axis ? total : 1;
    int64_t element_stride = job->row_per_axis ? 1 : shape.rank;
    char *out = work_data(work, job->out);
    uint16_t offsets[CHUNK];
    int64_t index[MAX_RANK] = {0}, reached = 0;
    for (int64_t chunk = work->begin; chunk < work->end; chunk++) {
        int found = list_chunk(&job->census, work, chunk, offsets);
        int64_t start = start_of(&job->census, work, chunk);
        for (int i = 0; i < found; i++) {
            int64_t carry = chunk * CHUNK + offsets[i] - reached;
            reached += carry;
            for (int axis = shape.rank - 1; axis >= 0; axis--) {
                index[axis] += carry;
                carry = index[axis] < shape.dims[axis] ? 0 : index[axis] / shape.dims[axis];
                index[axis] -= carry * shape.dims[axis];
                int64_t to = (start + i) * element_stride + axis * axis_stride;
                memcpy(out + to * sizeof *index, &index[axis], sizeof *index);
            }
        }
    }
    return ACL_SUCCESS;
}

static Status plan_coordinates(Plan *plan, const Tensor *self, bool row_per_axis, Tensor *out) {
    Coordinates job = {.shape = self->shape, .row_per_axis = row_per_axis};
    int64_t count = tensor_count(self);
    TRY(plan_census(plan, self, &self->shape, &job.census));
    TRY(plan_dynamic_output(plan, out, DT_I64,
                            row_per_axis ? SHAPE(self->rank, count) : SHAPE(count, self->rank),
                            row_per_axis, total_of(&job.census)));
    job.out = out->place;
    return STEP(plan, run_coordinates, job, job.census.chunks, CHUNK * (8 + 8L * self->rank),
                READS_CENSUS(job.census), WRITES(out));
}

Status plan_nonzero(Plan *plan, const NonzeroArguments *args) {
    return plan_coordinates(plan, args->self, args->by_columns, args->out);
}
