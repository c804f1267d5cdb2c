/* Decides which record ends a wait that was queued before it, and which update a replay runs.
 *
 * Timing must not decide these, so they are settled as if streams took no time. Each call is a step
 * that is taken at once, unless its stream is stalled at a wait that nothing has answered yet. It
 * then stays on that stream's agenda, and is taken within the call that brings the answer. The
 * checker hears of work in the same order. The tasks are queued as ever, and only carry out what
 * was settled, so a step is always taken before its task runs.
 *
 * All of these need the runtime's lock, and keep it. */
#pragma once

#include "runtime/list.h"
#include "runtime/queue.h"

typedef enum Headway { HEADWAY_NONE, HEADWAY_SOME, HEADWAY_DONE } Headway;

typedef struct AgendaStep {
    /* It must get done if its stream's work is being dropped, and may then free the step. */
    Headway (*take)(struct AgendaStep *step);

    Ticket ticket; /* of its task, or of the next */
    struct AgendaStep *next;
} AgendaStep;

/* A zeroed one is empty. */
typedef struct Agenda {
    AgendaStep *first, *last;
    Link link;
} Agenda;

static inline bool agenda_is_stalled(const Agenda *agenda) {
    return agenda->first != NULL;
}

static inline bool agenda_has_passed(const Agenda *agenda, Ticket ticket) {
    return agenda->first == NULL || agenda->first->ticket > ticket;
}

/* For the task that `queue` gets next. Takes every step that can then be taken. */
void agenda_add(Agenda *agenda, const Queue *queue, AgendaStep *step);

/* After anything else that may let a stalled stream go on. */
void agendas_advance(void);
