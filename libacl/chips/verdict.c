#include "chips/verdict.h"

#include "settings/settings.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NUMBERS_SHOWN = 10, ARGUMENTS_BYTES = 280 };

bool applies_to_this_chip(ChipSet chips) {
    return chips >> settings()->soc->chip & 1;
}

static int compare_names(const void *name, const void *entry) {
    return strcmp(name, ((const ChipOperator *)entry)->name);
}

const ChipOperator *chip_operator_find(const char *name) {
    return bsearch(name, chip_operators, chip_operator_count, sizeof *chip_operators,
                   compare_names);
}

/* Leaves `member` at the first member of its lists for which the rule holds. */
static bool holds_for_a_member(const Rule *rule, GivenCall *call) {
    int64_t members = 1;
    for (int i = 0; i < rule->shown_count; i++) {
        int shown = (int)rule->shown[i];
        if (shown != ANY_TENSOR && takes_tensors(&call->op->parameters[shown])) {
            members = max_i64(members, call->arguments[shown].count);
        }
    }
    for (call->member = 0; call->member < members; call->member++) {
        if (rule->holds(call)) {
            return true;
        }
    }
    return false;
}

static bool holds(const Rule *rule, GivenCall *call) {
    if (memchr(rule->shown, ANY_TENSOR, (size_t)rule->shown_count) == NULL) {
        return holds_for_a_member(rule, call);
    }
    for (int i = 0; i < call->op->parameter_count; i++) {
        int64_t count = takes_tensors(&call->op->parameters[i]) ? call->arguments[i].count : 0;
        call->any_parameter = i;
        for (call->any_member = 0; call->any_member < count; call->any_member++) {
            if (holds_for_a_member(rule, call)) {
                return true;
            }
        }
    }
    return false;
}

PRINTF_LIKE(2) static void add(Verdict *verdict, const char *format, ...) {
    size_t length = strlen(verdict->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(verdict->text + length, sizeof verdict->text - length, format, arguments);
    va_end(arguments);
}

static void add_item(Verdict *verdict, int64_t index, double value) {
    add(verdict, index < NUMBERS_SHOWN ? "%s%.15g" : "%s...", index > 0 ? ", " : "", value);
}

static void add_tensor(Verdict *verdict, const GivenTensor *tensor) {
    add(verdict, "%s", tensor->dtype != DT_NONE ? dtype_name(tensor->dtype) : "of no type");
    if (tensor->rank >= 0) {
        add(verdict, " [");
        for (int64_t axis = 0; axis < tensor->rank && axis <= NUMBERS_SHOWN; axis++) {
            add_item(verdict, axis, (double)tensor->dims[axis]);
        }
        add(verdict, "]");
    }
    add(verdict, "%s%s", tensor->format == ACL_FORMAT_FRACTAL_NZ ? " in FRACTAL_NZ" : "",
        given_contiguous(tensor) == 0 ? " (not contiguous)" : "");
}

static void add_argument(Verdict *verdict, const GivenCall *call, int shown) {
    int index = shown == ANY_TENSOR ? call->any_parameter : shown;
    const Parameter *parameter = &call->op->parameters[index];
    const Given *given = &call->arguments[index];
    const GivenTensor *tensor =
        takes_tensors(parameter) ? given_tensor(call, shown, EACH_MEMBER) : NULL;
    verdict->argument = verdict->argument != NULL ? verdict->argument : parameter->name;
    add(verdict, "%s", parameter->name);
    if (tensor != NULL && parameter->kind == PARAMETER_TENSOR_LIST) {
        add(verdict, "[%td]", tensor - given->tensors);
        if (given->count > 1) {
            add(verdict, " of %" PRId64, given->count);
        }
    }
    add(verdict, " is ");
    if (tensor != NULL) {
        add_tensor(verdict, tensor);
    } else if (given->count == 0) {
        add(verdict, given->is_known ? "left out" : "not known");
    } else if (takes_tensors(parameter) || parameter->kind == PARAMETER_SCALAR_LIST) {
        add(verdict, "a list of %" PRId64, given->count);
    } else if (parameter->kind == PARAMETER_STRING) {
        add(verdict, "\"%.40s\"", given->text);
    } else if (parameter->kind == PARAMETER_DTYPE) {
        add(verdict, "%s", dtype_name((DType)given->value));
    } else if (parameter->kind >= PARAMETER_INT_ARRAY && parameter->kind <= PARAMETER_BOOL_ARRAY) {
        add(verdict, "[");
        for (int64_t i = 0; i < given->count && i <= NUMBERS_SHOWN; i++) {
            add_item(verdict, i, given_item(call, index, i));
        }
        add(verdict, "]");
    } else {
        add_item(verdict, 0, given->value);
    }
}

static void begin(Verdict *verdict, const Limit *limit, const char *name) {
    verdict->limit = limit;
    verdict->argument = NULL;
    snprintf(verdict->text, sizeof verdict->text, "a %s %s %s", settings()->soc->chip_name,
             limit->is_accepted ? "gives a wrong result, and no error, for" : "refuses", name);
}

static void end(Verdict *verdict) {
    const Limit *limit = verdict->limit;
    add(verdict, ". %s (toolkit %s; %sevidence: %s)", limit->note,
        limit->toolkit[0] != '\0' ? limit->toolkit : "not known",
        applies_to_this_chip(limit->inferred_chips) ? "the chip is inferred; " : "",
        limit->evidence);
}

void verdict_on_operator(const ChipOperator *rules, GivenCall *call, Verdict *verdict) {
    verdict->limit = NULL;
    for (const Rule *rule = rules->rules; rule < rules->rules + rules->rule_count; rule++) {
        if (applies_to_this_chip(rule->limit->chips) && holds(rule, call)) {
            begin(verdict, rule->limit, rules->name);
            for (int i = 0; i < rule->shown_count && strlen(verdict->text) < ARGUMENTS_BYTES; i++) {
                add(verdict, i == 0 ? " where " : i + 1 < rule->shown_count ? ", " : " and ");
                add_argument(verdict, call, (int)rule->shown[i]);
            }
            end(verdict);
            return;
        }
    }
}

void verdict_on_call(const char *name, Verdict *verdict) {
    verdict->limit = NULL;
    for (const AbsentCall *call = absent_calls; call->name != NULL; call++) {
        if (applies_to_this_chip(call->limit->chips) && strcmp(call->name, name) == 0) {
            begin(verdict, call->limit, name);
            end(verdict);
            return;
        }
    }
}
