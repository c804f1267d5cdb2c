#include "base/affinity.h"

#include "base/util.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

typedef struct Cpus {
    cpu_set_t mask;
    int count; /* below the mask's, if OpenMP was given places outside the process's limit */
} Cpus;

/* Written before the library has threads. */
static Cpus measured;
static bool may_be_pinned;

static bool is_binding_asked_for(void) {
    static const char *const variables[][2] = {{"OMP_PROC_BIND", "false"},
                                               {"OMP_PLACES", ""},
                                               {"GOMP_CPU_AFFINITY", ""},
                                               {"KMP_AFFINITY", "disabled"}};
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
        const char *value = getenv(variables[i][0]);
        if (value != NULL && *value != '\0' && strcasecmp(value, variables[i][1]) != 0) {
            return true;
        }
    }
    return false;
}

typedef struct Search {
    int to_skip;
    char path[PATH_MAX];
} Search;

/* libgomp, libomp or libiomp5, under whatever suffix a wheel has given its copy. */
static int find_openmp(struct dl_phdr_info *module, size_t size, void *argument) {
    (void)size;
    Search *search = argument;
    const char *name = strrchr(module->dlpi_name, '/');
    bool is_openmp = name != NULL &&
                     (strstr(name, "libgomp") || strstr(name, "libomp") || strstr(name, "libiomp"));
    if (!is_openmp || search->to_skip-- > 0) {
        return 0;
    }
    snprintf(search->path, sizeof search->path, "%s", module->dlpi_name);
    return 1;
}

/* If `own` is one of this OpenMP's places, gives the CPUs that it found when it started. */
static Cpus before_pinning(void *openmp, const cpu_set_t *own) {
    int (*count_cpus)(void) = (int (*)(void))dlsym(openmp, "omp_get_num_procs");
    int (*count_places)(void) = (int (*)(void))dlsym(openmp, "omp_get_num_places");
    int (*size_of_place)(int) = (int (*)(int))dlsym(openmp, "omp_get_place_num_procs");
    void (*read_place)(int, int *) = (void (*)(int, int *))dlsym(openmp, "omp_get_place_proc_ids");
    Cpus found = {0};
    if (count_cpus == NULL || count_places == NULL || size_of_place == NULL || read_place == NULL) {
        return found;
    }
    bool is_pinned = false;
    for (int place = 0, places = count_places(); place < places; place++) {
        int ids[CPU_SETSIZE], size = size_of_place(place);
        cpu_set_t mask = {0};
        if (size <= CPU_SETSIZE) {
            read_place(place, ids);
            for (int i = 0; i < size; i++) {
                CPU_SET(ids[i], &mask);
            }
        }
        is_pinned = is_pinned || CPU_EQUAL(&mask, own);
        CPU_OR(&found.mask, &found.mask, &mask);
    }
    /* The places may be fewer than the CPUs. Which the others are is known only if it had all. */
    int cpus = count_cpus();
    if (cpus >= sysconf(_SC_NPROCESSORS_ONLN)) {
        memset(&found.mask, 0xFF, sizeof found.mask);
    }
    found.count = is_pinned ? (int)min_i64(cpus, CPU_COUNT(&found.mask)) : 0;
    return found;
}

static void look_past_openmp(const cpu_set_t *own) {
    Search search = {0};
    for (int i = 1; dl_iterate_phdr(find_openmp, &search) != 0; search.to_skip = i++) {
        void *openmp = dlopen(search.path, RTLD_LAZY | RTLD_NOLOAD);
        if (openmp != NULL) {
            Cpus found = before_pinning(openmp, own);
            measured = found.count > measured.count ? found : measured;
            dlclose(openmp);
        }
    }
    sched_setaffinity(0, sizeof *own, own); /* LLVM's OpenMP pins a thread that asks it */
}

int affinity_measure(void) {
    int online = (int)sysconf(_SC_NPROCESSORS_ONLN);
    cpu_set_t own;
    if (sched_getaffinity(0, sizeof own, &own) != 0) {
        return online;
    }
    measured = (Cpus){own, CPU_COUNT(&own)};
    may_be_pinned = is_binding_asked_for();
    if (may_be_pinned && measured.count < online) {
        look_past_openmp(&own);
    }
    return measured.count;
}

void affinity_unpin(pthread_t thread) {
    if (may_be_pinned) {
        pthread_setaffinity_np(thread, sizeof measured.mask, &measured.mask);
    }
}
