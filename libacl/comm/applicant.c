#include "comm/applicant.h"

#include "base/thread.h"

#include <stdio.h>

Party applicant_party(const Applicant *applicant) {
    Party party = {0};
    party_add_rank(&party, applicant->rank);
    snprintf(party.request, sizeof party.request, "%s as rank %d of %d, on device %d",
             current_call(), applicant->rank, applicant->size, applicant->device);
    if (checking) {
        site_pack(site_capture(), &party.site);
    }
    return party;
}

Status attempt_begin(Attempt *attempt, const Applicant *applicant) {
    Timeouts timeouts;
    TRY(settings_read_timeouts(&timeouts));
    *attempt = (Attempt){applicant, timeouts.connect_seconds,
                         .deadline = clock_ns() + timeouts.connect_seconds * INT64_C(1000000000)};
    return ACL_SUCCESS;
}

bool attempt_is_over(const Attempt *attempt, const bool *is_missing, Verdict *verdict) {
    const Applicant *applicant = attempt->applicant;
    if (applicant->is_cancelled()) {
        verdict_begin(verdict, VERDICT_LOST);
        verdict_add(verdict, "rank %d was interrupted while the ranks were joining",
                    applicant->rank);
        return true;
    }
    if (clock_ns() < attempt->deadline) {
        return false;
    }
    verdict_begin(verdict, VERDICT_NOT_CONNECTED);
    verdict_add(verdict, "EI0006: ");
    if (verdict_add_ranks(verdict, is_missing, applicant->size) == 0) {
        verdict_add(verdict, "some ranks");
    }
    verdict_add(verdict,
                " of %d did not join within %d s; start every rank with the same root info, or "
                "raise HCCL_CONNECT_TIMEOUT",
                applicant->size, attempt->seconds);
    return true;
}
