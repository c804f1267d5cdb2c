#include "runtime/agenda.h"

#include "check/check.h"

static List stalled;

/* Whether it got any further. */
static bool advance(Agenda *agenda) {
    bool has_moved = false;
    while (agenda->first != NULL) {
        AgendaStep *next = agenda->first->next;
        Headway headway = agenda->first->take(agenda->first);
        if (headway != HEADWAY_DONE) {
            return has_moved || headway == HEADWAY_SOME;
        }
        agenda->first = next;
        has_moved = true;
    }
    list_remove(&stalled, &agenda->link);
    return has_moved;
}

/* A step may be any thread's, so the checker takes each as a direct call, after all queued ones. */
void agendas_advance(void) {
    const void *served = check_serves_queue(NULL);
    for (bool has_moved = true; has_moved;) {
        has_moved = false;
        for (Link *link = stalled.first, *next; link != NULL; link = next) {
            next = link->next;
            has_moved |= advance(CONTAINER_OF(link, Agenda, link));
        }
    }
    check_serves_queue(served);
}

void agenda_add(Agenda *agenda, const Queue *queue, AgendaStep *step) {
    if (checking) {
        check_queue_emptied(NULL);
    }
    step->ticket = queue->submitted + 1;
    step->next = NULL;
    if (agenda_is_stalled(agenda)) {
        agenda->last = agenda->last->next = step;
        return;
    }
    agenda->first = agenda->last = step;
    list_add(&stalled, &agenda->link);
    agendas_advance();
}
