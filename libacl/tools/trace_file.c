#include "tools/trace_file.h"

#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char EMPTY[] = "[\n]", OPENING[] = "[\n{\"ph\":", CLOSING[] = "\n]";

enum { EMPTY_SIZE = sizeof EMPTY - 1, CLOSING_SIZE = sizeof CLOSING - 1, PAGE = 4096 };

static int file = -1;
static struct stat identity;

/* A record lock, because a forked child would share the parent's flock. */
static bool set_lock(short type) {
    struct flock whole = {.l_type = type, .l_whence = SEEK_SET};
    int result = 0;
    while ((result = fcntl(file, F_SETLKW, &whole)) != 0 && errno == EINTR) {
    }
    return result == 0;
}

/* This and the later ones give null, or what is wrong. */
static const char *adopt(void) {
    if (!set_lock(F_WRLCK) || fstat(file, &identity) != 0) {
        return strerror(errno);
    }
    if (!S_ISREG(identity.st_mode)) {
        return "it is not a regular file";
    }
    if (identity.st_size == 0) {
        int error = output_write_at(file, 0, EMPTY, EMPTY_SIZE);
        if (error != 0 && ftruncate(file, 0) != 0) {
            error = errno;
        }
        return error != 0 ? strerror(error) : NULL;
    }
    char start[sizeof OPENING] = "";
    if (pread(file, start, sizeof start - 1, 0) < 0) {
        return strerror(errno);
    }
    bool is_trace = strcmp(start, EMPTY) == 0 || strcmp(start, OPENING) == 0;
    return is_trace ? NULL : "it holds something other than a trace";
}

Status trace_file_open(const char *path) {
    SHIELD_HOST();
    file = output_adopt(open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666));
    const char *problem = file < 0 ? strerror(errno) : adopt();
    if (problem == NULL) {
        set_lock(F_UNLCK);
        return ACL_SUCCESS;
    }
    if (file >= 0) {
        close(file);
        file = -1;
    }
    return FAIL(ACL_ERROR_INVALID_FILE,
                "PYACL_TRACE is \"%.600s\", which cannot be used (%s); name another file", path,
                problem);
}

/* Linux may end a killed process's write between pages, so no event lies across two. At worst the
 * closing bracket is lost: the format allows that, and the next event puts it back. */
static const char *append(off_t size, const char *event, size_t length) {
    static char text[2 * PAGE];
    off_t offset = size - CLOSING_SIZE;
    const char *separator = size > EMPTY_SIZE ? ",\n" : "\n";
    size_t room = PAGE - (size_t)offset % PAGE;
    size_t padding = strlen(separator) + length + CLOSING_SIZE > room ? room : 0;
    memset(text, ' ', padding);
    char *end = stpcpy(mempcpy(stpcpy(text + padding, separator), event, length), CLOSING);
    int error = output_write_at(file, offset, text, (size_t)(end - text));
    if (error != 0 && ftruncate(file, size) == 0) {
        output_write_at(file, offset, CLOSING, CLOSING_SIZE);
    }
    return error != 0 ? strerror(error) : NULL;
}

static const char *add_under_lock(const char *event, size_t length) {
    struct stat now;
    if (fstat(file, &now) != 0 || now.st_dev != identity.st_dev || now.st_ino != identity.st_ino) {
        return "the program closed its file";
    }
    return now.st_size < EMPTY_SIZE ? "its file was emptied" : append(now.st_size, event, length);
}

void trace_file_add(const char *event, size_t length) {
    if (file < 0) {
        return;
    }
    SHIELD_HOST();
    const char *problem = set_lock(F_WRLCK) ? add_under_lock(event, length) : strerror(errno);
    set_lock(F_UNLCK);
    if (problem != NULL) {
        output_tell("pyacl: the trace of %s ends early: %s\n", program_invocation_short_name,
                    problem);
        file = -1; /* not closed: the number may be the program's by now */
    }
}
