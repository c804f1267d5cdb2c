/* The figures lie in a file with no name, which npu-smi opens through /proc/PID/fd. So the kernel
 * keeps other users out, nothing outlives the process, and a stopped process can still be read. */
#include "runtime/usage.h"

#include "base/output.h"
#include "base/util.h"
#include "runtime/usage_record.h"
#include "settings/settings.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static DeviceUsage unpublished[MAX_DEVICES];
static DeviceUsage *devices = unpublished;
static int running[MAX_DEVICES];

/* While `devices` is its mapping. */
static int file;
static struct stat identity;

void usage_publish(void) {
    SHIELD_HOST();
    int count = settings()->device_count;
    size_t size = (size_t)count * sizeof *devices;
    file = output_adopt(memfd_create(USAGE_LABEL, MFD_CLOEXEC | MFD_ALLOW_SEALING));
    if (file < 0) {
        return;
    }
    /* The pages are got now, since a store that cannot get one raises SIGBUS. */
    bool is_ready = fchmod(file, S_IRUSR) == 0 && fallocate(file, 0, 0, (off_t)size) == 0 &&
                    fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0 &&
                    fcntl(file, F_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0 &&
                    fstat(file, &identity) == 0;
    void *mapped =
        is_ready ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) : MAP_FAILED;
    if (mapped == MAP_FAILED) {
        close(file);
        return;
    }
    devices = mapped;
    for (int device = 0; device < count; device++) {
        devices[device].installed_id = (uint8_t)settings()->installed_ids[device];
    }
}

void usage_withdraw(void) {
    if (devices == unpublished) {
        return;
    }
    SHIELD_HOST();
    /* A host that closes every descriptor may have given the number to a file of its own. */
    struct stat found;
    if (fstat(file, &found) == 0 && found.st_dev == identity.st_dev &&
        found.st_ino == identity.st_ino) {
        close(file);
    }
    munmap(devices, (size_t)identity.st_size);
    devices = unpublished;
}

/* A child must not write to its parent's figures. */
__attribute__((constructor)) static void withdraw_after_fork(void) {
    pthread_atfork(NULL, NULL, usage_withdraw);
}

void usage_set_memory(int device, size_t bytes) {
    atomic_store_explicit(&devices[device].bytes, bytes, memory_order_relaxed);
}

void usage_begin_work(int device) {
    if (running[device]++ == 0) {
        atomic_store_explicit(&devices[device].busy_since, slot_now(), memory_order_release);
    }
}

void usage_end_work(int device) {
    if (--running[device] > 0) {
        return;
    }
    DeviceUsage *usage = &devices[device];
    int64_t now = slot_now();
    for (int64_t slot = max_i64(usage->busy_since, now - RECENT_SLOTS) + 1; slot <= now; slot++) {
        atomic_store_explicit(&usage->busy_slots[slot % RECENT_SLOTS], slot, memory_order_relaxed);
    }
    atomic_store_explicit(&usage->busy_since, 0, memory_order_release);
}

int usage_busy_percent(int device) {
    Activity activity = {0};
    activity_add(&activity, &devices[device], slot_now());
    return activity_percent(&activity);
}
