/* The flows that do one rank's share of an operation.
 *
 * Each part of the data has an owner, which reduces it or has it first. On every other host one
 * rank, the delegate, stands for that host: it reduces its host's contributions before they cross
 * the network, and hands the result round. Contributions are combined in the order of the ranks and
 * then of the hosts, whatever the timing. */
#pragma once

#include "base/arena.h"
#include "comm/communicator.h"
#include "comm/flow.h"

/* Gives a list, which is null if there is nothing to move. */
Status schedule_flows(Communicator *communicator, const Operation *operation, Arena *arena,
                      Flow **flows);
