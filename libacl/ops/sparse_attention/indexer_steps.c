#include "ops/sparse_attention/indexer_steps.h"

#include "engines/map/copy.h"
#include "ops/sparse_attention/kernels.h"
#include "ops/sparse_attention/ranking.h"

#include <math.h>
#include <string.h>

#define READS_INDEXER(i) READS_SCORING(&(i)->scoring), READS((i)->weights.place)

/* Each head's products stay in the scorer. */
static void index_tile(const Indexer *indexer, Scorer *scorer, const QueryGroup *group,
                       const KeyTile *tile, float scores[KEY_TILE]) {
    Matrix weights = group_matrix(scorer->work, &indexer->weights, group);
    score_tile(scorer, group, tile);
    memset(scores, 0, KEY_TILE * sizeof(float));
    for (int64_t row = 0; row < group->rows; row++) {
        SPARSE_KERNELS()->add_rectified(tile->count, scores, scorer->scores + row * KEY_TILE,
                                        *float_in_row(weights, row));
    }
}

/* Finds the best keys if `count` is positive, and otherwise the statistics. */
typedef struct Surveying {
    Indexer indexer;
    int64_t count;
    Heads indices, scores, maxima, sums;
} Surveying;

static void add_to_statistics(const Surveying *job, const Work *work, const QueryGroup *group,
                              int64_t count, float *scores) {
    LooseF32 *most = key_head_row(work, &job->maxima, group).data;
    LooseF32 *sum = key_head_row(work, &job->sums, group).data;
    float largest = SPARSE_KERNELS()->largest(count, scores, *most);
    *sum = *sum * expf(*most - largest) + SPARSE_KERNELS()->exponentiate(count, scores, largest, 1);
    *most = largest;
}

static Status survey(const Surveying *job, Scorer *scorer, QueryGroup *group, Ranking *ranking) {
    const Work *work = scorer->work;
    for (KeyTile tile;;) {
        TRY(next_tile(&job->indexer.scoring.selection, work, group, &tile));
        if (tile.count == 0) {
            break;
        }
        float scores[KEY_TILE];
        index_tile(&job->indexer, scorer, group, &tile, scores);
        if (job->count == 0) {
            add_to_statistics(job, work, group, tile.count, scores);
            continue;
        }
        for (int64_t i = 0; i < tile.count; i++) {
            offer_score(ranking, scores[i], tile.keys[i]);
        }
    }
    if (job->count > 0) {
        Matrix indices = key_head_row(work, &job->indices, group);
        Matrix scores = key_head_row(work, &job->scores, group);
        write_ranking(ranking, &indices, scores.dtype != DT_NONE ? &scores : NULL);
    }
    return ACL_SUCCESS;
}

static Status run_surveying(const void *parameters, const Work *work) {
    const Surveying *job = parameters;
    BumpAllocator allocator = {(uintptr_t)work->scratch};
    Scorer scorer = take_scorer(&allocator, &job->indexer.scoring, work);
    Ranking ranking = take_ranking(&allocator, job->count);
    for (int64_t item = work->begin; item < work->end; item++) {
        QueryGroup group;
        if (find_item_group(&job->indexer.scoring.selection, work, item, &group)) {
            TRY(survey(job, &scorer, &group, &ranking));
        }
    }
    return ACL_SUCCESS;
}

static Status plan_surveying(Plan *plan, const Surveying *job, const Tensor *first,
                             const Tensor *second) {
    const Scoring *scoring = &job->indexer.scoring;
    BumpAllocator allocator = {0};
    take_scorer(&allocator, scoring, NULL);
    take_ranking(&allocator, job->count);
    return FOLLOWED_STEP(plan, run_surveying, follow_scoring, *job,
                         count_groups(&scoring->selection), group_cost(scoring),
                         FOLLOWS_SCORING(scoring), READS(job->indexer.weights.place),
                         UPDATES(first), UPDATES(second), PER_THREAD((int64_t)allocator.next));
}

Status plan_best_keys(Plan *plan, const Indexer *indexer, Tensor *indices, Tensor *scores) {
    TRY(plan_selection_check(plan, &indexer->scoring.selection));
    TRY(plan_copy(plan, INTEGER(-1), indices));
    if (scores != NULL) {
        TRY(plan_copy(plan, REAL(-INFINITY), scores));
    }
    int64_t keys = max_i64(indexer->scoring.selection.keys.longest, 1);
    Surveying job = {.indexer = *indexer,
                     .count = min_i64(indices->dims[3], keys),
                     .indices = heads_of(indices),
                     .scores = heads_of(scores)};
    return plan_surveying(plan, &job, indices, scores);
}

Status plan_index_statistics(Plan *plan, const Indexer *indexer, Statistics *statistics) {
    const Selection *s = &indexer->scoring.selection;
    TRY(plan_empty_statistics(plan, s, s->key_heads, statistics));
    Surveying job = {.indexer = *indexer,
                     .maxima = heads_of(&statistics->maxima),
                     .sums = heads_of(&statistics->sums)};
    return plan_surveying(plan, &job, &statistics->maxima, &statistics->sums);
}

typedef struct Learning {
    Indexer indexer;
    bool has_teacher;
    Scoring teacher;
    Heads given, teacher_maxima, teacher_sums, maxima, sums;
    Heads query_sums, key_sums, weight_sums;
    Place losses;
} Learning;

/* Turns the indexer's scores into their gradients, and gives the tile's loss. */
static float compare(const Learning *job, Scorer *teacher, const QueryGroup *group,
                     const KeyTile *tile, float *scores) {
    const SparseKernels *kernels = SPARSE_KERNELS();
    const Selection *s = &job->teacher.selection;
    float target[KEY_TILE] = {0}, share = 1 / (float)(s->key_heads * s->sharing);
    QueryGroup heads = *group;
    heads.rows = s->sharing;
    for (heads.key_head = 0; heads.key_head < s->key_heads; heads.key_head++) {
        heads.head = heads.key_head * s->sharing;
        score_tile(teacher, &heads, tile);
        to_probabilities(teacher, &heads, tile, &job->teacher_maxima, &job->teacher_sums);
        for (int64_t row = 0; row < heads.rows; row++) {
            kernels->add_scaled(tile->count, target, teacher->scores + row * KEY_TILE, share);
        }
    }
    float most = *float_in_row(key_head_row(teacher->work, &job->maxima, group), 0);
    float sum = *float_in_row(key_head_row(teacher->work, &job->sums, group), 0);
    kernels->exponentiate(tile->count, scores, most, inverse_or_zero(sum));
    float loss = kernels->divergence(tile->count, target, scores);
    kernels->add_scaled(tile->count, scores, target, -1);
    return loss;
}

static Status learn(const Learning *job, Scorer scorers[2], const Share *share, QueryGroup *group,
                    double *loss) {
    Scorer *own = &scorers[0];
    Matrix weights = group_matrix(own->work, &job->indexer.weights, group);
    Matrix weight_sums = group_matrix(own->work, &job->weight_sums, group);
    for (KeyTile tile;;) {
        TRY(next_tile(&job->indexer.scoring.selection, own->work, group, &tile));
        if (tile.count == 0) {
            return ACL_SUCCESS;
        }
        float grads[KEY_TILE];
        if (job->has_teacher) {
            index_tile(&job->indexer, own, group, &tile, grads);
            *loss += (double)compare(job, &scorers[1], group, &tile, grads);
        } else {
            score_tile(own, group, &tile);
            Matrix given = key_head_row(own->work, &job->given, group);
            for (int64_t i = 0; i < tile.count; i++) {
                grads[i] = *(const LooseF32 *)matrix_at(&given, 0, tile.entries[i]);
            }
        }
        for (int64_t row = 0; row < group->rows; row++) {
            *float_in_row(weight_sums, row) += SPARSE_KERNELS()->differentiate_rectified(
                tile.count, own->scores + row * KEY_TILE, grads, *float_in_row(weights, row));
        }
        add_part_gradients(own, share, group, &tile, own->scores, PLAIN_PART, &job->query_sums,
                           &job->key_sums);
    }
}

static void take_scorers(BumpAllocator *allocator, const Learning *job, const Work *work,
                         Scorer scorers[2]) {
    scorers[0] = take_scorer(allocator, &job->indexer.scoring, work);
    scorers[1] = job->has_teacher ? take_scorer(allocator, &job->teacher, work) : scorers[0];
}

static Status run_learning(const void *parameters, const Work *work) {
    const Learning *job = parameters;
    const Selection *s = &job->indexer.scoring.selection;
    Scorer scorers[2];
    take_scorers(&(BumpAllocator){(uintptr_t)work->scratch}, job, work, scorers);
    for (int64_t item = work->begin; item < work->end; item++) {
        Share share = find_share(s, work, item);
        double loss = 0;
        for (int64_t number = share.number; number < share.groups; number += count_shares(s)) {
            QueryGroup group;
            if (find_group(s, work, share.sequence, share.key_head, number, &group)) {
                TRY(learn(job, scorers, &share, &group, &loss));
            }
        }
        ((LooseF32 *)work_data(work, job->losses))[item] = (float)loss;
    }
    return ACL_SUCCESS;
}

Status plan_indexer_sums(Plan *plan, const Indexer *indexer, const Lesson *lesson,
                         IndexerSums *sums) {
    const Selection *s = &indexer->scoring.selection;
    int64_t size = indexer->scoring.keys[PLAIN_PART].size, cost = share_cost(&indexer->scoring);
    TRY(plan_query_sums(plan, s, size, &sums->queries));
    TRY(plan_query_sums(plan, s, 1, &sums->weights));
    TRY(plan_key_sums(plan, s, size, &sums->keys));
    TRY(plan_temporary(plan, &sums->losses, DT_F32, SHAPE(count_share_items(s))));
    Learning job = {.indexer = *indexer,
                    .has_teacher = lesson->teacher != NULL,
                    .given = heads_of(lesson->given),
                    .query_sums = heads_of(&sums->queries),
                    .key_sums = heads_of(&sums->keys),
                    .weight_sums = heads_of(&sums->weights),
                    .losses = sums->losses.place};
    if (lesson->teacher != NULL) {
        job.teacher = *lesson->teacher;
        job.teacher_maxima = heads_of(&lesson->of_teacher->maxima);
        job.teacher_sums = heads_of(&lesson->of_teacher->sums);
        job.maxima = heads_of(&lesson->of_indexer->maxima);
        job.sums = heads_of(&lesson->of_indexer->sums);
        cost = saturating_mul(cost, job.teacher.selection.key_heads + 1);
    }
    BumpAllocator allocator = {0};
    take_scorers(&allocator, &job, NULL, (Scorer[2]){0});
    return STEP(plan, run_learning, job, count_share_items(s), cost, READS_INDEXER(indexer),
                READS_SCORING(&job.teacher), READS(lesson->given), READS(job.teacher_maxima.place),
                READS(job.teacher_sums.place), READS(job.maxima.place), READS(job.sums.place),
                UPDATES(&sums->queries), UPDATES(&sums->weights), UPDATES(&sums->keys),
                WRITES(&sums->losses), PER_THREAD((int64_t)allocator.next));
}
