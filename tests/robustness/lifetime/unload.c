/* Loads a library, queues work through it, and closes it. It is linked with none. */
#include "acl/acl.h"

#include <dlfcn.h>
#include <stdlib.h>

enum { BYTES = 4 << 20, FILLS = 50 };

#define CALL(name, ...)                                                \
    do {                                                               \
        if (((__typeof__(&name))dlsym(library, #name))(__VA_ARGS__)) { \
            fputs(#name " failed\n", stderr);                          \
            exit(1);                                                   \
        }                                                              \
    } while (0)

int main(int argc, char **argv) {
    void *library = dlopen(argv[argc - 1], RTLD_NOW), *memory = NULL;
    CALL(aclInit, NULL);
    CALL(aclrtSetDevice, 0);
    CALL(aclrtMalloc, &memory, BYTES, ACL_MEM_MALLOC_HUGE_FIRST);
    for (int i = 1; i <= FILLS; i++) {
        CALL(aclrtMemsetAsync, memory, BYTES, i, BYTES, NULL);
    }
    dlclose(library);

    char last = 0;
    library = dlopen(argv[argc - 1], RTLD_NOW);
    CALL(aclrtSynchronizeStream, NULL);
    CALL(aclrtMemcpy, &last, 1, (char *)memory + BYTES - 1, 1, ACL_MEMCPY_DEVICE_TO_HOST);
    CALL(aclrtMemsetAsync, memory, BYTES, 0, BYTES, NULL);
    dlclose(library);
    return last != FILLS;
}
