#include "chips/limits.h"

#include "check/not_on_chip.h"
#include "chips/widened.h"
#include "settings/settings.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>

enum { THREAD_NAME_CAPACITY = 16, TILING_FAILED = 561002 };

bool judging;

static _Atomic(pyaclLimitFilter) own_call_filter;
static char queue_thread[THREAD_NAME_CAPACITY];
static atomic_int queue_exemptions;

void limits_start(void) {
    judging = checking || settings()->imposes_limits;
}

void limits_set_filter(pyaclLimitFilter filter, const char *queue_thread_name) {
    snprintf(queue_thread, sizeof queue_thread, "%s",
             queue_thread_name != NULL ? queue_thread_name : "");
    own_call_filter = filter;
}

void limits_exempt_queue(bool exempts) {
    queue_exemptions += exempts ? 1 : -1;
}

static bool is_exempt(const char *text) {
    pyaclLimitFilter filter = own_call_filter;
    char name[THREAD_NAME_CAPACITY] = "";
    if (filter == NULL) {
        return false;
    }
    if (prctl(PR_GET_NAME, name) == 0 && strcmp(name, queue_thread) == 0) {
        return queue_exemptions > 0;
    }
    const char *call = current_call();
    bool is_own = filter(text);
    set_current_call(call);
    return is_own;
}

void limits_judge(GivenCall *call, Verdict *verdict) {
    const ChipOperator *rules = chip_operator_find(call->op->name);
    verdict->limit = NULL;
    widened_follow(call);
    if (rules == NULL) {
        return;
    }
    if (checking) {
        check_operator_used((size_t)(rules - chip_operators),
                            applies_to_this_chip(rules->with_evidence));
    }
    verdict_on_operator(rules, call, verdict);
}

static Status status_of(const Limit *limit, Status usual) {
    bool is_from_tiling = limit->code[0] != '\0' && strcmp(limit->code, "EZ1001") != 0;
    if (limit->status != 0) {
        return limit->status;
    }
    return usual == ACLNN_ERR_PARAM_INVALID && is_from_tiling ? TILING_FAILED : usual;
}

Status limits_apply(const Verdict *verdict, Status usual) {
    const Limit *limit = verdict->limit;
    bool refuses = limit != NULL && !limit->is_accepted && settings()->imposes_limits;
    if (limit == NULL || !(refuses || checking) || is_exempt(verdict->text)) {
        return ACL_SUCCESS;
    }
    if (checking) {
        check_not_on_chip(verdict->argument, verdict->text, limit->fix);
    }
    if (!refuses) {
        return ACL_SUCCESS;
    }
    Fault fault = {.status = status_of(limit, usual)};
    const char *code =
        limit->code[0] == '\0' && fault.status == ACLNN_ERR_PARAM_INVALID ? "EZ1001" : limit->code;
    snprintf(fault.message, sizeof fault.message, "%.6s%s%.80s: %s; %.90s", code,
             code[0] != '\0' ? ": " : "", current_call(), verdict->text, limit->fix);
    return fault_raise(&fault);
}

Status limits_enter_call(const char *name) {
    Verdict verdict;
    verdict_on_call(name, &verdict);
    return limits_apply(&verdict, ACL_ERROR_RT_FEATURE_NOT_SUPPORT);
}
