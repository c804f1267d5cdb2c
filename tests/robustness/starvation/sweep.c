/* Linked into a program, this runs it many times: first fed, then with its first request refused,
 * then its second, and so on. FAMINE is "once", or "lasting" to refuse all until a call has failed.
 * Each run must end with status 0, and hold no more at its end than the fed one did. */
#define _GNU_SOURCE

#include "acl/acl.h"
#include "famine.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SECONDS_TO_HANG = 300 };

/* A program that gets past so many requests is in a loop, so the later ones are sampled. */
enum { EACH_UP_TO = 1000 };

const char *sweep_message(void) {
    static _Thread_local const char *latest = "";
    const char *message = aclGetRecentErrMsg();
    return latest = message != NULL ? message : latest;
}

static void give_up(const char *call, const char *why) {
    fprintf(stderr, "%s %s: %s\n", call, why, sweep_message());
    _exit(1);
}

/* A program that has run out of memory must be able to give some back. */
static bool releases(const char *call) {
    static const char *const words[] = {"Destroy",     "Free",     "Release",    "Unmap",
                                        "ResetDevice", "Finalize", "Synchronize"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        if (strstr(call, words[i]) != NULL) {
            return true;
        }
    }
    return false;
}

bool sweep_should_retry(const char *call, bool was_starved, long refusals_before) {
    if (!was_starved || famine_ledger->refusals == refusals_before) {
        return false;
    }
    if (famine_depth > 0) {
        return false; /* the outer call is to fail, and be made again */
    }
    famine_begin(0, false);
    const char *message = sweep_message();
    /* Calls for a user's operator go by that operator's name. */
    bool is_named = strstr(message, call) || strstr(call, "Operator");
    if (!is_named || (!strstr(message, "memory") && !strstr(message, "thread"))) {
        give_up(call, "did not say what it lacked");
    }
    if (releases(call)) {
        give_up(call, "must need no memory");
    }
    return true;
}

/* For the programs that leave this to the system. */
static void finalize(void) {
    famine_depth++;
    aclFinalize();
    famine_depth--;
}

/* In the child, returns true. */
static bool run_child(long nth, bool lasting) {
    *famine_ledger = (Ledger){0};
    pid_t child = fork();
    if (child == 0) {
        alarm(SECONDS_TO_HANG);
        atexit(finalize);
        famine_begin(nth, lasting);
        return true;
    }
    int status = -1;
    if (waitpid(child, &status, 0) != child || status != 0) {
        fprintf(stderr, "with request %ld refused, the wait status is %#x\n", nth, status);
        _exit(1);
    }
    return false;
}

static void require_no_more(long nth, const char *what, long held, long when_fed) {
    if (held > when_fed) {
        fprintf(stderr, "with request %ld refused, %ld %s leaked\n", nth, held - when_fed, what);
        _exit(1);
    }
}

/* This comes before the program's own constructors, which may register operators. */
__attribute__((constructor(101))) static void sweep(void) {
    const char *mode = getenv("FAMINE"), *only = getenv("FAMINE_ONLY");
    bool lasting = mode != NULL && strcmp(mode, "lasting") == 0;
    famine_watch_library();
    if (only != NULL) { /* for a debugger */
        famine_begin(strtol(only, NULL, 10), lasting);
        return;
    }
    if (run_child(0, false)) {
        return;
    }
    Ledger fed = *famine_ledger;
    for (long nth = 1, runs = 0;; nth += nth < EACH_UP_TO ? 1 : nth / 10, runs++) {
        if (run_child(nth, lasting)) {
            return;
        }
        require_no_more(nth, "blocks", famine_ledger->blocks, fed.blocks);
        require_no_more(nth, "mapped bytes", famine_ledger->mapped_bytes, fed.mapped_bytes);
        require_no_more(nth, "threads", famine_ledger->threads, fed.threads);
        if (famine_ledger->refusals == 0) {
            dprintf(STDOUT_FILENO, "refused %ld\n", runs);
            _exit(0);
        }
    }
}
