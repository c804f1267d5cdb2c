/* Rewrites entries of the modules' global offset tables. */
#include "check/host/imports.h"

#include <fcntl.h>
#include <link.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#if defined(__x86_64__)
enum { CALL_SLOT = R_X86_64_JUMP_SLOT, ADDRESS_SLOT = R_X86_64_GLOB_DAT };
#else
enum { CALL_SLOT = R_AARCH64_JUMP_SLOT, ADDRESS_SLOT = R_AARCH64_GLOB_DAT };
#endif

typedef struct dl_phdr_info Module;

typedef struct Job {
    const Redirection *redirections;
    size_t count;
    int memory; /* the process's as a file, through which read-only tables can be written */
} Job;

static int count_loads(Module *module, size_t size, void *loads) {
    (void)size;
    *(uint64_t *)loads = module->dlpi_adds;
    return 1;
}

bool imports_have_changed(void) {
    static _Atomic uint64_t seen;
    uint64_t loads = 0;
    dl_iterate_phdr(count_loads, &loads);
    return seen != loads && atomic_exchange(&seen, loads) != loads;
}

static bool contains(const Module *module, uintptr_t address) {
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &module->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD &&
            address - module->dlpi_addr - segment->p_vaddr < segment->p_memsz) {
            return true;
        }
    }
    return false;
}

/* 0 if the module has no such entry. */
static uintptr_t dynamic_value(const Module *module, int64_t tag) {
    for (int i = 0; i < module->dlpi_phnum; i++) {
        if (module->dlpi_phdr[i].p_type != PT_DYNAMIC) {
            continue;
        }
        const Elf64_Dyn *entry = (const void *)(module->dlpi_addr + module->dlpi_phdr[i].p_vaddr);
        for (; entry->d_tag != DT_NULL; entry++) {
            if (entry->d_tag == tag) {
                return entry->d_un.d_val;
            }
        }
    }
    return 0;
}

/* The loader has made these absolute, except in a dynamic section that is read-only. */
static const void *dynamic_table(const Module *module, int64_t tag) {
    uintptr_t value = dynamic_value(module, tag);
    return (const void *)(value < module->dlpi_addr ? module->dlpi_addr + value : value);
}

/* The file keeps a table read-only, but some systems lack it or forbid such a write. */
static void write_slot(const Job *job, uintptr_t slot, uintptr_t value) {
    uintptr_t page = slot & -(uintptr_t)sysconf(_SC_PAGESIZE);
    if (pwrite(job->memory, &value, sizeof value, (off_t)slot) < 0 &&
        mprotect((void *)page, 1, PROT_READ | PROT_WRITE) == 0) {
        *(_Atomic uintptr_t *)slot = value;
    }
}

static void redirect_slot(const Job *job, const Module *module, const char *name, bool is_defined,
                          uintptr_t slot) {
    for (const Redirection *to = job->redirections; to < job->redirections + job->count; to++) {
        if (strcmp(name, to->name) != 0 ||
            (to->modules != NULL ? strstr(module->dlpi_name, to->modules) == NULL : is_defined)) {
            continue;
        }
        /* Bound, or to be bound at its first call. Any other is still being loaded, or is taken. */
        uintptr_t target = *(const uintptr_t *)slot;
        if (target == (uintptr_t)to->original || contains(module, target)) {
            write_slot(job, slot, (uintptr_t)to->replacement);
        }
    }
}

static void redirect_table(const Job *job, const Module *module, const Elf64_Rela *table,
                           size_t first, size_t bytes) {
    const Elf64_Sym *symbols = dynamic_table(module, DT_SYMTAB);
    const char *names = dynamic_table(module, DT_STRTAB);
    for (size_t i = first; i < bytes / sizeof *table; i++) {
        uint64_t type = ELF64_R_TYPE(table[i].r_info);
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(table[i].r_info)];
        /* With a value, the module defines it, or its stub is the address that we too call. */
        if (type == CALL_SLOT || (type == ADDRESS_SLOT && symbol->st_value == 0)) {
            redirect_slot(job, module, names + symbol->st_name, symbol->st_value != 0,
                          module->dlpi_addr + table[i].r_offset);
        }
    }
}

static int redirect_module(Module *module, size_t size, void *job) {
    (void)size;
    if (!contains(module, (uintptr_t)redirect_module)) {
        redirect_table(job, module, dynamic_table(module, DT_JMPREL), 0,
                       dynamic_value(module, DT_PLTRELSZ));
        redirect_table(job, module, dynamic_table(module, DT_RELA),
                       dynamic_value(module, DT_RELACOUNT), dynamic_value(module, DT_RELASZ));
    }
    return 0;
}

void imports_redirect(const Redirection *redirections, size_t count) {
    Job job = {redirections, count, open("/proc/self/mem", O_WRONLY | O_CLOEXEC)};
    dl_iterate_phdr(redirect_module, &job);
    if (job.memory >= 0) {
        close(job.memory);
    }
}
