/* A fork takes these locks, so that the child gets whole what they guard. Each is the priority of
 * the constructor that registers the handlers: the one registered first runs last before a fork, as
 * the innermost lock's must. */
#pragma once

enum {
    FORK_DESCRIPTORS = 101,
    FORK_CHECKER,
    FORK_HANDLES,
    FORK_ALLOCATIONS,
    FORK_RUNTIME,
    FORK_FIRST_CALL,
};
