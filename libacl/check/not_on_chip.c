#include "check/not_on_chip.h"

#include "check/findings.h"
#include "check/state.h"

void check_not_on_chip(const char *argument, const char *message, const char *fix) {
    Finding finding = {NOT_ON_CHIP, .now = {"use", caller_now(), argument, ON_HOST}, .fix = fix};
    LOCK_CHECKER();
    findings_next_occasion();
    finding_report(&finding, "%s", message);
}

void check_operator_used(size_t index, bool has_evidence) {
    if (index < MOST_OPERATORS) {
        __atomic_store_n(&totals->evidence[index], has_evidence ? 'y' : 'n', __ATOMIC_RELAXED);
    }
}
