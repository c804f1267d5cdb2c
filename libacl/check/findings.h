/* Findings, folded and written where `pyacl run --check` reads them.
 *
 * Each process has two files in that folder, kept up to date so that a crash loses nothing.
 * NAME.totals holds a Totals. NAME.findings has a line of JSON for each finding, in which the
 * "count" and "bytes" at the start are overwritten when it repeats. */
#pragma once

#include "check/check.h"

enum { MOST_OPERATORS = 2048 };

typedef struct Totals {
    uint64_t operators, copies, allocations, handles;
    uint64_t is_incomplete; /* memory or disk ran out */

    /* For each operator that was used, 'y' or 'n': whether anything is known of it on the chip. */
    char evidence[MOST_OPERATORS];
} Totals;

extern Totals *totals;

typedef enum FindingKind {
    OUT_OF_BOUNDS,
    USE_AFTER_FREE,
    INVALID_FREE,
    UNINITIALIZED_READ,
    STREAM_RACE,
    MISSING_SYNC,
    HOST_ACCESS,
    STALE_HANDLE,
    LEAK,
    COLLECTIVE_MISMATCH,
    NOT_ON_CHIP,
} FindingKind;

enum { ON_HOST = -1 };

/* One of the two accesses that a finding is about. Host code has no call. */
typedef struct Touch {
    const char *action; /* "read", "write", "free" or "use"; null if there is no such access */
    Caller caller;
    const char *argument;
    int stream; /* its id, or ON_HOST */
} Touch;

/* The memory or object concerned. */
typedef struct Subject {
    const char *what;
    uintptr_t address;
    size_t size;
    Caller made, ended; /* with null calls if not known, or not yet */
} Subject;

/* The call of some ranks in a mismatch. */
typedef struct Voice {
    const uint8_t *ranks; /* a bit for each of VOICE_RANKS */
    Caller caller;
    const char *request;
} Voice;

enum { VOICE_RANKS = 256 };

/* What several findings have in common. Each names the first one's line, by its place in
 * the file, in "follows". */
typedef struct SharedCause {
    bool is_reported;
    int64_t position;
} SharedCause;

typedef struct Finding {
    FindingKind kind;
    Touch now, earlier;
    const Subject *subject; /* may be null */
    const char *fix;
    const Subject *former; /* the block that `earlier` was in, if that has gone back to its pool */
    SharedCause *cause;    /* may be null */

    /* A mismatch has these in the place of touches, and counts once for each identity. */
    const Voice *voices;
    int voice_count;
    uint64_t identity;
} Finding;

Status findings_start(const char *folder);

/* In a forked child, which gets files of its own. */
void findings_start_anew(void);

/* Until the next of these, a finding counts once however often it is met. */
void findings_next_occasion(void);

void finding_report(const Finding *finding, const char *format, ...) PRINTF_LIKE(2);

void finding_report_leak(const Subject *subject, const char *fix);
