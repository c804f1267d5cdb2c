#include "check/host/processor.h"

#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>

#if defined(__x86_64__)
enum { TRAP_FLAG = 0x100, WRITE_FAULT = 2 };

static _Thread_local bool is_stepping __attribute__((tls_model("initial-exec")));

bool fault_is_write(const ucontext_t *context) {
    return (context->uc_mcontext.gregs[REG_ERR] & WRITE_FAULT) != 0;
}

void step_begin(ucontext_t *context) {
    context->uc_mcontext.gregs[REG_EFL] |= TRAP_FLAG;
    is_stepping = true;
}

bool step_end(ucontext_t *context) {
    if (!is_stepping) {
        return false;
    }
    context->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
    is_stepping = false;
    return true;
}

void step_interrupt(ucontext_t *context) {
    (void)context;
}
#else
/* A program cannot step itself on arm64, so it runs a copy of the instruction, with a breakpoint
 * after it. An access through a register does the same wherever it stands. */
typedef struct Detour {
    _Atomic uint32_t code[2];
    _Atomic uintptr_t origin; /* 0 while it is free */
} Detour;

enum { DETOURS = 1 << 16, MOST_PROBES = 64, INSTRUCTION_BYTES = 4, SYNDROME_WRITES = 1 << 6 };

static const uint32_t BREAKPOINT = 0xD4200000;

/* Each instruction keeps its own, so threads and nested handlers need no lock. */
static Detour *_Atomic detours;

static bool is_store(uint32_t instruction) {
    bool zeroes_line = (instruction & 0xFFFFFFE0) == 0xD50B7420;
    bool is_atomic =
        (instruction & 0x3F200C00) == 0x38200000 || (instruction & 0x3FA00000) == 0x08A00000;
    if (zeroes_line || is_atomic || (instruction & 0x0A000000) != 0x08000000) {
        return zeroes_line || is_atomic || instruction >> 25 == 0x72; /* the last are SVE's */
    }
    bool loads_signed = (instruction & 0x34800000) == 0x30800000;
    return !loads_signed && (instruction >> 22 & 1) == 0;
}

/* Records follow the registers, and one has the fault's syndrome. qemu-user gives none. */
bool fault_is_write(const ucontext_t *context) {
    const struct _aarch64_ctx *record = (const void *)context->uc_mcontext.__reserved;
    while (record->magic != 0 && record->magic != ESR_MAGIC) {
        record = (const void *)((const char *)record + record->size);
    }
    if (record->magic == ESR_MAGIC) {
        return (((const struct esr_context *)record)->esr & SYNDROME_WRITES) != 0;
    }
    uintptr_t pc = context->uc_mcontext.pc;
    return pc != context->uc_mcontext.fault_address && is_store(*(const uint32_t *)pc);
}

/* A trap makes an exclusive store fail for ever, and the three parts of a memory copy or set
 * instruction must stand together. */
static bool can_run_alone(uint32_t instruction) {
    return (instruction & 0x3F800000) != 0x08000000 && (instruction & 0x3B200C00) != 0x19000400;
}

/* Null if the system allows no executable memory. */
static Detour *all_detours(void) {
    if (detours == NULL) {
        Detour *none = NULL;
        Detour *made = mmap(NULL, DETOURS * sizeof *made, PROT_READ | PROT_WRITE | PROT_EXEC,
                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (made != MAP_FAILED && !atomic_compare_exchange_strong(&detours, &none, made)) {
            munmap(made, DETOURS * sizeof *made);
        }
    }
    return detours;
}

static Detour *detour_for(uintptr_t origin) {
    Detour *all = all_detours();
    for (int probe = 0; all != NULL && probe < MOST_PROBES; probe++) {
        Detour *detour = &all[(origin / INSTRUCTION_BYTES + probe) % DETOURS];
        uintptr_t holder = detour->origin;
        if ((holder == 0 && atomic_compare_exchange_strong(&detour->origin, &holder, origin)) ||
            holder == origin) {
            return detour;
        }
    }
    return NULL;
}

void step_begin(ucontext_t *context) {
    uint32_t instruction = *(const uint32_t *)context->uc_mcontext.pc;
    Detour *detour = can_run_alone(instruction) ? detour_for(context->uc_mcontext.pc) : NULL;
    if (detour == NULL) {
        return;
    }
    if (detour->code[0] != instruction) {
        detour->code[1] = BREAKPOINT;
        detour->code[0] = instruction;
    }
    __builtin___clear_cache((char *)detour, (char *)detour + sizeof detour->code);
    context->uc_mcontext.pc = (uintptr_t)detour;
}

/* Goes back to the matching place in the program, if `context` is in a detour. */
static bool leave_detour(ucontext_t *context) {
    const Detour *all = detours;
    uintptr_t offset = context->uc_mcontext.pc - (uintptr_t)all;
    if (all == NULL || offset >= DETOURS * sizeof *all) {
        return false;
    }
    context->uc_mcontext.pc = all[offset / sizeof *all].origin + offset % sizeof *all;
    return true;
}

bool step_end(ucontext_t *context) {
    return leave_detour(context);
}

void step_interrupt(ucontext_t *context) {
    leave_detour(context);
}
#endif
