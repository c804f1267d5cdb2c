/* NumPy's advanced indexing: an index tensor for each of several axes. */
#include "engines/map/map.h"
#include "engines/reduce/reduce.h"
#include "ops/indexing/lookup.h"
#include "plans_indexing.h"

/* Whether a result of this shape suits `other`, which is the output or the values. */
typedef bool Suits(const Shape *result, const Tensor *other);

static bool is_index_dtype(DType dtype) {
    return dtype == DT_I32 || dtype == DT_I64;
}

/* torch_npu skips an axis with an empty vector of self's type. If that is an index type, the member
 * may as well be an empty index: it is then in `doubtful`, and not in `axes`. */
static Status sort_members(const Tensor *self, TensorList indices, unsigned *axes,
                           unsigned *doubtful) {
    if (indices.count > self->rank) {
        return INVALID("indices has %" PRId64 " members, but self has the shape %s; give at most "
                       "one for each axis",
                       indices.count, SHAPE_TEXT(&self->shape));
    }
    for (int axis = 0; axis < indices.count; axis++) {
        const Tensor *index = &indices.items[axis];
        if (index->state == TENSOR_ABSENT) {
            continue;
        }
        if (index->dtype == self->dtype && shape_equal(&index->shape, SHAPE(0))) {
            *doubtful |= is_index_dtype(index->dtype) ? AXIS(axis) : 0;
        } else if (is_index_dtype(index->dtype)) {
            *axes |= AXIS(axis);
        } else {
            return INVALID("%s has dtype %s; use int32 or int64, and for a mask the rows that "
                           "aclnnNonzeroV2 gives",
                           index->name, dtype_name(index->dtype));
        }
    }
    return (*axes | *doubtful) != 0 ? ACL_SUCCESS
                                    : INVALID("indices skips every axis; give at least one index");
}

/* Where the axes of self and of the indices go in the result. */
typedef struct Arrangement {
    unsigned axes; /* of self, that are indexed */
    Shape common;  /* what the indices broadcast to */
    int after;     /* how many of the result's axes follow those */
    Tensor base;
} Arrangement;

/* False if the indices do not broadcast together, or the result has too many axes. */
static bool arrange(const Tensor *self, TensorList indices, unsigned axes, Arrangement *result) {
    *result = (Arrangement){.axes = axes, .base = *self};
    for (int axis = 0; axis < indices.count; axis++) {
        if ((axes & AXIS(axis)) && !shape_broadcast(&result->common, &indices.items[axis].shape)) {
            return false;
        }
    }
    int kept = self->rank - __builtin_popcount(axes), added = result->common.rank;
    if (axes == 0 || kept + added > MAX_RANK) {
        return false;
    }
    /* Neighbouring indices leave their axes in place, and separated ones move them to the front. */
    unsigned run = axes >> __builtin_ctz(axes);
    int before = (run & (run + 1)) == 0 ? __builtin_ctz(axes) : 0;
    Tensor *base = &result->base;
    base->rank = kept + added;
    result->after = kept - before;
    for (int axis = 0; axis < added; axis++) {
        base->dims[before + axis] = result->common.dims[axis];
        base->strides[before + axis] = 0;
    }
    for (int axis = 0, seen = 0; axis < self->rank; axis++) {
        if (!(axes & AXIS(axis))) {
            int to = seen < before ? seen : seen + added;
            base->dims[to] = self->dims[axis];
            base->strides[to] = self->strides[axis];
            seen++;
        }
    }
    return true;
}

/* Tries each reading of the doubtful members. The first has them all skip, except a last member,
 * which would have no need to. If none suits, the first that is possible is the one to refuse. */
static Status choose_arrangement(const Tensor *self, TensorList indices, Suits *suits,
                                 const Tensor *other, Arrangement *chosen) {
    unsigned axes = 0, doubtful = 0;
    TRY(sort_members(self, indices, &axes, &doubtful));
    unsigned likely = axes | (doubtful & AXIS(indices.count) >> 1);
    bool found = false;
    for (unsigned flipped = 0; flipped <= doubtful; flipped++) {
        Arrangement reading;
        if ((flipped & ~doubtful) == 0 && arrange(self, indices, likely ^ flipped, &reading)) {
            bool is_suitable = suits(&reading.base.shape, other);
            if (is_suitable || !found) {
                *chosen = reading;
            }
            if (is_suitable) {
                return ACL_SUCCESS;
            }
            found = true;
        }
    }
    if (found) {
        return ACL_SUCCESS;
    }
    Shape common = {0};
    for (int axis = 0; axis < indices.count; axis++) {
        const Tensor *index = &indices.items[axis];
        if ((axes & AXIS(axis)) && !shape_broadcast(&common, &index->shape)) {
            return INVALID("%s has the shape %s; it must broadcast with the earlier indices' %s",
                           index->name, SHAPE_TEXT(&index->shape), SHAPE_TEXT(&common));
        }
    }
    return INVALID("indices of the shape %s give a result of more than %d dimensions; flatten them",
                   SHAPE_TEXT(&common), MAX_RANK);
}

/* Several indices are folded into one offset, which must not be negative, so reversed axes count
 * from their other end. */
static Status plan_offsets(Plan *plan, const Tensor *self, TensorList indices, unsigned axes,
                           Lookup *lookup) {
    int64_t lowest = 0;
    for (int axis = 0; axis < indices.count; axis++) {
        if (!(axes & AXIS(axis))) {
            continue;
        }
        lowest += min_i64(max_i64(self->dims[axis] - 1, 0) * self->strides[axis], 0);
        Tensor own, scaled = TEMPORARY, sum = TEMPORARY;
        TRY(plan_positions(plan, &indices.items[axis], self->dims[axis], NEGATIVES_COUNT_FROM_END,
                           &own));
        if (axis == __builtin_ctz(axes)) {
            lookup->positions = own;
            lookup->scale = self->strides[axis];
            continue;
        }
        TRY(MAP(plan, mul, &scaled, &own, INTEGER(self->strides[axis])));
        TRY(MAP(plan, add_scaled, &sum, &scaled, &lookup->positions, INTEGER(lookup->scale)));
        lookup->positions = sum;
        lookup->scale = 1;
    }
    if (lowest < 0 && __builtin_popcount(axes) > 1) {
        Tensor *offsets = &lookup->positions;
        lookup->base.place.offset += lowest * dtype_size(self->dtype);
        return MAP(plan, add, offsets, offsets, INTEGER(-lowest));
    }
    return ACL_SUCCESS;
}

static Status lookup_advanced(Plan *plan, const Tensor *self, TensorList indices, Suits *suits,
                              const Tensor *other, Lookup *lookup) {
    Arrangement chosen = {0};
    TRY(choose_arrangement(self, indices, suits, other, &chosen));
    *lookup = (Lookup){.base = chosen.base};
    TRY(dims_validate(chosen.base.dims, (uint64_t)chosen.base.rank, dtype_size(self->dtype),
                      "the result"));
    if (shape_count(&chosen.common) == 0) {
        return ACL_SUCCESS;
    }
    TRY(plan_offsets(plan, self, indices, chosen.axes, lookup));
    for (int i = 0; i < chosen.after; i++) {
        lookup->positions.dims[lookup->positions.rank++] = 1;
    }
    return ACL_SUCCESS;
}

static bool suits_output(const Shape *result, const Tensor *out) {
    return out->state == TENSOR_PENDING || shape_equal(result, &out->shape);
}

Status plan_index(Plan *plan, const IndexArguments *args) {
    Lookup lookup;
    TRY(lookup_advanced(plan, args->self, args->indices, suits_output, args->out, &lookup));
    return plan_pick(plan, &lookup, args->out);
}

static bool suits_values(const Shape *result, const Tensor *values) {
    Shape both = *result;
    return shape_broadcast(&both, &values->shape) && shape_equal(&both, result);
}

Status plan_index_put_impl(Plan *plan, const IndexPutImplArguments *args) {
    const Tensor *values = args->values;
    Lookup lookup;
    TRY(lookup_advanced(plan, args->self, args->indices, suits_values, values, &lookup));
    if (!suits_values(&lookup.base.shape, values)) {
        return INVALID("values has the shape %s; it must broadcast to what indices selects, %s",
                       SHAPE_TEXT(&values->shape), SHAPE_TEXT(&lookup.base.shape));
    }
    return plan_put(plan, &lookup, values, args->accumulate ? MAP_KERNEL(add) : NULL);
}

/* Gives each axis of `flags` its member: the next of `indices`, or one that is absent. */
static Status spread_indices(const Tensor *x, IntArray flags, TensorList indices,
                             Tensor members[MAX_RANK]) {
    int64_t used = 0;
    bool fits = flags.count <= x->rank;
    for (int64_t axis = 0; fits && axis < flags.count; axis++) {
        bool is_indexed = flags.values[axis] == 1;
        fits = is_indexed ? used < indices.count : flags.values[axis] == 0;
        members[axis] =
            is_indexed && fits ? indices.items[used++] : (Tensor){.state = TENSOR_ABSENT};
    }
    return fits && used == indices.count
               ? ACL_SUCCESS
               : INVALID_ARGUMENT("indexed_sizes",
                                  "is %s; give 0 or 1 for at most the %d axes of x, with a 1 for "
                                  "each of the %" PRId64 " indices",
                                  DIMS_TEXT(flags.values, flags.count), x->rank, indices.count);
}

Status plan_single_index(Plan *plan, const SingleIndexArguments *args) {
    Tensor members[MAX_RANK];
    TRY(spread_indices(args->x, args->indexed_sizes, args->indices, members));
    TensorList indices = {.items = members, .count = args->indexed_sizes.count};
    return plan_index(plan, &(IndexArguments){.self = args->x, .indices = indices, .out = args->y});
}

Status plan_single_index_put_v2(Plan *plan, const SingleIndexPutV2Arguments *args) {
    Tensor members[MAX_RANK];
    TRY(spread_indices(args->x, args->indexed_sizes, args->indices, members));
    IndexPutImplArguments put = {.self = args->x,
                                 .indices = {.items = members, .count = args->indexed_sizes.count},
                                 .values = args->value,
                                 .accumulate = args->accumulate};
    return plan_index_put_impl(plan, &put);
}
