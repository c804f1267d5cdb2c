/* Plans made by hand, with declarations that are right and wrong. */
#include "harness.h"

#include "exec/declarations.h"
#include "plan/steps.h"
#include "settings/settings.h"
#include "tensor/view.h"

enum { LENGTH = 1024, BYTES = 4 * LENGTH };

static Executor *executor;
static Plan *plan;
static Tensor in, inout;
static char *workspace;

static void begin(void) {
    OK(settings_load());
    OK(executor_create(NULL, 2, &executor));
    plan = &executor->plan;
    in = (Tensor){.name = "in", .dtype = DT_I32};
    tensor_set_shape(&in, SHAPE(LENGTH));
    inout = in;
    inout.name = "inout";
    executor_bind(executor, &in, &(Parameter){.role = ROLE_IN}, 0);
    executor_bind(executor, &inout, &(Parameter){.role = ROLE_INOUT}, 0);
}

static Tensor temporary(int64_t length) {
    Tensor tensor;
    OK(plan_temporary(plan, &tensor, DT_I32, SHAPE(length)));
    return tensor;
}

static Status finish(void) {
    return declarations_apply(executor);
}

static void run(void) {
    static int32_t arguments[2][LENGTH];
    OK(finish());
    char **bases = calloc(plan_base_count(plan), sizeof *bases);
    bases[SLOT_WORKSPACE] = workspace = malloc((size_t)plan->workspace_size + 1);
    bases[SLOT_ARGUMENTS] = (char *)arguments[0];
    bases[SLOT_ARGUMENTS + 1] = (char *)arguments[1];
    OK(plan_run(plan, bases));
    free(workspace);
    free((void *)bases);
}

/* Each temporary holds the number of its slot in every element. */
static Status fill(const void *parameters, const Work *work) {
    const Tensor *tensor = parameters;
    int32_t *values = work_data(work, tensor->place);
    for (int64_t i = 0; i < tensor->dims[0]; i++) {
        values[i] = tensor->place.slot;
    }
    return ACL_SUCCESS;
}

static Status verify(const void *parameters, const Work *work) {
    const Tensor *tensor = parameters;
    const int32_t *values = work_data(work, tensor->place);
    for (int64_t i = 0; i < tensor->dims[0]; i++) {
        IS(tensor->place.slot, values[i]);
    }
    return ACL_SUCCESS;
}

static Status never(const void *parameters, const Work *work) {
    (void)parameters, (void)work;
    return KERNEL_FAULT("a step ran that nothing needs");
}

static void touch_second_temporary(bool declares_it) {
    begin();
    Tensor first = temporary(LENGTH), second = temporary(LENGTH);
    OK(STEP(plan, fill, first, 1, 1, WRITES(&first)));
    OK(STEP(plan, fill, second, 1, 1, WRITES(&second)));
    OK(STEP(plan, verify, second, 1, 1, CHECKS(&first), READS(declares_it ? &second : NULL)));
    OK(STEP(plan, verify, second, 1, 1, CHECKS(&second)));
    run();
}

CASE(a_declared_temporary_is_reached) {
    touch_second_temporary(true);
}

CASE(crash_at_an_undeclared_temporary) {
    touch_second_temporary(false);
}

CASE(crash_at_an_undeclared_argument) {
    begin();
    Tensor own = temporary(LENGTH);
    OK(STEP(plan, fill, own, 1, 1, WRITES(&own)));
    OK(STEP(plan, fill, inout, 1, 1, CHECKS(&own)));
    run();
}

CASE(a_view_stays_within_its_temporary) {
    begin();
    Tensor own = temporary(LENGTH), past = view_slice(&own, 0, 1, LENGTH, 1);
    Tensor before = view_slice(&own, 0, 0, 2, -1);
    IS(ACL_ERROR_INTERNAL_ERROR, STEP(plan, fill, past, 1, 1, WRITES(&past)));
    SAYS("[4, 4100) of a temporary, which has [0, 4096)");
    IS(ACL_ERROR_INTERNAL_ERROR, STEP(plan, fill, before, 1, 1, WRITES(&before)));
    SAYS("[-4, 4)");
}

CASE(a_view_stays_within_its_argument) {
    begin();
    Tensor past = view_slice(&inout, 0, 1, LENGTH, 1);
    OK(STEP(plan, fill, past, 1, 1, WRITES(&past)));
    IS(ACL_ERROR_INTERNAL_ERROR, finish());
    SAYS("[4, 4100) of inout");
}

CASE(an_input_is_not_written) {
    begin();
    OK(STEP(plan, fill, in, 1, 1, WRITES(&in)));
    IS(ACL_ERROR_INTERNAL_ERROR, finish());
    SAYS("writes the input in");
}

CASE(a_temporary_is_written_before_it_is_read) {
    begin();
    Tensor own = temporary(LENGTH);
    OK(STEP(plan, verify, own, 1, 1, READS(&own), WRITES(&inout)));
    IS(ACL_ERROR_INTERNAL_ERROR, finish());
    SAYS("no earlier step writes");
}

CASE(a_step_has_a_result_or_a_check) {
    begin();
    IS(ACL_ERROR_INTERNAL_ERROR, STEP(plan, verify, in, 1, 1, READS(&in)));
    SAYS("no result and no check");
}

CASE(steps_that_lead_only_to_empty_views_are_left_out) {
    begin();
    Tensor staged = temporary((int64_t)1 << 50), none = view_slice(&inout, 0, 0, 0, 1);
    OK(STEP(plan, never, staged, 1, 1, READS(&in), WRITES(&staged)));
    OK(STEP(plan, never, none, 1, 1, READS(&staged), WRITES(&none)));
    run();
    IS(0, plan->workspace_size);
    CHECK(binding_is_ignored(&executor->bindings[0]));
}

CASE(an_inout_is_ignored_only_if_all_of_it_is_replaced) {
    begin();
    Tensor ends = view_slice(&inout, 0, 0, 2, LENGTH - 1);
    OK(STEP(plan, fill, ends, 1, 1, WRITES(&ends), WRITES(inout.place)));
    OK(finish());
    IS(EFFECT_UPDATES, executor->bindings[1].effect);
    OK(STEP(plan, fill, inout, 1, 1, WRITES(&inout)));
    OK(finish());
    IS(EFFECT_WRITES, executor->bindings[1].effect);
}

CASE(a_step_that_is_left_out_does_not_join_its_neighbours) {
    begin();
    Tensor own = temporary(LENGTH), unused = temporary(LENGTH);
    OK(STEP(plan, fill, own, 1, 1, WRITES(&own)));
    Siblings siblings = siblings_begin(plan);
    OK(STEP(plan, never, unused, 1, 1, WRITES(&unused)));
    siblings_join(plan, &siblings);
    OK(STEP(plan, verify, own, 1, 1, CHECKS(&own)));
    siblings_join(plan, &siblings);
    run();
    CHECK(!plan->last->joins_previous);
}

CASE(a_long_chain_needs_room_for_two) {
    begin();
    Tensor from = in;
    for (int i = 0; i < 100000; i++) {
        Tensor to = temporary(LENGTH);
        OK(STEP(plan, fill, to, 1, 1, READS(&from), WRITES(&to)));
        from = to;
    }
    OK(STEP(plan, verify, from, 1, 1, CHECKS(&from)));
    OK(finish());
    IS(2 * BYTES + RED_ZONE, plan->workspace_size);
}

static Status use_thread_scratch(const void *parameters, const Work *work) {
    size_t bytes = *(const size_t *)parameters;
    IS(work->worker * (BYTES + 64), (char *)work->scratch - workspace);
    memset(work->scratch, 1, bytes);
    return ACL_SUCCESS;
}

CASE(siblings_share_the_largest_thread_scratch) {
    begin();
    Siblings siblings = siblings_begin(plan);
    for (int i = 0; i < 100; i++) {
        size_t bytes = i == 50 ? BYTES + 1 : BYTES - i;
        OK(STEP(plan, use_thread_scratch, bytes, 10, 1 << 20, CHECKS(&in),
                PER_THREAD((int64_t)bytes)));
        siblings_join(plan, &siblings);
    }
    run();
    IS((BYTES + 64) * settings()->threads, plan->workspace_size);
}

static uint64_t random_below(uint64_t limit) {
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (state >> 33) % limit;
}

/* Loops of siblings replace some of the living temporaries, and verify the old ones a last time. */
CASE(temporaries_keep_their_values_while_others_come_and_go) {
    enum { LIVING = 40, LOOPS = 2000, LONGEST = 1 << 11 };
    begin();
    Tensor living[LIVING] = {0};
    for (int loop = 0; loop < LOOPS; loop++) {
        Siblings siblings = siblings_begin(plan);
        for (uint64_t i = random_below(LIVING); i < LIVING; i += 1 + random_below(LIVING)) {
            Tensor old = living[i];
            living[i] = temporary(1 + (int64_t)random_below(LONGEST >> random_below(8)));
            OK(STEP(plan, fill, living[i], 1, 1, WRITES(&living[i])));
            siblings_join(plan, &siblings);
            OK(STEP(plan, verify, old, old.rank, 1, CHECKS(&old)));
            siblings_join(plan, &siblings);
        }
    }
    run();
    CHECK(plan->workspace_size <= (int64_t)LIVING * (4 * LONGEST + RED_ZONE));
    CHECK(plan->workspace_size < plan->temporary_bytes / 20);
}

static Status look_at_workspace(const void *parameters, const Work *work) {
    (void)parameters, (void)work;
    return *(volatile char *)workspace;
}

/* Only the address sanitizer sees a step that has kept an address. */
CASE(poisoned_once_dead) {
    begin();
    Tensor own = temporary(LENGTH);
    OK(STEP(plan, fill, own, 1, 1, WRITES(&own)));
    OK(STEP(plan, verify, own, 1, 1, CHECKS(&own)));
    OK(STEP(plan, look_at_workspace, own, 1, 1, CHECKS(&in)));
    run();
}
