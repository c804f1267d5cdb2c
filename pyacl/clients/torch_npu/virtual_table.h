/* For putting our own methods into one of the wheel's classes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

/* It is left writable, since its page may hold data that are. */
static inline bool virtual_table_unprotect(void *table, size_t size) {
    uintptr_t page = (uintptr_t)table & -(uintptr_t)sysconf(_SC_PAGESIZE);
    return mprotect((void *)page, (uintptr_t)table + size - page, PROT_READ | PROT_WRITE) == 0;
}
