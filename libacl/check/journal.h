/* Keeps judgements in the order of the program's calls, although some must wait for their facts.
 *
 * What an index names is known only once its operator has run. That operator's entry waits here
 * until then, and all that asks or changes which bytes are written lines up behind it. So the
 * findings are those of a checker that knew the indices beforehand, and no thread ever waits. */
#pragma once

#include "check/state.h"

typedef struct JournalEntry {
    void (*take)(struct JournalEntry *entry); /* may free it */
    bool waits;
    struct JournalEntry *next;
} JournalEntry;

bool journal_is_empty(void);

/* Takes it at once, if neither it nor an earlier one waits. It allocates nothing. */
void journal_add(JournalEntry *entry);

/* It waits no longer. Takes all that can then be taken. */
void journal_release(JournalEntry *entry);
