/* This uses dl_iterate_phdr, since dladdr waits for any library's constructor, which may itself be
 * waiting for one of our locks. */
#include "check/sites/modules.h"

#include "base/util.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <string.h>
#include <unistd.h>

/* Only modules that were met in a stack are here. */
static Module known[64];
static size_t known_count;
static unsigned long long unloads;

static uintptr_t interpreter_address;
static Interned own_folder;

static bool holds(const Module *module, uintptr_t address) {
    return address - module->start < module->size;
}

/* Finds the line of `maps` whose range ends past `address`. Without stdio, which calls malloc. */
static const char *mapping_up_to(int maps, uintptr_t address) {
    static char text[2 * PATH_MAX];
    size_t kept = 0;
    for (ssize_t got; (got = read(maps, text + kept, sizeof text - kept)) > 0;) {
        char *line = text, *end = text + kept + got;
        for (char *last; (last = memchr(line, '\n', (size_t)(end - line))) != NULL;
             line = last + 1) {
            *last = '\0';
            if (address < strtoumax(strchrnul(line, '-') + 1, NULL, 16)) {
                return line;
            }
        }
        kept = (size_t)(end - line);
        memmove(text, line, kept);
    }
    return NULL;
}

/* The loader has no name for the program, and its others may be relative to a former folder. */
static Interned mapped_path(uintptr_t address) {
    int maps = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
    if (maps < 0) {
        return 0;
    }
    const char *line = mapping_up_to(maps, address);
    close(maps);
    const char *name =
        line != NULL && address >= strtoumax(line, NULL, 16) ? strchr(line, '/') : NULL;
    return name != NULL ? intern(name, strlen(name)) : 0;
}

static bool starts_with_any(const char *name, const char *const *prefixes, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0) {
            return true;
        }
    }
    return false;
}

static ModuleRole role_of(const Module *module) {
    static const char *const facades[] = {"libnnopbase.so", "libopapi.so", "libcust_opapi.so",
                                          "libacl_op_compiler.so"};
    static const char *const bridges[] = {"libffi.", "libffi-", "_cffi_backend.", "_ctypes."};
    static const char *const frameworks[] = {"libtorch_npu.so", "libacl_tdt_channel.so"};
    const char *path = interned_bytes(module->path), *name = basename(path);
    if (holds(module, (uintptr_t)modules_start) ||
        (interned_equals(own_folder, path, (size_t)(name - path)) &&
         starts_with_any(name, facades, COUNT_OF(facades)))) {
        return MODULE_OF_RUNTIME;
    }
    if (interpreter_address != 0 && starts_with_any(name, frameworks, COUNT_OF(frameworks))) {
        return MODULE_OF_FRAMEWORK;
    }
    return holds(module, interpreter_address) || starts_with_any(name, bridges, COUNT_OF(bridges))
               ? MODULE_OF_PYTHON
               : MODULE_OF_PROGRAM;
}

/* The module's `start` comes in as the address to look for. */
static int find_segment(struct dl_phdr_info *info, size_t size, void *result) {
    (void)size;
    Module *module = result;
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *header = &info->dlpi_phdr[i];
        Module segment = {.start = info->dlpi_addr + header->p_vaddr,
                          .size = header->p_memsz,
                          .bias = info->dlpi_addr};
        if (header->p_type == PT_LOAD && holds(&segment, module->start)) {
            *module = segment;
            module->path = intern(info->dlpi_name, strlen(info->dlpi_name));
            return 1;
        }
    }
    return 0;
}

const Module *module_around(uintptr_t address) {
    for (size_t i = 0; i < known_count; i++) {
        if (holds(&known[i], address)) {
            return &known[i];
        }
    }
    Module module = {.start = address};
    if (dl_iterate_phdr(find_segment, &module) == 0) {
        return NULL;
    }
    if (*(const char *)interned_bytes(module.path) != '/') {
        Interned path = mapped_path(address);
        module.path = path != 0 ? path : module.path;
    }
    module.role = role_of(&module);
    known_count %= COUNT_OF(known);
    known[known_count] = module;
    return &known[known_count++];
}

static int note_unloads(struct dl_phdr_info *info, size_t size, void *unused) {
    (void)size, (void)unused;
    if (info->dlpi_subs != unloads) {
        unloads = info->dlpi_subs;
        known_count = 0;
    }
    return 1;
}

bool modules_refresh(void) {
    unsigned long long before = unloads;
    dl_iterate_phdr(note_unloads, NULL);
    return unloads != before;
}

void modules_start(uintptr_t interpreter) {
    interpreter_address = interpreter;
    const Module *own = module_around((uintptr_t)modules_start);
    const char *path = interned_bytes(own != NULL ? own->path : 0);
    own_folder = intern(path, (size_t)(basename(path) - path));
}

const char *runtime_folder(void) {
    return interned_bytes(own_folder);
}
