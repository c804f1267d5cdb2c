#include "check/findings.h"

#include "base/json.h"
#include "base/output.h"
#include "check/bump_allocator.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define TALLY_FORMAT "{\"count\": %20" PRIu64 ", \"bytes\": %20" PRIu64

enum { BUCKETS = 4096, RECORD_BYTES = 1 << 20 };

/* Findings with one key are repeats. */
typedef struct Key {
    uintptr_t kind, calls[2], sites[2], what;
} Key;

typedef struct Tally {
    Key key;
    uint64_t count, bytes, occasion;
    off_t position;
    struct Tally *next; /* in its bucket */
} Tally;

static Totals unsaved_totals;
Totals *totals = &unsaved_totals;

static char folder[PATH_MAX - 64];
static char path[PATH_MAX]; /* opened for each write, since a program may close any descriptor */
static off_t length;
static BumpAllocator memory;
static Tally *tallies[BUCKETS];
static uint64_t occasion;

/* Where a finding is put together. It is opened beforehand, since opening calls malloc. */
static FILE *record;
static char *record_text;

static bool open_record(void) {
    static char buffer[BUFSIZ];
    record_text = record_text != NULL ? record_text : bump_alloc(&memory, RECORD_BYTES);
    record = record_text != NULL ? fmemopen(record_text, RECORD_BYTES, "w") : NULL;
    return record != NULL && setvbuf(record, buffer, _IOFBF, sizeof buffer) == 0;
}

/* Gives 0, or an error's number. */
static int map_totals(int file) {
    int error = file < 0 ? errno : output_write_at(file, 0, &(Totals){0}, sizeof *totals);
    if (error != 0) {
        (void)!ftruncate(file, 0); /* a part could pass for the totals of a clean run */
        return error;
    }
    void *mapping = mmap(NULL, sizeof *totals, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (mapping == MAP_FAILED) {
        return errno;
    }
    totals = mapping;
    return 0;
}

static int create_files(void) {
    SHIELD_HOST();
    totals = &unsaved_totals;
    int stem = snprintf(path, sizeof path, "%s/%d-XXXXXX", folder, getpid());
    strcpy(path + stem, ".totals");
    int file = output_adopt(mkostemps(path, sizeof ".totals" - 1, O_CLOEXEC));
    int error = map_totals(file);
    if (file >= 0) {
        close(file);
    }
    strcpy(path + stem, ".findings");
    return error;
}

static void go_on_unchecked(int error) {
    totals->is_incomplete = true;
    output_tell("pyacl: %s is not checked: its records cannot be written to %s (%s)\n",
                program_invocation_short_name, folder, strerror(error));
}

static bool means_full(int error) {
    return error == ENOSPC || error == EDQUOT || error == EFBIG;
}

Status findings_start(const char *given) {
    snprintf(folder, sizeof folder, "%s", given);
    int error = record != NULL || open_record() ? create_files() : ENOMEM;
    if (means_full(error)) {
        go_on_unchecked(error);
    } else if (error == ENOMEM) {
        return OUT_OF_HOST_MEMORY();
    } else if (error != 0) {
        return FAIL(ACL_ERROR_INVALID_FILE,
                    "PYACL_CHECK_DIR is \"%.600s\", where no file can be made (%s); leave that "
                    "variable to `pyacl run --check`",
                    given, strerror(error));
    }
    return ACL_SUCCESS;
}

void findings_start_anew(void) {
    memset((void *)tallies, 0, sizeof tallies);
    length = 0;
    int error = create_files();
    if (means_full(error)) {
        go_on_unchecked(error);
    }
}

void findings_next_occasion(void) {
    occasion++;
}

static void write_at(off_t position, const char *text, size_t size) {
    SHIELD_HOST();
    int file = output_adopt(open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    totals->is_incomplete |= file < 0 || output_write_at(file, position, text, size) != 0;
    if (file >= 0) {
        close(file);
    }
}

static void write_caller(FILE *file, Caller caller) {
    fputs("\"call\": ", file);
    json_write_string(file, caller.call);
    fputs(", \"site\": ", file);
    site_write_json(file, caller.site);
}

static void write_touch(FILE *file, const Touch *touch) {
    fprintf(file, "{\"action\": \"%s\", \"argument\": ", touch->action);
    json_write_string(file, touch->argument);
    if (touch->stream != ON_HOST) {
        fprintf(file, ", \"stream\": %d, ", touch->stream);
    } else {
        fputs(", \"stream\": null, ", file);
    }
    write_caller(file, touch->caller);
    fputc('}', file);
}

static void write_voice(FILE *file, const Voice *voice) {
    fputs("{\"action\": \"use\", \"argument\": null, \"stream\": null, \"ranks\": [", file);
    for (int rank = 0, written = 0; rank < VOICE_RANKS; rank++) {
        if (voice->ranks[rank / 8] >> rank % 8 & 1) {
            fprintf(file, "%s%d", written++ > 0 ? ", " : "", rank);
        }
    }
    fputs("], \"request\": ", file);
    json_write_string(file, voice->request);
    fputs(", ", file);
    write_caller(file, voice->caller);
    fputc('}', file);
}

static void write_subject(FILE *file, const Subject *subject) {
    fprintf(file, "{\"what\": \"%s\", \"address\": \"%#" PRIxPTR "\", \"size\": %zu", subject->what,
            subject->address, subject->size);
    const Caller *callers[] = {&subject->made, &subject->ended};
    for (int i = 0; i < 2; i++) {
        if (callers[i]->call != NULL) {
            fprintf(file, ", \"%s\": {", i == 0 ? "made" : "ended");
            write_caller(file, *callers[i]);
            fputc('}', file);
        }
    }
    fputc('}', file);
}

static void write_finding(FILE *file, const Finding *finding, const char *message) {
    static const char *const kinds[] = {
        "out-of-bounds", "use-after-free",      "invalid-free", "uninitialized-read",
        "stream-race",   "missing-sync",        "host-access",  "stale-handle",
        "leak",          "collective-mismatch", "not-on-chip",
    };
    fprintf(file, ", \"kind\": \"%s\", \"pid\": %d, \"message\": ", kinds[finding->kind], getpid());
    json_write_string(file, message);
    fputs(", \"fix\": ", file);
    json_write_string(file, finding->fix);
    if (finding->kind == COLLECTIVE_MISMATCH) {
        fprintf(file, ", \"identity\": %" PRIu64, finding->identity);
    }
    if (finding->cause != NULL) {
        fprintf(file, ", \"follows\": %" PRId64, finding->cause->position);
    }
    fputs(", \"accesses\": [", file);
    for (int i = 0; i < finding->voice_count; i++) {
        fputs(i > 0 ? ", " : "", file);
        write_voice(file, &finding->voices[i]);
    }
    const Touch *touches[] = {&finding->now, &finding->earlier};
    for (int i = 0; i < 2 && touches[i]->action != NULL; i++) {
        fputs(i > 0 ? ", " : "", file);
        write_touch(file, touches[i]);
    }
    fputs("], \"subject\": ", file);
    if (finding->subject != NULL) {
        write_subject(file, finding->subject);
    } else {
        fputs("null", file);
    }
    if (finding->former != NULL) {
        fputs(", \"former\": ", file);
        write_subject(file, finding->former);
    }
    fputs("}\n", file);
}

static void append(const Tally *tally, const Finding *finding, const char *message) {
    bool is_rewound = fseek(record, 0, SEEK_SET) == 0;
    fprintf(record, TALLY_FORMAT, tally->count, tally->bytes);
    write_finding(record, finding, message);
    long size = is_rewound && fflush(record) == 0 && !ferror(record) ? ftell(record) : -1;
    if (size >= 0) {
        write_at(length, record_text, (size_t)size);
        length += size;
    } else {
        totals->is_incomplete = true;
    }
}

static Tally *tally_of(const Finding *finding) {
    bool is_leak = finding->kind == LEAK;
    Caller first = is_leak ? finding->subject->made : finding->now.caller;
    Caller second = finding->earlier.caller;
    Key key = {finding->kind,
               {(uintptr_t)first.call, (uintptr_t)second.call},
               {first.site, second.site},
               is_leak ? (uintptr_t)finding->subject->what : finding->identity};
    Tally **bucket = &tallies[(key.sites[0] * 61 + key.sites[1]) % BUCKETS];
    for (Tally *tally = *bucket; tally != NULL; tally = tally->next) {
        if (memcmp(&tally->key, &key, sizeof key) == 0) {
            return tally;
        }
    }
    Tally *tally = bump_alloc(&memory, sizeof *tally);
    totals->is_incomplete |= tally == NULL;
    if (tally != NULL) {
        *tally = (Tally){.key = key, .position = length, .next = *bucket};
        *bucket = tally;
    }
    return tally;
}

void finding_report(const Finding *finding, const char *format, ...) {
    int error = errno;
    Tally *tally = totals->is_incomplete ? NULL : tally_of(finding);
    if (tally != NULL && finding->cause != NULL && !finding->cause->is_reported) {
        *finding->cause = (SharedCause){true, tally->position};
    }
    if (tally == NULL || (tally->count > 0 &&
                          (tally->occasion == occasion || finding->kind == COLLECTIVE_MISMATCH))) {
        return;
    }
    tally->occasion = occasion;
    tally->bytes += finding->kind == LEAK ? finding->subject->size : 0;
    char text[MESSAGE_CAPACITY];
    if (++tally->count > 1) {
        int size = snprintf(text, sizeof text, TALLY_FORMAT, tally->count, tally->bytes);
        write_at(tally->position, text, (size_t)size);
    } else {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(text, sizeof text, format, arguments);
        va_end(arguments);
        append(tally, finding, text);
    }
    errno = error;
}

void finding_report_leak(const Subject *subject, const char *fix) {
    findings_next_occasion();
    finding_report(&(Finding){.kind = LEAK, .subject = subject, .fix = fix},
                   "%s from %s was never released", subject->what, subject->made.call);
}
