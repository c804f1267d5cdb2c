/* Doubly linked lists whose links live in their members. A zeroed List is empty. */
#pragma once

#include <stddef.h>

typedef struct Link {
    struct Link *previous, *next;
} Link;

typedef struct List {
    Link *first;
} List;

#define CONTAINER_OF(pointer, Type, member) ((Type *)((char *)(pointer) - offsetof(Type, member)))

static inline void list_add(List *list, Link *link) {
    *link = (Link){.next = list->first};
    if (list->first != NULL) {
        list->first->previous = link;
    }
    list->first = link;
}

static inline void list_remove(List *list, Link *link) {
    *(link->previous != NULL ? &link->previous->next : &list->first) = link->next;
    if (link->next != NULL) {
        link->next->previous = link->previous;
    }
}
