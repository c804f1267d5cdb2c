#include "base/host_threads.h"

#include "base/output.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { TEXT_BYTES = 128 };

/* Empty if it cannot be read. */
static void read_start(const char *thread, const char *name, char text[TEXT_BYTES]) {
    snprintf(text, TEXT_BYTES, "/proc/self/task/%.20s/%s", thread, name);
    int file = open(text, O_RDONLY | O_CLOEXEC);
    ssize_t length = file >= 0 ? read(file, text, TEXT_BYTES - 1) : 0;
    text[length > 0 ? length : 0] = '\0';
    if (file >= 0) {
        close(file);
    }
}

static bool is_napping(const char *thread) {
    char text[TEXT_BYTES];
    read_start(thread, "syscall", text);
    long call = strtol(text, NULL, 10);
    return call == SYS_nanosleep || call == SYS_clock_nanosleep;
}

HostThreads host_threads_survey(void) {
    SHIELD_HOST();
    HostThreads threads = {0};
    DIR *folder = opendir("/proc/self/task");
    for (const struct dirent *entry; folder != NULL && (entry = readdir(folder)) != NULL;) {
        char status[TEXT_BYTES]; /* "NUMBER (NAME) STATE ..." */
        read_start(entry->d_name, "stat", status);
        const char *name_end = strrchr(status, ')');
        if (entry->d_name[0] != '.' && name_end != NULL && strstr(status, " (pyacl-") == NULL) {
            threads.count++;
            threads.is_any_active |= strncmp(name_end, ") S", 3) != 0 || is_napping(entry->d_name);
        }
    }
    if (folder != NULL) {
        closedir(folder);
    }
    return threads;
}
