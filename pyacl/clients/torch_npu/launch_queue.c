/* Under the checker, follows the queue that the wheel has with TASK_QUEUE_ENABLE at 1 or 2.
 *
 * Each task is launched before the call that queued it returns, so the checker sees the program's
 * own order on every run. It is told when the program empties the queue, since only that keeps a
 * call from outside the wheel behind the queued ones. The queue's class is not exported, so its
 * virtual table is found by its type's name. */
#include "pyacl/pyacl.h"
#include "virtual_table.h"

#include <link.h>
#include <pthread.h>
#include <string.h>
#include <time.h>

/* A std::string, which is only passed on. */
typedef struct String {
    void *words[4];
} String;

typedef struct Methods {
    void *destructors[2];
    int (*status)(void *queue);
    void *status_setters[2];
    void (*enqueue)(void *queue, void *task);
    void (*dequeue)(void *queue);
    String (*empty)(void *queue, bool throws);
} Methods;

enum { STATUS_RUNNING = 1, MOST_QUEUES = 256, TICK_NANOSECONDS = 10000000, PATIENCE_TICKS = 200 };

typedef struct Progress {
    void *_Atomic queue;
    _Atomic int64_t queued, launched;
    _Atomic int64_t unawaited; /* the last task that was still queued when enqueue returned */
    bool is_stuck; /* its thread may be waiting for the program, so enqueue does not wait */
} Progress;

static Methods original;
static Progress queues[MOST_QUEUES];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t launched;
static _Thread_local bool serves_a_queue;

/* The clock is the condition's own, since glibc 2.28 has no pthread_cond_clockwait. */
static void make_condition(void) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&launched, &attributes);
    pthread_condattr_destroy(&attributes);
}

/* Null if there are too many. */
static Progress *progress_of(void *queue) {
    for (Progress *each = queues; each < queues + MOST_QUEUES; each++) {
        if (each->queue == NULL || each->queue == queue) {
            each->queue = queue;
            return each;
        }
    }
    return NULL;
}

static void await_launches(Progress *progress, bool even_if_stuck) {
    int64_t turn = progress->queued;
    for (int ticks = 0; progress->launched < turn && (even_if_stuck || !progress->is_stuck) &&
                        original.status(progress->queue) <= STATUS_RUNNING;) {
        struct timespec until;
        clock_gettime(CLOCK_MONOTONIC, &until);
        until.tv_sec += (until.tv_nsec + TICK_NANOSECONDS) / 1000000000;
        until.tv_nsec = (until.tv_nsec + TICK_NANOSECONDS) % 1000000000;
        ticks += pthread_cond_timedwait(&launched, &lock, &until) != 0;
        progress->is_stuck |= ticks == PATIENCE_TICKS;
    }
    if (original.status(progress->queue) > STATUS_RUNNING) {
        progress->launched = progress->queued; /* the rest are dropped */
    }
    if (progress->launched < turn && turn > progress->unawaited) {
        progress->unawaited = turn;
    }
}

/* Whether the program has run ahead of some task's launch. */
__attribute__((visibility("default"))) bool pyacl_private_is_queue_behind(void) {
    bool is_behind = false;
    for (const Progress *each = queues; each < queues + MOST_QUEUES && each->queue != NULL;
         each++) {
        is_behind |= each->launched < each->unawaited;
    }
    return is_behind;
}

/* A task is counted before it is queued, so the count covers all that other threads put ahead. */
static void enqueue(void *queue, void *task) {
    pthread_mutex_lock(&lock);
    Progress *progress = progress_of(queue);
    if (progress != NULL && original.status(queue) <= STATUS_RUNNING) {
        progress->queued++;
    }
    pthread_mutex_unlock(&lock);
    original.enqueue(queue, task);
    if (progress != NULL && !serves_a_queue) {
        pthread_mutex_lock(&lock);
        await_launches(progress, false);
        pthread_mutex_unlock(&lock);
    }
}

/* The wheel's own returns after one task. */
static void dequeue(void *queue) {
    serves_a_queue = true;
    pyaclMarkQueueThread(queue);
    original.dequeue(queue);
    pthread_mutex_lock(&lock);
    Progress *progress = progress_of(queue);
    if (progress != NULL) {
        progress->launched += progress->launched < progress->queued;
        progress->is_stuck = false;
    }
    pthread_mutex_unlock(&lock);
    pthread_cond_broadcast(&launched);
}

static String empty(void *queue, bool throws) {
    pthread_mutex_lock(&lock);
    Progress *progress = progress_of(queue);
    if (progress != NULL && !serves_a_queue) {
        await_launches(progress, true);
    }
    pthread_mutex_unlock(&lock);
    pyaclMarkQueueEmptied(queue);
    return original.empty(queue, throws); /* last, since a string cannot be copied */
}

static bool is_constant_of(const struct dl_phdr_info *module, uintptr_t address) {
    for (const ElfW(Phdr) *part = module->dlpi_phdr; part < module->dlpi_phdr + module->dlpi_phnum;
         part++) {
        if (part->p_type == PT_LOAD && !(part->p_flags & PF_W) &&
            address - module->dlpi_addr - part->p_vaddr < part->p_filesz) {
            return true;
        }
    }
    return false;
}

/* A type's record is a table from outside the module, then its name. Its virtual table has a zero,
 * that record's address, and then the methods. */
static Methods *find_methods(const struct dl_phdr_info *module, uintptr_t *words, size_t count) {
    uintptr_t type = 0;
    for (size_t i = 1; i < count && type == 0; i++) {
        if (words[i - 1] != 0 && !is_constant_of(module, words[i - 1]) &&
            is_constant_of(module, words[i]) &&
            strcmp((const char *)words[i], "N7c10_npu10RepositoryE") == 0) {
            type = (uintptr_t)&words[i - 1];
        }
    }
    for (size_t i = 2; i < count && type != 0; i++) {
        if (words[i - 2] == 0 && words[i - 1] == type) {
            return (Methods *)&words[i];
        }
    }
    return NULL;
}

static void replace(Methods *methods) {
    if (virtual_table_unprotect(methods, sizeof *methods)) {
        original = *methods;
        methods->enqueue = enqueue;
        methods->dequeue = dequeue;
        methods->empty = empty;
    }
}

static int follow_if_the_wheel(struct dl_phdr_info *module, size_t size, void *unused) {
    (void)size, (void)unused;
    if (strstr(module->dlpi_name, "/libtorch_npu.so") == NULL) {
        return 0;
    }
    for (const ElfW(Phdr) *part = module->dlpi_phdr; part < module->dlpi_phdr + module->dlpi_phnum;
         part++) {
        Methods *methods =
            part->p_type == PT_GNU_RELRO
                ? find_methods(module, (uintptr_t *)(module->dlpi_addr + part->p_vaddr),
                               part->p_memsz / sizeof(uintptr_t))
                : NULL;
        if (methods != NULL) {
            replace(methods);
        }
    }
    return 1;
}

/* Once, before the wheel starts a device, and only for a release whose methods are as above. */
__attribute__((visibility("default"))) void pyacl_private_follow_launches(void) {
    make_condition();
    dl_iterate_phdr(follow_if_the_wheel, NULL);
}
