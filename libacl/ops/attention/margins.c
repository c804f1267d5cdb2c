/* What GetMaxWorkspaceSize adds in the layout TND: the most that any one sequence can need. That is
 * enough, because a sequence's temporaries die before the next one's begin. */
#include "engines/attention/backward.h"
#include "engines/attention/forward.h"
#include "plan/arguments.h"
#include "plans_attention.h"
#include "settings/settings.h"

enum { PADDING = 4096 }; /* more than the gap between two temporaries */

static int64_t room_for(int64_t copies, int64_t bytes) {
    return saturating_mul(copies, saturating_add(bytes, PADDING));
}

static Status read_head_sizes(const TrainingArguments *args, Problem *problem) {
    const Tensor *other = args->sink != NULL ? args->sink : args->query_rope;
    if (other != NULL) {
        return INVALID("%s is given, for which no largest workspace is known; pass null, or use "
                       "GetWorkspaceSize",
                       other->name);
    }
    *problem = empty_problem(1);
    problem->key_size = args->query->dims[2];
    problem->value_size = args->value->dims[2];
    return ACL_SUCCESS;
}

/* A mask is copied unless its rows are contiguous, and an earlier copy can leave a hole. */
static int64_t with_masks(const TrainingArguments *args, int64_t scratch) {
    const Tensor *mask = args->atten_mask;
    bool is_copied = mask != NULL && mask->strides[1] != 1;
    return saturating_add(room_for(settings()->threads, scratch),
                          room_for(2, is_copied ? tensor_count(mask) : 0));
}

Status training_margin(const TrainingArguments *args, int64_t *bytes) {
    Problem problem;
    int64_t scratch = 0;
    TRY(read_head_sizes(args, &problem));
    TRY(largest_forward_scratch(problem, &scratch));
    *bytes = with_masks(args, scratch);
    return ACL_SUCCESS;
}

Status training_gradients_margin(const TrainingArguments *args, int64_t *bytes) {
    Problem problem;
    int64_t scratch = 0;
    TRY(read_head_sizes(args, &problem));
    TRY(backward_scratch(problem, &scratch));
    int64_t parts = count_dq_parts(args->key->dims[1], args->key->dims[0]);
    int64_t part = saturating_mul(tensor_count(args->query), sizeof(float));
    *bytes = saturating_add(with_masks(args, scratch), room_for(parts, part));
    return ACL_SUCCESS;
}
