/* Which expert each token of each rank goes to.
 *
 * Every rank learns all the routes. The sizes of the collectives then do not depend on the data:
 * dispatch gathers the tokens, and combine sums each token's results over the ranks. */
#pragma once

#include "plan/collective.h"
#include "plans_distributed.h"

/* Experts are numbered as seats: first one on each rank of the shared expert, and then the routed
 * ones, the special ones last. One that comes from another rank may hold anything. */
typedef struct __attribute__((packed, may_alias)) Route {
    int32_t seat; /* or NOWHERE */
    int32_t turn; /* among the routes from its rank to that seat */
    float weight;
} Route;

enum { NOWHERE = -1 };

typedef struct Routing {
    int rank, ranks, shared_ranks;
    int64_t tokens, most_tokens; /* of this rank, and of any */
    int64_t choices;             /* of each token, which has one more route, to the shared expert */
    int64_t experts, special_experts;
    int64_t first_seat, seats; /* of this rank */
    int64_t capacity;          /* the rows that a caller must have for what this rank receives */
    Place routes;              /* [ranks, most_tokens, choices + 1] */
} Routing;

/* Checks the arguments that dispatch and combine share, and sets all but `routes`. */
Status routing_read(Plan *plan, const ExpertsArguments *args, Group *group, Routing *routing);

/* Sets `routes`. `turns` is [tokens * choices]: they are read from it, or if it is pending they are
 * counted and written to it. */
Status plan_routes(Plan *plan, const ExpertsArguments *args, const Group *group, Routing *routing,
                   Tensor *turns);

/* Refuses a tensor of another rank, or whose first axis is shorter. */
Status require_rows(const Tensor *tensor, int rank, int64_t rows);

/* What this rank receives lies in runs, by seat and then by the rank that sent it. Gives the
 * route's run, or -1 if it goes elsewhere. */
static inline int64_t run_of(const Routing *routing, const Route *route, int64_t sender) {
    int64_t seat = route->seat - routing->first_seat;
    return seat >= 0 && seat < routing->seats ? seat * routing->ranks + sender : -1;
}
