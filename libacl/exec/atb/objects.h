/* ATB's live objects. Callers reach their virtual tables through them, so they are addresses and
 * cannot be handles. A stale or foreign one is still refused without being touched. */
#pragma once

#include "base/handles.h"

typedef void (*Method)(void);

typedef struct AtbClass {
    const char *name;
    const Method *methods;
    size_t size;
    void (*destroy)(Object *object);
} AtbClass;

/* The first member of each. */
typedef struct AtbObject {
    const Method *methods;
    Object counted;
    struct AtbObject *next;
} AtbObject;

#define ATB_OBJECT(object) ((void *)((char *)(object) - offsetof(AtbObject, counted)))

/* Zeroed, and live until atb_destroy. Null if there is no memory. */
void *atb_create(const AtbClass *class);

/* Gives a new reference. `argument` is the name for a refusal. */
Status atb_acquire(const void *address, const AtbClass *class, const char *argument);

static inline void atb_release(void *address) {
    object_release(&((AtbObject *)address)->counted);
}

/* Null is harmless. */
Status atb_destroy(void *address, const AtbClass *class, const char *argument);

/* For the places in a virtual table that no known client calls. */
Status atb_unknown_method(void);
