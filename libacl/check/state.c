#include "check/state.h"

#include "base/lock.h"
#include "check/findings.h"

#include <stdlib.h>
#include <string.h>

bool checking;

static Lock lock;
static _Thread_local volatile bool is_inside __attribute__((tls_model("initial-exec")));

void check_lock(void) {
    is_inside = true;
    lock_acquire(&lock);
}

void check_unlock(void) {
    lock_release(&lock);
    is_inside = false;
}

bool check_is_interrupted(void) {
    return is_inside;
}

void *check_alloc(size_t size) {
    void *memory = calloc(1, size);
    totals->is_incomplete |= memory == NULL;
    return memory;
}

bool check_grow(void *array_pointer, size_t *capacity, size_t count, size_t item_size) {
    if (count <= *capacity) {
        return true;
    }
    void **array = array_pointer;
    void *grown = check_alloc(2 * count * item_size);
    if (grown != NULL) {
        if (*array != NULL) {
            memcpy(grown, *array, *capacity * item_size);
        }
        free(*array);
        *array = grown;
        *capacity = 2 * count;
    }
    return grown != NULL;
}
