/* An item is a run of one head's queries. */
#include "engines/attention/forward.h"

#include "engines/attention/query_run.h"

typedef struct Forward {
    Problem problem;
    RunOutputs outputs;
    int64_t run, runs;
} Forward;

static void attend(const Forward *step, const HeadContext *context, int64_t first,
                   const RunScratch *scratch) {
    const Problem *p = &step->problem;
    QueryRun run = begin_run(context, scratch, first, min_i64(step->run, p->queries - first));
    int64_t begin, end;
    find_run_keys(&run, &begin, &end);
    for (int64_t block = begin; block < end; block += TILE_KEYS) {
        meet_keys(&run, &(KeyRows){.first = block,
                                   .count = min_i64(TILE_KEYS, end - block),
                                   .keys = key_matrix(context, &p->key, block),
                                   .values = key_matrix(context, &p->value, block)});
    }
    finish_run(&run, &step->outputs);
}

static Status run_forward(const void *parameters, const Work *work) {
    const Forward *step = parameters;
    const Problem *problem = &step->problem;
    BumpAllocator allocator = {(uintptr_t)work->scratch};
    RunScratch scratch = take_run_scratch(&allocator, problem, step->run);
    for (int64_t item = work->begin; item < work->end; item++) {
        int64_t head = item / step->runs;
        HeadContext context = {problem, work, scratch.gemm, head / problem->heads,
                               head % problem->heads};
        /* Under a causal mask the last runs take longest, so they start first. */
        attend(step, &context, (step->runs - 1 - item % step->runs) * step->run, &scratch);
    }
    return ACL_SUCCESS;
}

Status plan_forward(Plan *plan, const Problem *problem, const Tensor *maxima, const Tensor *sums,
                    Tensor *out) {
    Forward step = {.problem = *problem};
    const Problem *p = &step.problem;
    Shape shape = output_shape(p);
    TRY(plan_output(plan, out, p->query.dtype, &shape));
    if (shape_product(&p->scores, 0, 3) == 0) {
        return ACL_SUCCESS;
    }
    TRY(require_some_size(p));
    step.outputs = (RunOutputs){like_query(p, out), query_heads(p, maxima), query_heads(p, sums),
                                NO_HEADS, STATISTIC_COPIES};
    TRY(choose_tiles(&step.problem));
    int64_t heads = p->batch * p->heads;
    step.run = choose_run(p, heads, p->queries);
    step.runs = ceil_div(p->queries, step.run);
    BumpAllocator allocator = {0};
    take_run_scratch(&allocator, p, step.run);
    return STEP(plan, run_forward, step, heads * step.runs,
                run_cost(p, min_i64(step.run, p->queries), p->keys), READS_PROBLEM(p), WRITES(out),
                WRITES(maxima), WRITES(sums), PER_THREAD((int64_t)allocator.next));
}

Status largest_forward_scratch(Problem problem, int64_t *bytes) {
    TRY(choose_tiles(&problem));
    BumpAllocator allocator = {0};
    take_run_scratch(&allocator, &problem, choose_run(&problem, 1, INT32_MAX));
    *bytes = (int64_t)allocator.next;
    return ACL_SUCCESS;
}
