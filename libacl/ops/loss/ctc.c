/* Connectionist temporal classification, in float64. An item is one sequence of the batch. Its
 * states are its targets, with a blank before, between and after them. */
#include "engines/indices/indices.h"
#include "engines/map/stage.h"
#include "ops/loss/loss.h"
#include "plan/arguments.h"
#include "plans_loss.h"

#include <math.h>

typedef struct Ctc {
    Place log_probs, targets, loss, alpha, grad_output, grad_input, beta;
    const int64_t *input_lengths, *target_lengths;
    int64_t times, batch, classes, blank;
    int64_t width;      /* of a row of alpha */
    int64_t target_row; /* negative if the targets are joined end to end */
    bool zero_infinity;
} Ctc;

typedef struct Item {
    int64_t index, times, states;
    const Label *targets;
    const Real *log_probs;
    Real *alpha;
} Item;

typedef Status ItemFunction(const Ctc *ctc, const Work *work, const Item *item);

static Status each_item(const Ctc *ctc, const Work *work, ItemFunction *function) {
    const Label *targets = work_data(work, ctc->targets);
    for (int64_t i = 0; i < work->end; i++) {
        if (i >= work->begin) {
            Item item = {.index = i,
                         .times = ctc->input_lengths[i],
                         .states = 2 * ctc->target_lengths[i] + 1,
                         .targets = targets,
                         .log_probs = (Real *)work_data(work, ctc->log_probs) + i * ctc->classes,
                         .alpha =
                             (Real *)work_data(work, ctc->alpha) + i * ctc->times * ctc->width};
            TRY(function(ctc, work, &item));
        }
        targets += ctc->target_row < 0 ? ctc->target_lengths[i] : ctc->target_row;
    }
    return ACL_SUCCESS;
}

static int64_t label_of(const Ctc *ctc, const Item *item, int64_t state) {
    return state % 2 == 0 ? ctc->blank : index_within(item->targets[state / 2], ctc->classes);
}

static double log_sum(double a, double b, double c) {
    double low = a < b ? a : b, high = a < b ? b : a;
    double middle = high < c ? high : c, top = high < c ? c : high;
    return top == -INFINITY ? a + b + c : top + log(1 + exp(low - top) + exp(middle - top));
}

/* The total of the states in `row` that lead to `state`, which lie in the direction `side`. A path
 * may skip the blank between two different targets. */
static double arrivals(const Ctc *ctc, const Item *item, const Real *row, int64_t state, int side) {
    int64_t near = state + side, far = near + side;
    bool skips =
        far >= 0 && far < item->states && label_of(ctc, item, far) != label_of(ctc, item, state);
    return log_sum(row[state], near >= 0 && near < item->states ? row[near] : -INFINITY,
                   skips ? row[far] : -INFINITY);
}

static Status check_item(const Ctc *ctc, const Work *work, const Item *item) {
    (void)work;
    for (int64_t i = 0; i < item->states / 2; i++) {
        if (item->targets[i] < 0 || item->targets[i] >= ctc->classes) {
            return KERNEL_FAULT("targets holds %" PRId64 "; use classes from 0 to %" PRId64,
                                item->targets[i], ctc->classes - 1);
        }
    }
    return ACL_SUCCESS;
}

static Status forward_item(const Ctc *ctc, const Work *work, const Item *item) {
    for (int64_t i = 0; i < ctc->times * ctc->width; i++) {
        item->alpha[i] = -INFINITY;
    }
    double total = item->states == 1 ? 0 : -INFINITY;
    for (int64_t time = 0; time < item->times; time++) {
        const Real *log_probs = item->log_probs + time * ctc->batch * ctc->classes;
        Real *row = item->alpha + time * ctc->width;
        for (int64_t state = 0; state < min_i64(item->states, 2 * time + 2); state++) {
            double before = time > 0 ? arrivals(ctc, item, row - ctc->width, state, -1) : 0;
            row[state] = before + log_probs[label_of(ctc, item, state)];
        }
        if (time == item->times - 1) {
            total = arrivals(ctc, item, row, item->states - 1, -1);
        }
    }
    ((Real *)work_data(work, ctc->loss))[item->index] = -total;
    return ACL_SUCCESS;
}

/* As in PyTorch, this is the gradient for the scores that a log-softmax made logProbs from. */
static Status backward_item(const Ctc *ctc, const Work *work, const Item *item) {
    double loss = ((Real *)work_data(work, ctc->loss))[item->index];
    double scale = ((Real *)work_data(work, ctc->grad_output))[item->index];
    int64_t times = loss == INFINITY && ctc->zero_infinity ? 0 : item->times;
    Real *beta = (Real *)work_data(work, ctc->beta) + item->index * ctc->width;
    scale = loss == INFINITY ? NAN : scale;
    for (int64_t time = ctc->times - 1; time >= 0; time--) {
        int64_t first = time * ctc->batch * ctc->classes;
        const Real *log_probs = item->log_probs + first, *alpha = item->alpha + time * ctc->width;
        Real *grad = (Real *)work_data(work, ctc->grad_input) + first + item->index * ctc->classes;
        for (int64_t i = 0; i < ctc->classes; i++) {
            grad[i] = time < times ? exp(log_probs[i]) * scale : 0;
        }
        for (int64_t state = 0; time < times && state < item->states; state++) {
            int64_t label = label_of(ctc, item, state);
            double at_end = state >= item->states - 2 ? 0 : -INFINITY;
            double after = time < times - 1 ? arrivals(ctc, item, beta, state, 1) : at_end;
            beta[state] = after + log_probs[label];
            grad[label] -= exp(alpha[state] + after + loss) * scale;
        }
    }
    return ACL_SUCCESS;
}

static Status run_check(const void *parameters, const Work *work) {
    return each_item(parameters, work, check_item);
}

static Status run_forward(const void *parameters, const Work *work) {
    return each_item(parameters, work, forward_item);
}

static Status run_backward(const void *parameters, const Work *work) {
    return each_item(parameters, work, backward_item);
}

/* With `joined`, the limit is on the lengths' sum. */
static Status require_lengths(IntArray lengths, const char *name, int64_t batch, int64_t limit,
                              bool joined) {
    if (lengths.count != batch) {
        return INVALID("%s has %" PRId64 " values; give one for each of %" PRId64 " sequences",
                       name, lengths.count, batch);
    }
    for (int64_t i = 0; i < batch; i++) {
        if (lengths.values[i] < 0 || lengths.values[i] > limit) {
            return INVALID("%s[%" PRId64 "] is %" PRId64 "; use a length from 0 to %" PRId64, name,
                           i, lengths.values[i], limit);
        }
        limit -= joined ? lengths.values[i] : 0;
    }
    return ACL_SUCCESS;
}

/* Stages and checks the inputs that both directions take. `width` is the least that alpha needs. */
static Status plan_inputs(Plan *plan, const Tensor *log_probs, const Tensor *targets,
                          IntArray input_lengths, IntArray target_lengths, int64_t blank,
                          Ctc *ctc) {
    TRY(require_rank(log_probs, 3, 3));
    TRY(require_rank(targets, 1, 2));
    bool joined = targets->rank == 1;
    *ctc = (Ctc){.input_lengths = input_lengths.values,
                 .target_lengths = target_lengths.values,
                 .times = log_probs->dims[0],
                 .batch = log_probs->dims[1],
                 .classes = log_probs->dims[2],
                 .blank = blank,
                 .width = 1,
                 .target_row = joined ? -1 : targets->dims[1]};
    if (blank < 0 || blank >= ctc->classes) {
        return INVALID("blank is %" PRId64 "; use one of the %" PRId64 " classes of logProbs",
                       blank, ctc->classes);
    }
    if (!joined) {
        TRY(require_shape(targets, SHAPE(ctc->batch, ctc->target_row)));
    }
    TRY(require_lengths(input_lengths, "inputLengths", ctc->batch, ctc->times, false));
    TRY(require_lengths(target_lengths, "targetLengths", ctc->batch, targets->dims[!joined],
                        joined));
    Tensor wide, labels;
    TRY(stage_input(plan, log_probs, DT_F64, &wide));
    TRY(stage_input(plan, targets, DT_I64, &labels));
    for (int64_t i = 0; i < ctc->batch; i++) {
        ctc->width = max_i64(ctc->width, 2 * target_lengths.values[i] + 1);
    }
    ctc->log_probs = wide.place;
    ctc->targets = labels.place;
    return STEP(plan, run_check, *ctc, ctc->batch, ctc->width, CHECKS(&labels));
}

/* Clients pad the rows of alpha. */
static Shape read_alpha_shape(const Tensor *log_alpha, Ctc *ctc) {
    if (log_alpha->state == TENSOR_STORED && log_alpha->rank == 3) {
        ctc->width = max_i64(ctc->width, log_alpha->dims[2]);
    }
    return *SHAPE(ctc->batch, ctc->times, ctc->width);
}

enum { STATE_COST = 256 };

Status plan_ctc_loss(Plan *plan, const CtcLossArguments *args) {
    Tensor *log_alpha = args->log_alpha;
    Ctc ctc;
    TRY(plan_inputs(plan, args->log_probs, args->targets, args->input_lengths, args->target_lengths,
                    args->blank, &ctc));
    Shape alpha_shape = read_alpha_shape(log_alpha, &ctc);
    TRY(plan_output(plan, args->neg_log_likelihood, args->log_probs->dtype, SHAPE(ctc.batch)));
    TRY(plan_output(plan, log_alpha, args->log_probs->dtype, &alpha_shape));
    Tensor loss, alpha;
    TRY(stage_output(plan, args->neg_log_likelihood, DT_F64, &loss));
    TRY(stage_output(plan, log_alpha, DT_F64, &alpha));
    ctc.loss = loss.place;
    ctc.alpha = alpha.place;
    TRY(STEP(plan, run_forward, ctc, ctc.batch, ctc.times * ctc.width * STATE_COST,
             READS(ctc.log_probs), READS(ctc.targets), WRITES(&loss), WRITES(&alpha)));
    TRY(plan_copy(plan, &loss, args->neg_log_likelihood));
    return plan_copy(plan, &alpha, log_alpha);
}

Status plan_ctc_loss_backward(Plan *plan, const CtcLossBackwardArguments *args) {
    Ctc ctc;
    TRY(plan_inputs(plan, args->log_probs, args->targets, args->input_lengths, args->target_lengths,
                    args->blank, &ctc));
    Shape alpha_shape = read_alpha_shape(args->log_alpha, &ctc);
    TRY(require_shape(args->log_alpha, &alpha_shape));
    TRY(require_shape(args->neg_log_likelihood, SHAPE(ctc.batch)));
    TRY(require_shape(args->grad_output, SHAPE(ctc.batch)));
    TRY(plan_output(plan, args->grad_input, args->log_probs->dtype, &args->log_probs->shape));
    Tensor scale, loss, alpha, beta, grad;
    TRY(stage_input(plan, args->grad_output, DT_F64, &scale));
    TRY(stage_input(plan, args->neg_log_likelihood, DT_F64, &loss));
    TRY(stage_input(plan, args->log_alpha, DT_F64, &alpha));
    TRY(plan_temporary(plan, &beta, DT_F64, SHAPE(ctc.batch, ctc.width)));
    TRY(stage_output(plan, args->grad_input, DT_F64, &grad));
    ctc.grad_output = scale.place;
    ctc.loss = loss.place;
    ctc.alpha = alpha.place;
    ctc.beta = beta.place;
    ctc.grad_input = grad.place;
    ctc.zero_infinity = args->zero_infinity;
    TRY(STEP(plan, run_backward, ctc, ctc.batch, ctc.times * (ctc.width + ctc.classes) * STATE_COST,
             READS(ctc.log_probs), READS(ctc.targets), READS(&scale), READS(&loss), READS(&alpha),
             WRITES(&grad), SCRATCH(&beta)));
    return plan_copy(plan, &grad, args->grad_input);
}
