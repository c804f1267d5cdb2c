/* Lets the newer wheels load beside a CUDA build of PyTorch, which is what PyPI has for x86-64.
 *
 * Each allocator registers the names of its options as it loads, and a name that is already there
 * ends the process. So those that the two share are misspelt while the wheel loads. */
#include "allocator_options.h"

#include <dlfcn.h>
#include <stddef.h>
#include <string.h>

/* A std::unordered_set of std::string, whose members are also a list. */
typedef struct Member {
    struct Member *next;
    char *text;
} Member;

typedef struct Set {
    void *buckets;
    size_t bucket_count;
    Member *first;
} Set;

#define GET_NAMES "N3c1016CachingAllocator26AcceleratorAllocatorConfig14getMutableKeysB5cxx11Ev"

static const char *const shared[] = {"per_process_memory_fraction",
                                     "pinned_reserve_segment_size_mb"};
enum { SHARED = sizeof shared / sizeof *shared };

static char *hidden[SHARED];

/* Null if this PyTorch has no such set. Some export the function, and some its variable. */
static const Set *registered_names(void) {
    void *library = dlopen("libc10.so", RTLD_LAZY | RTLD_NOLOAD);
    if (library == NULL) {
        return NULL;
    }
    const Set *(*get)(void) = NULL;
    *(void **)&get = dlsym(library, "_Z" GET_NAMES);
    const Set *names = get != NULL ? get() : dlsym(library, "_ZZ" GET_NAMES "E4keys");
    dlclose(library);
    return names;
}

void allocator_options_hide(void) {
    const Set *names = registered_names();
    for (const Member *each = names != NULL ? names->first : NULL; each != NULL;
         each = each->next) {
        for (int i = 0; i < SHARED; i++) {
            if (strcmp(each->text, shared[i]) == 0) {
                hidden[i] = each->text;
                hidden[i][0] = '-';
            }
        }
    }
}

void allocator_options_restore(void) {
    for (int i = 0; i < SHARED; i++) {
        if (hidden[i] != NULL) {
            hidden[i][0] = shared[i][0];
        }
    }
}
