#include "engines/lines/lines.h"

#include <string.h>

typedef struct LineStep {
    LineFunction *function;
    Lines lines;
    Place places[LINE_MAX_OPERANDS];
    bool present[LINE_MAX_OPERANDS];
    const void *options;
} LineStep;

static Status run_lines(const void *parameters, const Work *work) {
    const LineStep *step = parameters;
    void *operands[LINE_MAX_OPERANDS];
    for (int i = 0; i < LINE_MAX_OPERANDS; i++) {
        operands[i] = step->present[i] ? work_data(work, step->places[i]) : NULL;
    }
    step->function(&step->lines, step->options, operands, work->begin, work->end);
    return ACL_SUCCESS;
}

Status plan_lines(Plan *plan, const LineJob *job) {
    const Lines *lines = &job->lines;
    if (lines->count == 0) {
        return ACL_SUCCESS;
    }
    int64_t items = lines->count / lines->columns * ceil_div(lines->columns, job->kernel->lanes);
    items = job->chunk > 0 ? ceil_div(items, job->chunk) : items;
    int64_t elements = (lines->length + 16) * lines->runs * ceil_div(lines->count, items);
    LineStep step = {.function = job->kernel->forms[job->dtype], .lines = *lines};
    for (int i = 0; i < LINE_MAX_OPERANDS; i++) {
        if (job->operands[i].view != NULL) {
            step.places[i] = job->operands[i].view->place;
            step.present[i] = true;
        }
    }
    if (job->options_size > 0) {
        void *options = arena_alloc(&plan->arena, 1, job->options_size);
        if (options == NULL) {
            return OUT_OF_HOST_MEMORY();
        }
        step.options = memcpy(options, job->options, job->options_size);
    }
    return plan_step(plan, run_lines, &step, sizeof step, items,
                     saturating_mul(elements + 1, job->cost), job->operands, LINE_MAX_OPERANDS);
}

Lines lines_along(const Shape *shape, int begin, int end) {
    int64_t length = shape_product(shape, begin, end);
    int64_t columns = shape_product(shape, end, shape->rank);
    return (Lines){.count = shape_product(shape, 0, begin) * columns,
                   .length = length,
                   .columns = columns,
                   .spacing = length,
                   .runs = 1};
}
