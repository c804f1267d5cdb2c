#include "plan/follow.h"

#include "plan/steps.h"
#include "tensor/view.h"

#include <stdatomic.h>
#include <stdlib.h>

/* 128 MiB. An operator that is this scattered is judged by its whole arguments. */
enum { MOST_STRETCHES = 1 << 22 };

static atomic_bool plans_are_followed;
static _Thread_local Following *current;

void follow_all_plans(void) {
    atomic_store_explicit(&plans_are_followed, true, memory_order_relaxed);
}

static bool needs_follower(const Plan *plan, const Step *since) {
    return plan->last != since && atomic_load_explicit(&plans_are_followed, memory_order_relaxed);
}

Status plan_followed_step(Plan *plan, StepFunction *run, StepFunction *follow,
                          const void *parameters, size_t parameters_size, int64_t items,
                          int64_t item_cost, const StepAccess *accesses, int count) {
    const Step *since = plan->last;
    TRY(plan_step(plan, run, parameters, parameters_size, items, item_cost, accesses, count));
    return follow != NULL && needs_follower(plan, since)
               ? plan_step(plan, follow, parameters, parameters_size, 1, 0, accesses, count)
               : ACL_SUCCESS;
}

static void name_slot(Step *first, int slot) {
    for (Step *step = first; step != NULL; step = step->next) {
        for (int i = 0; i < step->declaration_count; i++) {
            step->declarations[i].mode |= step->declarations[i].slot == slot ? STEP_NAMED : 0;
        }
    }
}

Status plan_follower(Plan *plan, Step *since, StepFunction *follow, const void *parameters,
                     size_t parameters_size, const StepAccess *accesses, int count) {
    if (!needs_follower(plan, since)) {
        return ACL_SUCCESS;
    }
    for (const StepAccess *access = accesses; access < accesses + count; access++) {
        if (access->mode & STEP_NAMED) {
            name_slot(since != NULL ? since->next : plan->first,
                      access->mode & STEP_ANYWHERE ? access->slot : access->view->place.slot);
        }
    }
    return plan_step(plan, follow, parameters, parameters_size, 1, 0, accesses, count);
}

void follow_begin(Following *following, Trail *trail) {
    *trail = (Trail){.state = TRAIL_WHOLE};
    following->trail = trail;
    following->stand_in_count = 0;
    current = following;
}

void follow_end(Status status) {
    if (status != ACL_SUCCESS) {
        current->trail->state = TRAIL_NONE;
    }
    current = NULL;
}

/* Stretches */

static bool is_listening(void) {
    return current != NULL && current->trail->state == TRAIL_WHOLE;
}

static bool continues(const Stretch *last, const Stretch *next) {
    return last->to == next->to && last->from == next->from &&
           (next->to < 0 || last->to_offset + last->bytes == next->to_offset) &&
           (next->from < 0 || last->from_offset + last->bytes == next->from_offset);
}

static void append(Stretch stretch) {
    Trail *trail = current->trail;
    if (trail->count > 0 && continues(&trail->stretches[trail->count - 1], &stretch)) {
        trail->stretches[trail->count - 1].bytes += stretch.bytes;
        return;
    }
    if (trail->count == trail->capacity) {
        int64_t capacity = max_i64(2 * trail->capacity, 16);
        Stretch *grown = capacity <= MOST_STRETCHES
                             ? realloc(trail->stretches, (size_t)capacity * sizeof *grown)
                             : NULL;
        if (grown == NULL) {
            trail->state = TRAIL_TOO_LONG;
            return;
        }
        trail->stretches = grown;
        trail->capacity = capacity;
    }
    trail->stretches[trail->count++] = stretch;
}

static const StandIn *stand_in_at(Place place) {
    for (int i = 0; place.slot < 0 && i < current->stand_in_count; i++) {
        if (current->stand_ins[i].slot == place.slot) {
            return &current->stand_ins[i];
        }
    }
    return NULL;
}

/* One side of a stretch. */
typedef struct End {
    int argument;
    int64_t offset;
    int64_t taken, bytes; /* so many bytes at the given place stand for so many of the argument */
} End;

/* Where the first of `bytes` at `place` lie, as far as they lie together. */
static End end_at(Place place, int64_t bytes) {
    const StandIn *stand_in = stand_in_at(place);
    int64_t taken = bytes;
    if (stand_in != NULL) {
        const Iterator *elements = &stand_in->elements;
        Cursor cursor;
        cursor_seek(&cursor, elements, place.offset / stand_in->size);
        int64_t count =
            elements->strides[0][0] == stand_in->original_size
                ? min_i64(cursor_run(&cursor, elements), ceil_div(bytes, stand_in->size))
                : 1;
        place = place_after(stand_in->original, cursor.offsets[0]);
        taken = count * stand_in->size;
        bytes = count * stand_in->original_size;
    }
    return (End){place.slot >= SLOT_ARGUMENTS ? place.slot - SLOT_ARGUMENTS : TRAIL_OTHER,
                 place.offset, taken, bytes};
}

void trail_read(Place place, int64_t bytes) {
    for (int64_t done = 0; done < bytes && is_listening();) {
        End from = end_at(place_after(place, done), bytes - done);
        if (from.argument >= 0) {
            append((Stretch){TRAIL_COMPUTES, from.argument, 0, from.offset, from.bytes});
        }
        done += from.taken;
    }
}

void trail_write(Place place, int64_t bytes) {
    trail_move(place, (Place){0}, bytes);
}

void trail_move(Place to, Place from, int64_t bytes) {
    for (int64_t done = 0; done < bytes && is_listening();) {
        End target = end_at(place_after(to, done), bytes - done);
        End source = end_at(place_after(from, done), target.taken);
        if (source.taken != source.bytes) { /* it was converted, which computes */
            append((Stretch){TRAIL_COMPUTES, source.argument, 0, source.offset, source.bytes});
            source.argument = TRAIL_OTHER;
        }
        if (target.argument >= 0 || source.argument >= 0) {
            append((Stretch){target.argument, source.argument, target.offset, source.offset,
                             source.taken});
        }
        done += source.taken;
    }
}

void trail_move_along(const Iterator *iterator, Place to, Place from, int size) {
    if (iterator->count == 0) {
        return;
    }
    const int64_t *strides = iterator->strides[0];
    int64_t run = strides[0] == size && strides[1] == size ? iterator->dims[0] : 1;
    Cursor cursor = {0};
    for (int64_t left = iterator->count; left > 0 && is_listening(); left -= run) {
        trail_move(place_after(to, cursor.offsets[0]), place_after(from, cursor.offsets[1]),
                   run * size);
        cursor_advance(&cursor, iterator, run);
    }
}

void trail_move_view(const Tensor *to, const Tensor *from) {
    Iterator iterator;
    iterator_init(&iterator, &to->shape, (const Tensor *const[]){to, from}, 2, ORDER_MEMORY);
    trail_move_along(&iterator, to->place, from->place, dtype_size(to->dtype));
}

void trail_read_view(const Tensor *view) {
    if (tensor_count(view) == 0) {
        return;
    }
    Tensor distinct = view_unexpand(view);
    Iterator iterator;
    iterator_init(&iterator, &distinct.shape, &(const Tensor *){&distinct}, 1, ORDER_MEMORY);
    int size = dtype_size(view->dtype);
    int64_t run = iterator.strides[0][0] == size ? iterator.dims[0] : 1;
    Cursor cursor = {0};
    for (int64_t left = iterator.count; left > 0 && is_listening(); left -= run) {
        trail_read(place_after(view->place, cursor.offsets[0]), run * size);
        cursor_advance(&cursor, &iterator, run);
    }
}

void trail_stand_in(const Tensor *copy, const Tensor *original) {
    if (!is_listening() || original->place.slot < SLOT_ARGUMENTS) {
        return;
    }
    if (current->stand_in_count == (int)COUNT_OF(current->stand_ins)) {
        current->trail->state = TRAIL_TOO_LONG;
        return;
    }
    StandIn *stand_in = &current->stand_ins[current->stand_in_count++];
    *stand_in = (StandIn){.slot = copy->place.slot,
                          .size = dtype_size(copy->dtype),
                          .original_size = dtype_size(original->dtype),
                          .original = original->place};
    iterator_init(&stand_in->elements, &original->shape, &original, 1, ORDER_ROW_MAJOR);
}

bool trail_has_stand_in(Place place) {
    return current != NULL && stand_in_at(place) != NULL;
}
