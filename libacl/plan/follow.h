/* Tells the checker which elements a step chose by its data.
 *
 *     FOLLOWED_STEP(plan, run_pick, follow_pick, job, rows, cost,
 *                   NAMED(READS(&table)), READS(&indices), NAMED(WRITES(&out)))
 *
 * is STEP with a follower: a step function that runs only under the checker, once, after the step
 * has succeeded. It reads the indices again, and lists with the trail_ functions all that the step
 * did to its NAMED operands. An argument that every step declares NAMED is judged by that list, and
 * any other as a whole. */
#pragma once

#include "plan/plan.h"
#include "tensor/iterator.h"
#include "tensor/trail.h"

enum { STEP_NAMED = STEP_PER_THREAD << 1 };

static inline StepAccess access_named(bool is_named, StepAccess access) {
    access.mode |= is_named ? STEP_NAMED : 0;
    return access;
}

#define NAMED(access) access_named(true, access)
#define NAMED_IF(condition, access) access_named(condition, access)

/* `follow` may be null if nothing is NAMED. */
Status plan_followed_step(Plan *plan, StepFunction *run, StepFunction *follow,
                          const void *parameters, size_t parameters_size, int64_t items,
                          int64_t item_cost, const StepAccess *accesses, int count);

#define FOLLOWED_STEP(plan, run, follow, parameters, items, item_cost, ...)                 \
    plan_followed_step((plan), (run), (follow), &(parameters), sizeof(parameters), (items), \
                       (item_cost), (const StepAccess[]){__VA_ARGS__},                      \
                       (int)COUNT_OF(((const StepAccess[]){__VA_ARGS__})))

/* For work that another engine planned: the steps after `since`, which was plan->last before them.
 * Gives them a follower, with these declarations. What is NAMED here becomes so in them. */
Status plan_follower(Plan *plan, Step *since, StepFunction *follow, const void *parameters,
                     size_t parameters_size, const StepAccess *accesses, int count);

#define FOLLOWER(plan, since, follow, parameters, ...)                          \
    plan_follower((plan), (since), (follow), &(parameters), sizeof(parameters), \
                  (const StepAccess[]){__VA_ARGS__},                            \
                  (int)COUNT_OF(((const StepAccess[]){__VA_ARGS__})))

/* For followers. Places that are in no argument may be given too, and count for nothing. */

static inline Place place_after(Place place, int64_t bytes) {
    return (Place){place.slot, place.offset + bytes};
}

/* Results were computed from these, so they must have been written. */
void trail_read(Place place, int64_t bytes);
void trail_read_view(const Tensor *view);

void trail_write(Place place, int64_t bytes);

/* These were only copied: each is written if its source was. Bytes that go to their own place
 * stay as they are. `from` broadcasts to `to`, and they are the iterator's operands 1 and 0. */
void trail_move(Place to, Place from, int64_t bytes);
void trail_move_view(const Tensor *to, const Tensor *from);
void trail_move_along(const Iterator *iterator, Place to, Place from, int size);

/* From now on the contiguous temporary `copy` stands for `original`, whose shape it has. */
void trail_stand_in(const Tensor *copy, const Tensor *original);
bool trail_has_stand_in(Place place);

/* For the executor */

/* Plans get their followers from now on. */
void follow_all_plans(void);

typedef struct StandIn {
    int slot, size, original_size;
    Place original;
    Iterator elements;
} StandIn;

typedef struct Following {
    Trail *trail;
    int stand_in_count;
    StandIn stand_ins[8];
} Following;

/* Around a run, on its thread. The trail numbers the arguments from 0, in the order of their slots.
 */
void follow_begin(Following *following, Trail *trail);
void follow_end(Status status);
