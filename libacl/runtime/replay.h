/* Replaying a graph, as one task. */
#pragma once

#include "acl/acl_graph.h"
#include "base/status.h"

/* Takes the runtime's lock. */
Status graph_replay(aclmdlRI handle, aclrtStream stream_handle);
