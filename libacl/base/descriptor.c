#include "base/descriptor.h"

#include "base/alloc.h"
#include "base/fork_order.h"
#include "base/lock.h"
#include "base/output.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

static Lock lock;
static int *files;
static size_t count, capacity;

void descriptors_hold_forks(void) {
    lock_acquire(&lock);
}

static void allow_forks(void) {
    int error = errno;
    lock_release(&lock);
    errno = error;
}

static void close_all_in_child(void) {
    while (count > 0) {
        close(files[--count]);
    }
    allow_forks();
}

__attribute__((constructor(FORK_DESCRIPTORS))) static void watch_for_fork(void) {
    pthread_atfork(descriptors_hold_forks, allow_forks, close_all_in_child);
}

static bool make_room(void) {
    if (count == capacity) {
        int *grown = alloc_resize(files, 2 * capacity + 16, sizeof *files);
        if (grown == NULL) {
            return false;
        }
        files = grown;
        capacity = 2 * capacity + 16;
    }
    return true;
}

int descriptors_add_and_allow_forks(int file) {
    file = output_adopt(file);
    if (file >= 0 && make_room()) {
        files[count++] = file;
    } else if (file >= 0) {
        close(file);
        file = -1;
        errno = ENOMEM;
    }
    allow_forks();
    return file;
}

void descriptor_close(int file) {
    int error = errno;
    descriptors_hold_forks();
    for (size_t i = count; i-- > 0;) {
        if (files[i] == file) {
            files[i] = files[--count];
            close(file);
            break;
        }
    }
    allow_forks();
    errno = error;
}
