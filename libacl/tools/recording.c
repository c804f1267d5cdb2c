#include "tools/recording.h"

#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

static atomic_bool is_open;
static _Atomic clockid_t own_clock;
static int64_t began;

static int file = -1;
static off_t written;
static char buffer[1 << 16];
static size_t buffered;

Status recording_open(const char *path, clockid_t clock) {
    struct timespec now;
    if (is_open) {
        return FAIL(ACL_ERROR_INVALID_PARAM, "another profiler is recording; stop it first");
    }
    if (clock_gettime(clock, &now) != 0) {
        return FAIL(ACL_ERROR_INVALID_PARAM, "clock is %d; pass one of Linux's", (int)clock);
    }
    SHIELD_HOST();
    file = output_adopt(open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0640));
    if (file < 0) {
        return FAIL(ACL_ERROR_INVALID_FILE, "\"%.600s\" cannot be made (%s); use another folder",
                    path, strerror(errno));
    }
    written = 0;
    buffered = 0;
    own_clock = clock;
    is_open = true;
    began = recording_now();
    return ACL_SUCCESS;
}

static void close_file(void) {
    if (file >= 0) {
        close(file);
        file = -1;
    }
}

static void flush(void) {
    SHIELD_HOST();
    int error = file >= 0 ? output_write_at(file, written, buffer, buffered) : 0;
    if (error != 0) {
        output_tell("pyacl: the profile of %s ends early: %s\n", program_invocation_short_name,
                    strerror(error));
        close_file();
    }
    written += (off_t)buffered;
    buffered = 0;
}

void recording_close(void) {
    flush();
    recording_abandon();
}

void recording_abandon(void) {
    is_open = false;
    close_file();
}

int64_t recording_now(void) {
    struct timespec now = {0};
    if (is_open) {
        clock_gettime(own_clock, &now);
    }
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

bool recording_covers(int64_t start, int64_t end) {
    return is_open && began <= start && start <= end;
}

void recording_add(const char *line, size_t length) {
    if (buffered + length + 1 > sizeof buffer) {
        flush();
    }
    *(char *)mempcpy(buffer + buffered, line, length) = '\n';
    buffered += length + 1;
}
