/* What happens to a call that meets a limit of the current chip: it is refused if that chip was
 * chosen, and reported if the checker is on. See docs/chips.md. */
#pragma once

#include "chips/verdict.h"
#include "pyacl/pyacl.h"

/* Whether either can happen. If not, call nothing below but limits_start and the two setters. */
extern bool judging;

/* After the settings and the checker have started. */
void limits_start(void);

/* For the runtime's call of this name, as it begins. */
Status limits_enter_call(const char *name);

/* An interface judges in two steps, since it reads its descriptors under a lock. `verdict` is left
 * with no limit if it cannot read them. */
void limits_judge(GivenCall *call, Verdict *verdict);

/* Under no lock. `usual` is the interface's status for a refusal whose own is not known. */
Status limits_apply(const Verdict *verdict, Status usual);

/* As pyaclSetLimitFilter and pyaclExemptQueue. */
void limits_set_filter(pyaclLimitFilter filter, const char *queue_thread_name);
void limits_exempt_queue(bool exempts);
