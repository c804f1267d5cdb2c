#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

static sigset_t write_signals(void) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    return signals;
}

Shield shield_raise(void) {
    Shield shield = {.error = errno};
    sigset_t signals = write_signals();
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &shield.cancel_state);
    pthread_sigmask(SIG_BLOCK, &signals, &shield.mask);
    return shield;
}

void shield_lower(const Shield *shield) {
    /* One that the host blocks may be pending for reasons of its own. */
    sigset_t ours = write_signals();
    if (sigismember(&shield->mask, SIGPIPE)) {
        sigdelset(&ours, SIGPIPE);
    }
    if (sigismember(&shield->mask, SIGXFSZ)) {
        sigdelset(&ours, SIGXFSZ);
    }
    while (sigtimedwait(&ours, NULL, &(struct timespec){0}) > 0) {
    }
    pthread_sigmask(SIG_SETMASK, &shield->mask, NULL);
    pthread_setcancelstate(shield->cancel_state, NULL);
    errno = shield->error;
}

int output_adopt(int file) {
    if (file < 0 || file > STDERR_FILENO) {
        return file;
    }
    int moved = fcntl(file, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(file);
    return moved;
}

int output_write_at(int file, off_t offset, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t written =
            pwrite(file, (const char *)bytes + done, size - done, offset + (off_t)done);
        if (written > 0) {
            done += (size_t)written;
        } else if (written == 0 || errno != EINTR) {
            return written == 0 ? EIO : errno;
        }
    }
    return 0;
}

void output_tell(const char *format, ...) {
    SHIELD_HOST();
    va_list arguments;
    va_start(arguments, format);
    vdprintf(STDERR_FILENO, format, arguments);
    va_end(arguments);
}
