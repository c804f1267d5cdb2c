/* Moves a batch of decoding sequences on by a step. */
#include "engines/map/named.h"
#include "ops/cache/slots.h"
#include "plan/arguments.h"
#include "plan/unaligned.h"
#include "plans_cache.h"

enum { TOKENS, POSITIONS, LENGTHS, SLOTS, UPDATED };
enum { SAMPLED = UPDATED, TABLES, DRAFTS, ACCEPTED, OPERANDS };

typedef struct Advance {
    Place places[OPERANDS];
    int64_t sequences, queries, each; /* `each` is a sequence's tokens */
    int64_t table_width, block_size;
    bool speculates;
} Advance;

/* The token's next position and slot. */
static Status locate(const Advance *job, LooseI64 *const *data, int64_t token, int64_t *position,
                     int64_t *slot) {
    int64_t sequence = token / job->each;
    *position = data[job->speculates ? POSITIONS : LENGTHS][token];
    int64_t given = *position;
    bool wraps =
        job->speculates && (__builtin_add_overflow(*position, data[ACCEPTED][sequence], position) ||
                            __builtin_add_overflow(*position, 1, position));
    if (wraps || *position < 0 || *position == INT64_MAX ||
        *position / job->block_size >= job->table_width) {
        return KERNEL_FAULT("%s holds %" PRId64 " at position %" PRId64 ", which leads outside the "
                            "%" PRId64 " blocks of %" PRId64 " in blockTables; widen the table",
                            job->speculates ? "inputPositions" : "seqLens", given, token,
                            job->table_width, job->block_size);
    }
    int64_t column = *position / job->block_size;
    int64_t block = data[TABLES][sequence * job->table_width + column];
    if (block < 0 || block >= INT64_MAX / job->block_size) {
        return KERNEL_FAULT("blockTables holds %" PRId64 " at [%" PRId64 ", %" PRId64
                            "]; use the number of a block",
                            block, sequence, column);
    }
    *slot = block * job->block_size + *position % job->block_size;
    return ACL_SUCCESS;
}

static int64_t next_token(const Advance *job, LooseI64 *const *data, int64_t token) {
    int64_t sequence = token / job->each, member = token % job->each;
    if (member > 0) {
        return data[DRAFTS][sequence * (job->each - 1) + member - 1];
    }
    int64_t last = token;
    while (last + 1 < token + job->each && data[SAMPLED][last + 1] >= 0) {
        last++;
    }
    return data[SAMPLED][last];
}

/* The first pass only checks, so that a fault leaves everything as it was. */
static Status run_advance(const void *parameters, const Work *work) {
    const Advance *job = parameters;
    LooseI64 *data[OPERANDS];
    for (int i = 0; i < OPERANDS; i++) {
        data[i] = work_data(work, job->places[i]);
    }
    for (int pass = 0; pass < 2; pass++) {
        for (int64_t token = 0; token < job->queries * job->each; token++) {
            int64_t position = 0, slot = 0;
            TRY(locate(job, data, token, &position, &slot));
            if (pass == 1) {
                data[TOKENS][token] = next_token(job, data, token);
                data[POSITIONS][token] = position;
                data[LENGTHS][token] = position + 1;
                data[SLOTS][token] = slot;
            }
        }
    }
    for (int64_t token = job->queries; token < job->sequences; token++) {
        data[TOKENS][token] = data[POSITIONS][token] = 0;
        data[SLOTS][token] = NO_SLOT;
    }
    return ACL_SUCCESS;
}

/* The positions are by now the new ones. */
static Status follow_advance(const void *parameters, const Work *work) {
    const Advance *job = parameters;
    const LooseI64 *positions = work_data(work, job->places[POSITIONS]);
    for (int64_t token = 0; token < job->queries * job->each; token++) {
        int64_t entry = token / job->each * job->table_width + positions[token] / job->block_size;
        trail_read(place_after(job->places[TABLES], 8 * entry), 8);
    }
    return ACL_SUCCESS;
}

static Status read_advance(const AdvanceStepArguments *args, Advance *job) {
    TRY(require_rank(args->block_tables, 2, 2));
    *job = (Advance){.sequences = args->num_seqs,
                     .queries = args->num_queries,
                     .each = 1,
                     .table_width = args->block_tables->dims[1],
                     .block_size = args->block_size,
                     .speculates = args->spec_token != NULL};
    TRY(require_supported(job->sequences, args->block_tables->dims[0], "numSeqs"));
    if (job->queries < (job->speculates ? job->sequences : 0) || job->queries > job->sequences) {
        return INVALID("numQueries is %" PRId64 "; use %snumSeqs, %" PRId64, job->queries,
                       job->speculates ? "" : "from 0 to ", job->sequences);
    }
    if (job->block_size < 1) {
        return INVALID("blockSize is %" PRId64 "; use 1 or more", job->block_size);
    }
    if (job->speculates != (args->accepted_num != NULL)) {
        return INVALID("only one of specToken and acceptedNum is given; give both or neither");
    }
    if (job->speculates) {
        TRY(require_rank(args->spec_token, 2, 2));
        job->each += args->spec_token->dims[1];
        TRY(require_shape(args->spec_token, SHAPE(job->sequences, job->each - 1)));
        TRY(require_shape(args->accepted_num, SHAPE(job->sequences)));
    }
    return require_shape(args->sampled_token_ids, SHAPE(job->queries, job->each));
}

Status plan_advance_step(Plan *plan, const AdvanceStepArguments *args) {
    Advance job;
    TRY(read_advance(args, &job));
    Tensor *updated[] = {args->input_tokens, args->input_positions, args->seq_lens,
                         args->slot_mapping};
    const Tensor *read[] = {args->sampled_token_ids, args->block_tables, args->spec_token,
                            args->accepted_num};
    Tensor staged[OPERANDS] = {0};
    for (int i = 0; i < OPERANDS; i++) {
        const Tensor *given = i < UPDATED ? updated[i] : read[i - UPDATED];
        if (i < UPDATED) {
            TRY(require_shape(given, SHAPE(job.sequences * job.each)));
        }
        if (given != NULL) {
            TRY((i == TABLES ? stage_named : stage_input)(plan, given, DT_I64, &staged[i]));
        }
        job.places[i] = staged[i].place;
    }
    /* Old tokens and slots are never read, nor is what the other form advances. */
    TRY(FOLLOWED_STEP(plan, run_advance, follow_advance, job, 1,
                      saturating_mul(128, tensor_count(&staged[TOKENS])), WRITES(&staged[TOKENS]),
                      WRITES(&staged[POSITIONS]), WRITES(staged[LENGTHS].place),
                      WRITES(&staged[SLOTS]), READS(&staged[job.speculates ? POSITIONS : LENGTHS]),
                      READS(&staged[SAMPLED]), NAMED(READS(&staged[TABLES])),
                      READS(&staged[DRAFTS]), READS(&staged[ACCEPTED])));
    for (int i = 0; i < UPDATED; i++) {
        TRY(plan_copy(plan, &staged[i], updated[i]));
    }
    return ACL_SUCCESS;
}
