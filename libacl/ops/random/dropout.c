/* Dropout and tosses of one coin, through a mask of one bit an element. */
#include "engines/map/map.h"
#include "engines/map/move.h"
#include "engines/map/stage.h"
#include "ops/random/draw.h"
#include "plan/arguments.h"
#include "plans_random.h"

#include <string.h>

enum { PADDED_BYTES = 16, ITEM_ELEMENTS = 1024, GROUP_BITS = 8 * MASK_GROUP_BYTES };

static Status require_bits(const Tensor *mask, int64_t elements) {
    if (tensor_count(mask) < ceil_div(elements, 8)) {
        return INVALID("%s has the shape %s; give it at least %" PRId64
                       " bytes, a bit for each of %" PRId64 " elements",
                       mask->name, SHAPE_TEXT(&mask->shape), ceil_div(elements, 8), elements);
    }
    return ACL_SUCCESS;
}

/* An item is a group of MASK_GROUP_BYTES. */
typedef struct MaskLoop {
    SequenceSource source;
    uint64_t threshold;
    Place mask;
    int64_t bytes;
    bool reads_prob; /* keep_prob is a float64, which stands in for the threshold */
    Place keep_prob;
} MaskLoop;

static Status run_mask(const void *parameters, const Work *work) {
    const MaskLoop *loop = parameters;
    const RandomKernels *kernels = RANDOM_KERNELS;
    const Sequence sequence = work_sequence(work, &loop->source);
    char *mask = work_data(work, loop->mask), group[MASK_GROUP_BYTES];
    uint64_t threshold = loop->threshold;
    if (loop->reads_prob) {
        double keep_prob = 0;
        TRY(work_keep_prob(work, loop->keep_prob, &keep_prob));
        threshold = word_threshold(1 - keep_prob);
    }
    for (int64_t item = work->begin; item < work->end; item++) {
        int64_t first = item * MASK_GROUP_BYTES;
        kernels->mask_group(sequence, item, threshold, group);
        memcpy(mask + first, group, min_i64(loop->bytes - first, MASK_GROUP_BYTES));
    }
    return ACL_SUCCESS;
}

/* `keep_prob` is null, or a float64 to use in place of args->prob. */
static Status plan_mask(Plan *plan, const DropoutGenMaskArguments *args, const Tensor *keep_prob) {
    Seeding seeding = {{args->seed, args->offset}, args->seed_tensor, args->offset_tensor};
    Tensor *out = args->out;
    Shape masked;
    TRY(read_shape(args->shape, DT_U8, "shape", &masked));
    TRY(require_probability(args->prob));
    int64_t elements = shape_count(&masked);
    if (out->state == TENSOR_PENDING) {
        TRY(plan_output(plan, out, DT_U8, SHAPE(round_up(ceil_div(elements, 8), PADDED_BYTES))));
    }
    TRY(require_bits(out, elements));
    Tensor mask;
    TRY(stage_output(plan, out, DT_U8, &mask));
    MaskLoop loop = {
        .threshold = word_threshold(args->prob), .mask = mask.place, .bytes = tensor_count(out)};
    TRY(read_seeding(seeding, &loop.source));
    if (keep_prob != NULL) {
        loop.reads_prob = true;
        loop.keep_prob = keep_prob->place;
    }
    TRY(STEP(plan, run_mask, loop, ceil_div(loop.bytes, MASK_GROUP_BYTES), 4096,
             READS(seeding.seed), READS(seeding.offset), READS(keep_prob), WRITES(&mask)));
    return plan_copy(plan, &mask, out);
}

Status plan_dropout_gen_mask(Plan *plan, const DropoutGenMaskArguments *args) {
    return plan_mask(plan, args, NULL);
}

Status plan_single_stateless_drop_out_gen_mask(Plan *plan,
                                               const SingleStatelessDropOutGenMaskArguments *args) {
    IntArray offset = args->offset;
    TRY(require_supported(args->seed1, 0, "seed1"));
    if (offset.count != 2 || offset.values[0] != 0) {
        return INVALID_ARGUMENT("offset", "is %s; give 0 and then the offset",
                                DIMS_TEXT(offset.values, offset.count));
    }
    Tensor keep_prob;
    TRY(read_one_element(args->keep_prob, &keep_prob));
    TRY(stage_input(plan, &keep_prob, DT_F64, &keep_prob));
    DropoutGenMaskArguments mask = {
        .shape = args->shape, .seed = args->seed, .offset = offset.values[1], .out = args->y};
    return plan_mask(plan, &mask, &keep_prob);
}

/* An item is a group of MASK_GROUP_BYTES. */
typedef struct TossLoop {
    Sequence sequence;
    uint64_t threshold;
    Place out;
    int64_t count, out_size;
    MapFunction *convert; /* null if `out` is bool */
} TossLoop;

/* Byte i is bit i of `bits`. */
static uint64_t bytes_of_bits(uint8_t bits) {
    const uint64_t ones = 0x0101010101010101, own_bit = 0x8040201008040201;
    return ((bits * ones & own_bit) + 0x7F * ones) >> 7 & ones;
}

static Status run_tosses(const void *parameters, const Work *work) {
    const TossLoop *loop = parameters;
    uint8_t group[MASK_GROUP_BYTES];
    uint64_t tosses[MASK_GROUP_BYTES];
    for (int64_t item = work->begin; item < work->end; item++) {
        int64_t first = item * GROUP_BITS, count = min_i64(loop->count - first, GROUP_BITS);
        RANDOM_KERNELS->mask_group(loop->sequence, item, loop->threshold, group);
        for (int i = 0; i < MASK_GROUP_BYTES; i++) {
            tosses[i] = bytes_of_bits(group[i]);
        }
        char *to = (char *)work_data(work, loop->out) + first * loop->out_size;
        if (loop->convert != NULL) {
            loop->convert(count, to, &(const void *){tosses});
        } else {
            memcpy(to, tosses, count);
        }
    }
    return ACL_SUCCESS;
}

/* The bits of dropout's mask: PyTorch draws this for dropout in place, and expects the same result
 * from the same seed. */
Status plan_inplace_bernoulli(Plan *plan, const InplaceBernoulliArguments *args) {
    Tensor *self = args->self, staged;
    TRY(require_shaped(self));
    TRY(require_probability(args->prob->value.real));
    TRY(stage_output(plan, self, self->dtype, &staged));
    TossLoop loop = {.sequence = {args->seed, args->offset},
                     .threshold = word_threshold(1 - args->prob->value.real),
                     .out = staged.place,
                     .count = tensor_count(self),
                     .out_size = dtype_size(self->dtype),
                     .convert = self->dtype != DT_BOOL
                                    ? CONVERT_KERNELS()->convert[DT_BOOL][self->dtype]
                                    : NULL};
    TRY(STEP(plan, run_tosses, loop, ceil_div(loop.count, GROUP_BITS), 8192, WRITES(&staged)));
    return plan_copy(plan, &staged, self);
}

/* An item is ITEM_ELEMENTS. */
typedef struct ApplyLoop {
    DType dtype;
    Place out, in, mask;
    int64_t count;
    double scale;
} ApplyLoop;

static Status run_apply(const void *parameters, const Work *work) {
    const ApplyLoop *loop = parameters;
    int64_t first = work->begin * ITEM_ELEMENTS, skip = first * dtype_size(loop->dtype);
    int64_t count = min_i64(work->end * ITEM_ELEMENTS, loop->count) - first;
    void *out = (char *)work_data(work, loop->out) + skip;
    const void *in = (char *)work_data(work, loop->in) + skip;
    const uint8_t *mask = (uint8_t *)work_data(work, loop->mask) + first / 8;
    if (loop->dtype != DT_F64) {
        RANDOM_KERNELS->apply_mask(loop->dtype, count, out, in, mask, (float)loop->scale);
        return ACL_SUCCESS;
    }
    const double factors[2] = {0, loop->scale};
    for (int64_t i = 0; i < count; i++) {
        ((StoredReal *)out)[i] = ((const StoredReal *)in)[i] * factors[mask[i / 8] >> i % 8 & 1];
    }
    return ACL_SUCCESS;
}

Status plan_dropout_do_mask(Plan *plan, const DropoutDoMaskArguments *args) {
    const Tensor *self = args->self;
    const Tensor *mask = args->mask;
    Tensor *out = args->out;
    TRY(require_probability(args->prob));
    double scale = args->prob < 1 ? 1 / (1 - args->prob) : 0;
    if (mask->dtype == DT_BOOL) {
        TRY(require_shape(mask, &self->shape));
        return MAP_AS(plan, masked_scale, self->dtype, out, self, mask, REAL(scale));
    }
    TRY(require_bits(mask, tensor_count(self)));
    TRY(plan_output(plan, out, self->dtype, &self->shape));
    Tensor bits, in = *self, result;
    TRY(stage_input(plan, mask, DT_U8, &bits));
    TRY(stage_output(plan, out, self->dtype, &result));
    if (!tensor_is_contiguous(self)) {
        TRY(plan_copy(plan, self, &result));
        in = result;
    }
    ApplyLoop loop = {self->dtype, result.place, in.place, bits.place, tensor_count(self), scale};
    TRY(STEP(plan, run_apply, loop, ceil_div(loop.count, ITEM_ELEMENTS),
             (int64_t)ITEM_ELEMENTS * 2 * dtype_size(self->dtype), READS(&in), READS(&bits),
             WRITES(&result)));
    return plan_copy(plan, &result, out);
}
