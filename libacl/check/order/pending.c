#include "check/order/pending.h"

#include "tensor/overlap.h"

#include <string.h>

Footprint footprint_of(uintptr_t address, const Tensor *view) {
    Extent extent = tensor_extent(view);
    return (Footprint){address, address + (uintptr_t)extent.first, address + (uintptr_t)extent.end,
                       *view};
}

Footprint footprint_of_bytes(uintptr_t address, size_t size) {
    Tensor view = {.dtype = DT_U8};
    tensor_set_shape(&view, SHAPE((int64_t)size));
    return footprint_of(address, &view);
}

bool footprints_meet(const Footprint *a, const Footprint *b) {
    return a->low < b->high && b->low < a->high &&
           views_overlap(&a->view, &b->view, (int64_t)(b->address - a->address));
}

static int compare_shapes(const Pending *a, const Pending *b) {
    const Tensor *x = &a->bytes.view, *y = &b->bytes.view;
    const uintptr_t left[] = {a->bytes.high, a->is_named, x->dtype, (uintptr_t)x->rank};
    const uintptr_t right[] = {b->bytes.high, b->is_named, y->dtype, (uintptr_t)y->rank};
    for (size_t i = 0; i < COUNT_OF(left); i++) {
        if (left[i] != right[i]) {
            return left[i] < right[i] ? -1 : 1;
        }
    }
    size_t size = (size_t)x->rank * sizeof(int64_t);
    int order = memcmp(x->dims, y->dims, size);
    return order != 0 ? order : memcmp(x->strides, y->strides, size);
}

static inline int compare(const Pending *a, const Pending *b) {
    return a->bytes.low == b->bytes.low  ? compare_shapes(a, b)
           : a->bytes.low < b->bytes.low ? -1
                                         : 1;
}

static Pending *summarized(Pending *node) {
    node->highest = node->bytes.high;
    node->latest = node->time;
    node->comb = node->own_comb;
    for (int side = 0; side < 2; side++) {
        const Pending *child = node->children[side];
        if (child != NULL) {
            node->highest = child->highest > node->highest ? child->highest : node->highest;
            node->latest = child->latest > node->latest ? child->latest : node->latest;
            node->comb = combs_join(node->comb, child->comb);
        }
    }
    return node;
}

/* All of `left` comes before all of `right`. */
static Pending *join(Pending *left, Pending *right) {
    if (left == NULL || right == NULL) {
        return left != NULL ? left : right;
    }
    if (left->priority > right->priority) {
        left->children[1] = join(left->children[1], right);
        return summarized(left);
    }
    right->children[0] = join(left, right->children[0]);
    return summarized(right);
}

/* Into the nodes before and after `key`. Gives the one equal to it, if there is one. */
static Pending *split(Pending *node, const Pending *key, Pending *parts[2]) {
    int order = node != NULL ? compare(key, node) : 0;
    if (order == 0) {
        parts[0] = node != NULL ? node->children[0] : NULL;
        parts[1] = node != NULL ? node->children[1] : NULL;
        return node;
    }
    int side = order > 0;
    Pending *equal = split(node->children[side], key, parts);
    node->children[side] = parts[!side];
    parts[!side] = summarized(node);
    return equal;
}

static void unlink_by_age(PendingSet *set, const Pending *pending) {
    *(pending->older != NULL ? &pending->older->newer : &set->oldest) = pending->newer;
    *(pending->newer != NULL ? &pending->newer->older : &set->newest) = pending->older;
}

/* The place of the node that is equal to `pending`, or an empty one. The subtrees on the way will
 * hold it, so they learn its time. */
static Pending **descend(Pending **place, const Pending *pending) {
    for (Pending *node; (node = *place) != NULL;) {
        node->latest = pending->time > node->latest ? pending->time : node->latest;
        int order = compare(pending, node);
        if (order == 0) {
            break;
        }
        place = &node->children[order > 0];
    }
    return place;
}

static void take_place_of(Pending *pending, const Pending *equal) {
    pending->own_comb = equal->own_comb;
    pending->comb = equal->comb;
    pending->priority = equal->priority;
    pending->highest = equal->highest;
    pending->latest = equal->latest;
    memcpy((void *)pending->children, (const void *)equal->children, sizeof pending->children);
}

/* Subtrees only gain by it, so the nodes above it need not ask their children. */
static void insert(Pending **place, Pending *pending) {
    static uint64_t random = 1;
    random = random * UINT64_C(6364136223846793005) + 1;
    pending->priority = random;
    pending->own_comb = comb_of(pending->bytes.low, &pending->bytes.view);
    for (Pending *node; (node = *place) != NULL && node->priority > pending->priority;) {
        node->highest = pending->bytes.high > node->highest ? pending->bytes.high : node->highest;
        node->comb = combs_join(node->comb, pending->own_comb);
        place = &node->children[compare(pending, node) > 0];
    }
    split(*place, pending, pending->children);
    *place = summarized(pending);
}

Pending *pending_add(PendingSet *set, Pending *pending) {
    Pending **place = descend(&set->root, pending), *equal = *place;
    if (equal != NULL) {
        take_place_of(pending, equal);
        *place = pending;
        unlink_by_age(set, equal);
    } else {
        insert(&set->root, pending);
    }
    pending->older = set->newest;
    *(set->newest != NULL ? &set->newest->newer : &set->oldest) = pending;
    set->newest = pending;
    return equal;
}

void pending_remove(PendingSet *set, Pending *pending) {
    Pending *parts[2];
    split(set->root, pending, parts);
    set->root = join(parts[0], parts[1]);
    unlink_by_age(set, pending);
}

Pending *pending_remove_all(PendingSet *set, Pending *ended) {
    for (Pending *pending = set->oldest; pending != NULL; pending = pending->newer) {
        pending->next_ended = ended;
        ended = pending;
    }
    *set = (PendingSet){0};
    return ended;
}

typedef struct Query {
    uintptr_t low, high;
    Comb comb;
    Time time;
    PendingVisitor *visit;
    void *context;
} Query;

static bool may_hold(const Pending *subtree, const Query *query) {
    return subtree != NULL && subtree->highest > query->low && subtree->latest > query->time &&
           combs_meet(subtree->comb, query->comb);
}

static void visit_from(const Pending *node, const Query *query) {
    for (; may_hold(node, query); node = node->children[1]) {
        visit_from(node->children[0], query);
        if (node->bytes.low >= query->high) {
            return;
        }
        if (node->bytes.high > query->low && node->time > query->time) {
            query->visit(node, query->context);
        }
    }
}

void pending_visit(const PendingSet *set, const Footprint *bytes, Time time, PendingVisitor *visit,
                   void *context) {
    if (set->root != NULL && set->root->latest > time) {
        Comb comb = comb_of(bytes->low, &bytes->view);
        visit_from(set->root, &(Query){bytes->low, bytes->high, comb, time, visit, context});
    }
}
