/* A plan, with the caller's tensors that it reads and writes. */
#pragma once

#include "base/handles.h"
#include "check/sites/site.h"
#include "plan/operator.h"
#include "runtime/memory_use.h"

typedef struct BlockedBinding BlockedBinding; /* see layouts.h */

/* One of the caller's tensors. Binding i is the slot SLOT_ARGUMENTS + i. */
typedef struct Binding {
    Tensor *view; /* null for an absent tensor, which still has an index */
    Role role : 8;
    Effect effect : 8; /* set by executor_plan */
    bool is_snapshot;  /* the plan reads a copy, made before anything is written */
    bool is_pending;   /* its descriptor waits for this output's shape */
    bool is_moved, takes_blocks;
    bool is_prepared; /* it is called FRACTAL_NZ, and read as aclnnTransMatmulWeight leaves it */
    bool is_read : 1, is_overwritten : 1; /* by some step; the second only for an inout */
    int member;                           /* its index in a list, or -1 */
    _Atomic uintptr_t address;
    Extent extent;           /* from the address; none if it is absent, pending or empty */
    const void *descriptor;  /* the aclTensor that it came from, if any */
    BlockedBinding *blocked; /* null unless `view` is the storage of a blocked tensor */
} Binding;

/* Whether the values that an input or an inout has before the launch count for nothing. */
static inline bool binding_is_ignored(const Binding *binding) {
    return !binding->is_read && (binding->role == ROLE_IN || binding->is_overwritten);
}

/* Up to this many, lists of them stay on the stack and are searched by brute force. */
enum { FEW_BINDINGS = 16 };

typedef struct Executor {
    Object object;
    const Operator *op;
    Plan plan;
    Binding *bindings;
    int64_t binding_count;
    int64_t
        unused_workspace; /* its first bytes, if there are diverted statistics to lie over them */
    Allocation *own_workspace;   /* device memory that is freed with the executor, or null */
    _Atomic CallSite planned_at; /* for the checker */
    uint64_t next_block;         /* see check_next_block */
    bool runs_user_code, may_block;
    bool is_joint;          /* its plan has collectives */
    bool has_blocks;        /* some tensor is described in a blocked format */
    bool borrows_workspace; /* see lending.h */
    atomic_bool is_repeatable;
    atomic_bool was_rebound; /* so the overlaps that planning ruled out may be back */
    _Alignas(16) char first_arena_block[];
} Executor;

/* The bytes that a launch must be given. */
static inline int64_t executor_workspace_size(const Executor *executor) {
    return executor->borrows_workspace ? 0 : executor->plan.workspace_size;
}

/* With room for `tensors` bindings. */
Status executor_create(const Operator *op, int64_t tensors, Executor **executor);

/* Adds a binding, and points `view` at its slot. `view` lives in the plan's arena. */
Binding *executor_bind(Executor *executor, Tensor *view, const Parameter *parameter,
                       uintptr_t address);

/* Sets `extent` from the view. A pending output needs that once its shape is known. */
void binding_measure(Binding *binding);

/* Its bytes at its present address. They are set member by member, since a struct that is built and
 * then copied stalls the processor at every launch. */
static inline void binding_use(const Binding *binding, MemoryUse *use) {
    *use = (MemoryUse){0};
    use->argument = binding->view != NULL ? binding->view->name : NULL;
    use->address = atomic_load_explicit(&binding->address, memory_order_relaxed);
    use->first = binding->extent.first;
    use->end = binding->extent.end;
    use->view = binding->view;
    use->effect = binding->effect;
}
