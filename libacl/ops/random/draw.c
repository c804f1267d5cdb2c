#include "ops/random/draw.h"

#include "engines/map/move.h"
#include "engines/map/stage.h"
#include "plan/arguments.h"

enum { BATCH_WORDS = 1024 };

Status read_seeding(Seeding seeding, SequenceSource *source) {
    *source = (SequenceSource){.sequence = seeding.sequence, .reads_device = seeding.seed != NULL};
    if (source->reads_device) {
        Tensor seed, offset;
        TRY(read_one_element(seeding.seed, &seed));
        TRY(read_one_element(seeding.offset, &offset));
        source->seed = seed.place;
        source->offset = offset.place;
    }
    return ACL_SUCCESS;
}

Sequence work_sequence(const Work *work, const SequenceSource *source) {
    Sequence sequence = source->sequence;
    if (source->reads_device) {
        sequence.seed += *(const StoredInteger *)work_data(work, source->seed);
        sequence.offset += *(const StoredInteger *)work_data(work, source->offset);
    }
    return sequence;
}

/* An item is a batch. */
typedef struct DrawLoop {
    Draw draw;
    Place out;
    int64_t count, out_size;
    MapFunction *convert; /* null if `out` has the draw's type */
    SequenceSource source;
} DrawLoop;

static Status run_draw(const void *parameters, const Work *work) {
    const DrawLoop *loop = parameters;
    const Draw *draw = &loop->draw;
    const int64_t capacity = BATCH_WORDS / draw->words;
    _Alignas(64) uint32_t words[BATCH_WORDS];
    _Alignas(64) char made[BATCH_WORDS * sizeof(double)];
    const Sequence sequence = work_sequence(work, &loop->source);
    char *out = work_data(work, loop->out);
    for (int64_t item = work->begin; item < work->end; item++) {
        int64_t first = item * capacity, count = min_i64(loop->count - first, capacity);
        RANDOM_KERNELS->words(sequence, item * BATCH_WORDS, count * draw->words, words);
        char *to = out + first * loop->out_size;
        TRY(draw->make(draw, &(Batch){work, words, first, count, loop->convert ? made : to}));
        if (loop->convert != NULL) {
            loop->convert(count, to, &(const void *){made});
        }
    }
    return ACL_SUCCESS;
}

Status plan_draw(Plan *plan, const Draw *draw, Tensor *out) {
    Tensor staged;
    MapFunction *convert =
        out->dtype != draw->dtype ? CONVERT_KERNELS()->convert[draw->dtype][out->dtype] : NULL;
    TRY(stage_output(plan, out, convert != NULL ? out->dtype : draw->dtype, &staged));
    DrawLoop loop = {.draw = *draw,
                     .out = staged.place,
                     .count = tensor_count(out),
                     .out_size = dtype_size(staged.dtype),
                     .convert = convert};
    TRY(read_seeding(draw->seeding, &loop.source));
    TRY(STEP(plan, run_draw, loop, ceil_div(loop.count, BATCH_WORDS / draw->words),
             (int64_t)BATCH_WORDS * 32, READS(draw->seeding.seed), READS(draw->seeding.offset),
             READS(draw->weights.place), WRITES(&staged)));
    return plan_copy(plan, &staged, out);
}

Status require_probability(double prob) {
    return prob >= 0 && prob <= 1 ? ACL_SUCCESS
                                  : INVALID("prob is %g; give a probability, from 0 to 1", prob);
}

Status require_shaped(const Tensor *out) {
    if (out->state == TENSOR_PENDING) {
        return INVALID("%s has no shape; give a tensor of the shape to fill", out->name);
    }
    return ACL_SUCCESS;
}
