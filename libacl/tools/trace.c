#include "tools/trace.h"

#include "base/json.h"
#include "base/lock.h"
#include "base/thread.h"
#include "tools/recording.h"
#include "tools/trace_file.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    /* With these, an event fits even if every byte of its names needs an escape. */
    LONGEST_NAME = 160,
    ROOM_FOR_DETAILS = TRACE_EVENT_CAPACITY - 6 * LONGEST_NAME - 500,

    /* Streams pass for threads, with ids above any that Linux gives. */
    FIRST_STREAM_TID = 1 << 30,
};

atomic_bool tracing;
static atomic_bool has_file;
static _Atomic uint64_t recorded_devices;

/* The lock guards the event that is being put together, and the files. */
static Lock lock;
static char text[TRACE_EVENT_CAPACITY];
static FILE *event;
static int details, details_left_out;
static bool is_for_recording;
static int pid; /* 0 until the process has its name in the trace */
static uint32_t arrows;
static _Thread_local int own_tid;
static atomic_bool has_ended;

static void become_new_process(void) {
    lock.state = LOCK_OPEN;
    pid = own_tid = 0;
    recording_abandon();
    tracing = has_file;
}

__attribute__((constructor)) static void watch_for_fork(void) {
    pthread_atfork(NULL, NULL, become_new_process);
}

/* Streams may still be working when exit goes on to flush `event`, which it does under no lock. */
__attribute__((destructor)) static void end_at_exit(void) {
    has_ended = true;
}

static Status prepare_event(void) {
    if (event == NULL && (event = fmemopen(text, sizeof text, "w")) == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    return ACL_SUCCESS;
}

Status trace_start(void) {
    const char *path = getenv("PYACL_TRACE");
    if (has_file || path == NULL || path[0] == '\0') {
        return ACL_SUCCESS;
    }
    TRY(prepare_event());
    TRY(trace_file_open(path));
    has_file = true;
    tracing = true;
    return ACL_SUCCESS;
}

Status trace_start_recording(const char *path, int clock) {
    lock_acquire(&lock);
    Status status = prepare_event();
    status = status == ACL_SUCCESS ? recording_open(path, clock) : status;
    if (status == ACL_SUCCESS) {
        recorded_devices = 0;
        tracing = true;
    }
    lock_release(&lock);
    return status;
}

void trace_end_recording(void) {
    lock_acquire(&lock);
    recording_close();
    tracing = has_file;
    lock_release(&lock);
}

uint64_t trace_recorded_devices(void) {
    return recorded_devices;
}

/* Parts of an event */

static void write_name(const char *name) {
    char shortened[LONGEST_NAME + 1];
    size_t length = strnlen(name, LONGEST_NAME);
    while (length > 0 && (name[length] & 0xC0) == 0x80) { /* inside a UTF-8 character */
        length--;
    }
    *(char *)mempcpy(shortened, name, length) = '\0';
    json_write_string(event, shortened);
}

/* In microseconds. Not %f, whose decimal point depends on the locale. */
static void write_time(const char *key, int64_t ns) {
    fprintf(event, ",\"%s\":%" PRId64 ".%03d", key, ns / 1000, (int)(ns % 1000));
}

static void begin_event(char phase, int tid, const char *name) {
    is_for_recording = false;
    fseek(event, 0, SEEK_SET);
    fprintf(event, "{\"ph\":\"%c\",\"pid\":%d,\"tid\":%d,\"name\":", phase, pid, tid);
    write_name(name);
}

static void begin_record(const char *what, int64_t time) {
    is_for_recording = true;
    fseek(event, 0, SEEK_SET);
    fprintf(event, "{\"is\":\"%s\",\"time\":%" PRId64, what, time);
}

static void end_event(void) {
    fputc('}', event);
    fflush(event);
    size_t length = (size_t)ftell(event);
    if (!has_ended) {
        (is_for_recording ? recording_add : trace_file_add)(text, length);
    }
}

static bool begin_detail(const char *key) {
    if (ftell(event) > ROOM_FOR_DETAILS) {
        details_left_out++;
        return false;
    }
    fputs(details++ > 0 ? "," : "", event);
    write_name(key);
    fputc(':', event);
    return true;
}

void trace_detail(const char *key, const char *value) {
    if (begin_detail(key)) {
        json_write_string(event, value);
    }
}

void trace_detail_number(const char *key, uint64_t number) {
    if (begin_detail(key)) {
        fprintf(event, "%" PRIu64, number);
    }
}

void trace_detail_tensor(const char *key, const char *value, bool is_input, bool is_output) {
    if (!is_for_recording) {
        trace_detail(key, value);
    } else if (begin_detail(key)) {
        fputc('[', event);
        json_write_string(event, value);
        fprintf(event, ",%d,%d]", is_input, is_output);
    }
}

static void write_details(const Track *track, const Slice *slice) {
    if (slice->kind == NULL) {
        fprintf(event, ",\"cat\":\"%s\"", track != NULL ? "order" : "call");
        return;
    }
    fprintf(event, ",\"cat\":\"%s\",\"args\":{", slice->kind->category);
    details = details_left_out = 0;
    slice->kind->describe(slice->subject);
    if (details_left_out > 0) {
        fprintf(event, ",\"not shown\":%d", details_left_out);
    }
    fputc('}', event);
}

/* The recording */

static void record_slice(const Track *track, const Slice *slice, int64_t end) {
    lock_acquire(&lock);
    if (recording_covers(slice->recorded_start, end)) {
        begin_record(track != NULL ? "task" : "call", slice->recorded_start);
        fprintf(event, ",\"end\":%" PRId64 ",\"name\":", end);
        write_name(slice->name);
        if (track != NULL) {
            fprintf(event, ",\"stream\":%d,\"ticket\":%" PRIu64, track->stream_id, slice->ticket);
        } else {
            fprintf(event, ",\"thread\":%d", (int)syscall(SYS_gettid));
        }
        write_details(track, slice);
        end_event();
    }
    lock_release(&lock);
}

/* Something that this thread does now. `format` gives the rest of its fields. */
PRINTF_LIKE(2) static void record_moment(const char *what, const char *format, ...) {
    int64_t now = recording_now();
    if (now == 0) {
        return;
    }
    lock_acquire(&lock);
    if (recording_covers(now, now)) {
        begin_record(what, now);
        fprintf(event, ",\"thread\":%d,", (int)syscall(SYS_gettid));
        va_list fields;
        va_start(fields, format);
        vfprintf(event, format, fields);
        va_end(fields);
        end_event();
    }
    lock_release(&lock);
}

void trace_queued(const Track *track, uint64_t ticket) {
    atomic_fetch_or(&recorded_devices, UINT64_C(1) << track->device);
    record_moment("launch", "\"device\":%d,\"stream\":%d,\"ticket\":%" PRIu64, track->device,
                  track->stream_id, ticket);
}

void trace_blocking_copy(int device) {
    record_moment("blocking copy", "\"device\":%d", device);
}

void trace_handover(const void *work, bool is_taken) {
    record_moment(is_taken ? "taken" : "handed", "\"work\":%" PRIuPTR, (uintptr_t)work);
}

/* Tracks */

static void give_name(const char *what, int tid, const char *name) {
    begin_event('M', tid, what);
    fputs(",\"args\":{\"name\":", event);
    write_name(name);
    fputc('}', event);
    end_event();
}

static void lock_trace(void) {
    lock_acquire(&lock);
    if (pid == 0) {
        pid = getpid();
        give_name("process_name", pid, program_invocation_short_name);
    }
}

static int stream_tid(const Track *track) {
    return FIRST_STREAM_TID + track->stream_id % FIRST_STREAM_TID;
}

static int named_stream(Track *track) {
    if (!track->is_named) {
        char name[64];
        snprintf(name, sizeof name, "device %d stream %d", track->device, track->stream_id);
        give_name("thread_name", stream_tid(track), name);
        track->is_named = true;
    }
    return stream_tid(track);
}

static int named_thread(void) {
    if (own_tid == 0) {
        own_tid = (int)syscall(SYS_gettid);
        give_name("thread_name", own_tid, own_tid == pid ? "main thread" : "thread");
    }
    return own_tid;
}

/* Events */

Slice trace_slice_begins(const char *name, const SliceKind *kind, const void *subject) {
    return (Slice){name, clock_ns(), kind, subject, .recorded_start = recording_now()};
}

void trace_call_begins(Slice *slice, const SliceKind *kind, const void *subject) {
    *slice = trace_slice_begins(current_call(), kind, subject);
}

void trace_slice(Track *track, const Slice *slice) {
    int64_t end = clock_ns();
    if (slice->recorded_start != 0) {
        record_slice(track, slice, recording_now());
    }
    if (!has_file) {
        return;
    }
    lock_trace();
    begin_event('X', track != NULL ? named_stream(track) : named_thread(), slice->name);
    write_time("ts", slice->start);
    write_time("dur", end - slice->start);
    write_details(track, slice);
    end_event();
    lock_release(&lock);
}

static void write_arrow_end(char phase, const Track *track, int64_t time) {
    begin_event(phase, stream_tid(track), "event");
    write_time("ts", time);
    fprintf(event, ",\"cat\":\"order\",\"bp\":\"e\",\"id\":\"0x%x%08x\"", (unsigned)pid, arrows);
    end_event();
}

/* Perfetto points an arrow at the slice that began later, and a wait may begin before its record.
 * So the arrow ends in a slice of its own, inside the wait's. */
void trace_arrow(const Track *from, int64_t time, Track *to) {
    if (!has_file) {
        return;
    }
    int64_t now = clock_ns();
    trace_slice(to, &(Slice){.name = "event arrived", .start = now});
    lock_trace();
    arrows++;
    write_arrow_end('s', from, time);
    write_arrow_end('f', to, now);
    lock_release(&lock);
}

void trace_memory(int device, size_t bytes_in_use) {
    if (!has_file) {
        return;
    }
    char name[32];
    snprintf(name, sizeof name, "device %d memory", device);
    lock_trace();
    begin_event('C', pid, name);
    write_time("ts", clock_ns());
    fprintf(event, ",\"args\":{\"bytes\":%zu}", bytes_in_use);
    end_event();
    lock_release(&lock);
}
