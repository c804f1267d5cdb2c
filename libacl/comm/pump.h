/* One rank's connections to a communicator's ranks on other hosts. Two threads of its own carry the
 * mirrors' frames and the heartbeats, whatever the rank is doing. */
#pragma once

#include "comm/mirror.h"
#include "comm/network/engine.h"
#include "comm/root_info.h"

typedef struct Pump Pump;

/* Begins to listen, where the environment says. */
Status pump_create(const Key *key, int rank, int size, Pump **pump);

/* Tells the other ranks that this one has left, after all else. Null is harmless. */
void pump_destroy(Pump *pump);

Engine *pump_engine(Pump *pump);

/* Once for each rank on another host. */
Status pump_connect(Pump *pump, int rank, const NetAddress *address);

/* Gives this rank's ends of the lanes to and from such a rank. `bell` is this rank's. */
Status pump_attach(Pump *pump, int rank, int32_t piece_bytes, Bell *bell, Channel *to,
                   Channel *from);

/* Once all are attached. */
Status pump_start(Pump *pump);

/* Whether frames have gone both ways, or the rank has gone quiet since its first. */
bool pump_has_greeted(const Pump *pump, int rank);

/* As communicator_has_lost. `verdict` may be null. A silent rank may yet come back. */
bool pump_has_lost(const Pump *pump, int rank, Verdict *verdict);

/* Sends a verdict to all, unless one has been. It need not have started. */
void pump_announce(Pump *pump, const Verdict *verdict);

/* The first that has arrived, or null. */
const Verdict *pump_verdict(const Pump *pump);

/* Tells `rank` where this one listens in the sub-communicator of that key, and learns the same of
 * it. Each gives false if it must be tried again. */
bool pump_invite(Pump *pump, int rank, const Key *key, const NetAddress *address);
bool pump_take_invitation(Pump *pump, int rank, const Key *key, NetAddress *address);
