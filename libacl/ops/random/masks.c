/* Dropout for single operators, which bring no offset into their seed's sequence. */
#include "ops/random/masks.h"

#include "engines/map/map.h"
#include "engines/map/stage.h"
#include "ops/logic/where.h"
#include "ops/random/draw.h"
#include "plan/arguments.h"
#include "plans_random.h"

#include <stdatomic.h>

static Status require_bytes(const Tensor *mask, int64_t count) {
    return tensor_count(mask) >= count
               ? ACL_SUCCESS
               : INVALID_ARGUMENT(mask->name,
                                  "has the shape %s; give it a byte for each of %" PRId64
                                  " elements",
                                  SHAPE_TEXT(&mask->shape), count);
}

static Status make_mask(const Draw *draw, const Batch *batch) {
    double keep_prob = 0;
    TRY(work_keep_prob(batch->work, draw->weights.place, &keep_prob));
    const uint64_t threshold = word_threshold(keep_prob);
    const uint32_t *words = batch->words;
    uint8_t *out = batch->out;
    for (int64_t i = 0, count = batch->count; i < count; i++) {
        out[i] = words[i] < threshold;
    }
    return ACL_SUCCESS;
}

/* Clients pass the same seeds in every call, and expect another mask each time. */
static int64_t next_seed(int64_t seed, int64_t seed2) {
    static _Atomic uint64_t masks_made;
    const uint64_t odd = 0x9E3779B97F4A7C15;
    uint64_t turn = atomic_fetch_add(&masks_made, 1) + 1;
    return (int64_t)((uint64_t)seed + ((uint64_t)seed2 * odd + turn) * odd);
}

Status plan_single_drop_out_gen_mask_v3(Plan *plan, const SingleDropOutGenMaskV3Arguments *args) {
    Shape masked;
    Tensor keep_prob;
    TRY(read_shape(args->shape, DT_U8, "shape", &masked));
    TRY(require_bytes(args->y, shape_count(&masked)));
    TRY(read_one_element(args->keep_prob, &keep_prob));
    TRY(stage_input(plan, &keep_prob, DT_F64, &keep_prob));
    Draw draw = {make_mask, host_seeding(next_seed(args->seed, args->seed2), 0), DT_U8, 1,
                 .weights = {.place = keep_prob.place}};
    return plan_draw(plan, &draw, args->y);
}

Status plan_byte_mask(Plan *plan, const Tensor *x, const Tensor *mask, const Tensor *scale,
                      Tensor *out) {
    Tensor bytes;
    TRY(require_bytes(mask, tensor_count(x)));
    TRY(stage_input(plan, mask, mask->dtype, &bytes));
    tensor_set_shape(&bytes, &x->shape);
    return MAP_AS(plan, masked_scale, dtype_promote(x->dtype, DT_F32), out, x, &bytes, scale);
}

Status plan_bit_mask(Plan *plan, const Tensor *x, const Tensor *mask, double drop_prob,
                     Tensor *out) {
    return plan_dropout_do_mask(
        plan, &(DropoutDoMaskArguments){.self = x, .mask = mask, .prob = drop_prob, .out = out});
}

Status plan_new_bit_mask(Plan *plan, int64_t count, double drop_prob, Tensor *mask) {
    return plan_dropout_gen_mask(
        plan, &(DropoutGenMaskArguments){
                  .shape = {&count, 1}, .prob = drop_prob, .seed = next_seed(0, 0), .out = mask});
}

Status require_keep_prob(double keep_prob, const char *name) {
    return keep_prob >= 0 && keep_prob <= 1
               ? ACL_SUCCESS
               : INVALID_ARGUMENT(name, "is %g; give from 0 to 1", keep_prob);
}

/* 1 / keep_prob, or 0 if nothing is kept. */
static Status plan_scale(Plan *plan, const Tensor *keep_prob, Tensor *scale) {
    Tensor prob, keeps = TEMPORARY;
    *scale = TEMPORARY;
    TRY(read_one_element(keep_prob, &prob));
    TRY(MAP_AS(plan, reciprocal, dtype_promote(prob.dtype, DT_F32), scale, &prob));
    TRY(MAP(plan, ne, &keeps, &prob, REAL(0)));
    return plan_where(plan, scale->dtype, &keeps, scale, REAL(0), scale);
}

Status plan_single_drop_out_do_mask_v3(Plan *plan, const SingleDropOutDoMaskV3Arguments *args) {
    Tensor scale;
    TRY(plan_scale(plan, args->keep_prob, &scale));
    return plan_byte_mask(plan, args->x, args->mask, &scale, args->y);
}

Status plan_single_drop_out_do_mask(Plan *plan, const SingleDropOutDoMaskArguments *args) {
    Tensor scale;
    TRY(plan_scale(plan, args->keep_prob, &scale));
    TRY(plan_bit_mask(plan, args->x, args->mask, 0, args->y));
    return MAP_AS(plan, mul, dtype_promote(args->x->dtype, DT_F32), args->y, args->y, &scale);
}
