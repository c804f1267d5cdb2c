/* Makes a call through the public API, on the default stream. */
#pragma once

#include "storage.h"

typedef enum Outcome { REFUSED, PLANNED, FAULTED, LAUNCHED } Outcome;

/* Gives the pending outputs the shapes and types that the operator infers, if it can. */
void infer_outputs(Call *call);

Outcome submit_two_phase(const Storage *storage);
Outcome submit_single(const Storage *storage);

/* Whether the work is small enough to run. If so, it sets the time allowed. */
bool admit(const Storage *storage);

/* Waits for the stream, after a launch that gave `status`. */
Outcome conclude(aclError status);
