#include "survey.h"

#include "base/alloc.h"
#include "base/shared_file.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_this_users(int file, struct stat *status) {
    return fstat(file, status) == 0 && status->st_uid == geteuid();
}

/* What could break the table or drive a terminal becomes a question mark. */
static void read_name(int process, Holder *holder) {
    int file = openat(process, "comm", O_RDONLY);
    ssize_t length = file >= 0 ? read(file, holder->name, sizeof holder->name) : 0;
    if (file >= 0) {
        close(file);
    }
    length = length > 0 ? length - 1 : 0; /* without the newline */
    holder->name[length] = '\0';
    for (char *at = holder->name; *at != '\0'; at++) {
        if (!isprint((unsigned char)*at) || *at == '|') {
            *at = '?';
        }
    }
}

static Status add_usage(Survey *survey, const DeviceUsage *usage, Holder holder, int64_t now) {
    int64_t device = usage->installed_id;
    if (device < 0 || device >= MAX_DEVICES) {
        return ACL_SUCCESS;
    }
    activity_add(&survey->activity[device], usage, now);
    holder.device = (int)device;
    holder.bytes = usage->bytes;
    if (holder.bytes == 0) {
        return ACL_SUCCESS;
    }
    Holder *grown = alloc_resize(survey->holders, survey->holder_count + 1, sizeof holder);
    if (grown == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    survey->holders = grown;
    survey->holders[survey->holder_count++] = holder;
    survey->bytes[device] += holder.bytes;
    return ACL_SUCCESS;
}

/* A child has its parent's descriptors for a while, but never its locks. */
static bool is_locked_by(int file, int pid) {
    struct flock lock = {.l_type = F_RDLCK};
    return fcntl(file, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK && lock.l_pid == pid;
}

/* The seal is checked, so that the file cannot shrink under its mapping. */
static Status add_record(Survey *survey, int file, Holder holder, int64_t now) {
    struct stat status;
    if (!is_this_users(file, &status) || !is_locked_by(file, holder.pid)) {
        return ACL_SUCCESS;
    }
    size_t size = (size_t)status.st_size, count = size / sizeof(DeviceUsage);
    if (count > MAX_DEVICES || !shared_file_has(file, 0, size)) {
        return ACL_SUCCESS;
    }
    DeviceUsage *usages = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    if (usages == MAP_FAILED) {
        return ACL_SUCCESS;
    }
    Status result = ACL_SUCCESS;
    for (size_t i = 0; i < count && result == ACL_SUCCESS; i++) {
        result = add_usage(survey, &usages[i], holder, now);
    }
    munmap(usages, size);
    return result;
}

/* A process's record, or -1. */
static int open_record(int process) {
    static const char wanted[] = "/memfd:" USAGE_LABEL " (deleted)";
    int descriptors = openat(process, "fd", O_RDONLY | O_DIRECTORY);
    DIR *folder = descriptors >= 0 ? fdopendir(descriptors) : NULL;
    if (folder == NULL) {
        return -1;
    }
    int file = -1;
    for (struct dirent *entry; file < 0 && (entry = readdir(folder)) != NULL;) {
        char target[sizeof wanted + 1] = "";
        if (readlinkat(descriptors, entry->d_name, target, sizeof wanted) > 0 &&
            strcmp(target, wanted) == 0) {
            file = openat(descriptors, entry->d_name, O_RDONLY | O_NONBLOCK | O_NOCTTY);
        }
    }
    closedir(folder);
    return file;
}

/* It may end at any moment, and is then left out. */
static Status add_process(Survey *survey, int pid, int64_t now) {
    char path[32];
    snprintf(path, sizeof path, "/proc/%d", pid);
    int process = open(path, O_RDONLY | O_DIRECTORY);
    if (process < 0) {
        return ACL_SUCCESS;
    }
    struct stat status;
    int file = is_this_users(process, &status) ? open_record(process) : -1;
    Status result = ACL_SUCCESS;
    if (file >= 0) {
        Holder holder = {.pid = pid};
        read_name(process, &holder);
        result = add_record(survey, file, holder, now);
        close(file);
    }
    close(process);
    return result;
}

static int compare(const void *left, const void *right) {
    const Holder *a = left, *b = right;
    return a->device != b->device ? a->device - b->device : a->pid - b->pid;
}

Status survey_take(Survey *survey) {
    DIR *folder = access("/proc/self/fd", R_OK) == 0 ? opendir("/proc") : NULL;
    if (folder == NULL) {
        return FAIL(ACL_ERROR_FAILURE, "cannot see the devices' use without /proc (%s); mount it",
                    strerror(errno));
    }
    int64_t now = slot_now();
    Status status = ACL_SUCCESS;
    for (struct dirent *entry; status == ACL_SUCCESS && (entry = readdir(folder)) != NULL;) {
        if (isdigit((unsigned char)entry->d_name[0])) {
            status = add_process(survey, (int)strtol(entry->d_name, NULL, 10), now);
        }
    }
    closedir(folder);
    if (survey->holder_count > 0) {
        qsort(survey->holders, survey->holder_count, sizeof(Holder), compare);
    }
    return status;
}
