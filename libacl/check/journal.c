#include "check/journal.h"

/* The first, if there is one, waits. */
static JournalEntry *first, *last;

bool journal_is_empty(void) {
    return first == NULL;
}

static void take_ready(void) {
    while (first != NULL && !first->waits) {
        JournalEntry *entry = first;
        first = entry->next;
        entry->take(entry);
    }
}

void journal_add(JournalEntry *entry) {
    entry->next = NULL;
    *(first != NULL ? &last->next : &first) = entry;
    last = entry;
    take_ready();
}

void journal_release(JournalEntry *entry) {
    entry->waits = false;
    take_ready();
}
