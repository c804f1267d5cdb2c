/* A graph's nodes as Chrome's JSON events, which trace viewers show. */
#pragma once

#include "acl/acl_graph.h"
#include "base/status.h"

/* Takes the runtime's lock. */
Status graph_print(aclmdlRI handle, const char *path);
