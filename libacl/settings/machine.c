#include "settings/machine.h"

#include "base/affinity.h"
#include "base/util.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

/* The usual stack is 8 MiB, and the pool's may take a quarter of the addresses. */
enum { ADDRESSES_A_THREAD = 32 << 20 };

/* The `field`th number of a cgroup's file, or 0 if there is no file or no limit. */
static int64_t read_number(const char *folder, const char *name, int field) {
    char path[PATH_MAX + 64], line[128];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (file == NULL) {
        return 0;
    }
    int64_t number = 0;
    char *rest = fgets(line, sizeof line, file);
    for (int i = 0; rest != NULL && i <= field; i++) {
        number = strtoll(rest, &rest, 10);
    }
    fclose(file);
    return max_i64(number, 0);
}

static int64_t cpu_limit(const char *folder) {
    int64_t quota = read_number(folder, "cpu.max", 0), period = read_number(folder, "cpu.max", 1);
    if (quota == 0) {
        quota = read_number(folder, "cpu.cfs_quota_us", 0);
        period = read_number(folder, "cpu.cfs_period_us", 0);
    }
    return period > 0 ? ceil_div(quota, period) : 0;
}

static int64_t memory_limit(const char *folder) {
    int64_t limit = read_number(folder, "memory.max", 0);
    return limit > 0 ? limit : read_number(folder, "memory.limit_in_bytes", 0);
}

/* The number after `key` at the start of one of a file's lines, or -1. */
static int64_t read_keyed(const char *folder, const char *name, const char *key) {
    char path[PATH_MAX + 64], line[128];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (file == NULL) {
        return -1;
    }
    int64_t number = -1;
    while (number < 0 && fgets(line, sizeof line, file) != NULL) {
        number = strncmp(line, key, strlen(key)) == 0 ? strtoll(line + strlen(key), NULL, 10) : -1;
    }
    fclose(file);
    return number;
}

/* Cached files count as room, since they give way. */
static int64_t memory_room(const char *folder) {
    int64_t limit = memory_limit(folder), used = read_number(folder, "memory.current", 0);
    if (limit == 0) {
        return 0;
    }
    bool is_v1 = used == 0;
    used = is_v1 ? read_number(folder, "memory.usage_in_bytes", 0) : used;
    const char *const keys[][2] = {{"active_file ", "total_active_file "},
                                   {"inactive_file ", "total_inactive_file "}};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        used -= max_i64(read_keyed(folder, "memory.stat", keys[i][is_v1]), 0);
    }
    return max_i64(limit - max_i64(used, 0), 1);
}

static bool lists(char *controllers, const char *wanted) {
    for (const char *name; (name = strsep(&controllers, ",")) != NULL;) {
        if (strcmp(name, wanted) == 0) {
            return true;
        }
    }
    return false;
}

/* Cuts `amount` down to the limits of this process's cgroup and of each one above it. Inside a
 * container the named folder may not exist, and the mount's root then has the limit. */
static int64_t within_cgroups(int64_t amount, const char *controller,
                              int64_t (*limit_of)(const char *folder)) {
    static const char root[] = "/sys/fs/cgroup";
    FILE *file = fopen("/proc/self/cgroup", "re");
    if (file == NULL) {
        return amount;
    }
    /* A line is "number:controllers:path", with no controllers in v2. */
    for (char line[PATH_MAX - 64], folder[PATH_MAX]; fgets(line, sizeof line, file) != NULL;) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":");
        const char *path = strsep(&rest, "\n");
        if (path == NULL) {
            continue;
        }
        bool unified = controllers[0] == '\0';
        if (!unified && !lists(controllers, controller)) {
            continue;
        }
        snprintf(folder, sizeof folder, "%s/%s%s", root, unified ? "." : controller, path);
        for (; strlen(folder) > strlen(root); *strrchr(folder, '/') = '\0') {
            int64_t limit = limit_of(folder);
            amount = limit > 0 ? min_i64(amount, limit) : amount;
        }
    }
    fclose(file);
    return amount;
}

/* `ulimit -v` */
static int64_t address_limit(void) {
    struct rlimit limit;
    return getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur < INT64_MAX ? (int64_t)limit.rlim_cur
                                                                           : INT64_MAX;
}

int machine_cpus(void) {
    return (int)max_i64(within_cgroups(affinity_measure(), "cpu", cpu_limit), 1);
}

int machine_most_threads(void) {
    return (int)max_i64(min_i64(address_limit() / ADDRESSES_A_THREAD, INT_MAX), 1);
}

int64_t machine_memory(void) {
    int64_t ram = saturating_mul(sysconf(_SC_PHYS_PAGES), sysconf(_SC_PAGESIZE));
    return within_cgroups(min_i64(ram, address_limit()), "memory", memory_limit);
}

int64_t machine_available_memory(void) {
    int64_t kib = read_keyed("/proc", "meminfo", "MemAvailable:");
    return within_cgroups(kib < 0 ? INT64_MAX : saturating_mul(kib, 1024), "memory", memory_room);
}

int64_t machine_cache(void) {
    return max_i64(sysconf(_SC_LEVEL2_CACHE_SIZE), 0);
}
