/* What all of the checker shares. Its inner headers assume the lock unless they say otherwise. */
#pragma once

#include "check/check.h"

void check_lock(void);
void check_unlock(void);

/* This thread was in the checker when a signal came, so it must not take the lock. */
bool check_is_interrupted(void);

static inline void check_unlock_at_exit(const char *scope) {
    (void)scope;
    check_unlock();
}

/* Holds the lock until the enclosing block is left. Nothing under it touches the program's memory,
 * since the fault handler takes it too. */
#define LOCK_CHECKER() \
    check_lock();      \
    __attribute__((cleanup(check_unlock_at_exit), unused)) const char locked_checker_ = 0

/* Zeroed memory for free(), or null. After a null the records have gaps, so no more is reported. */
void *check_alloc(size_t size);

/* Grows an array to hold `count` items, the new ones zeroed. False as check_alloc gives null. */
bool check_grow(void *array_pointer, size_t *capacity, size_t count, size_t item_size);
