#include "lines.h"

#include <dlfcn.h>
#include <stddef.h>

Function *torch_function(const char *name) {
    void *function = dlsym(RTLD_DEFAULT, name);
    void *torch = function == NULL ? dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (torch != NULL) {
        function = dlsym(torch, name);
        dlclose(torch);
    }
    return (Function *)function;
}
