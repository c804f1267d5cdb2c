/* The thread that keeps the roll, in the process that made a root info. Ranks on its own host reach
 * it through a local socket, so that they need no network unless other hosts take part.
 *
 * It ends when the ranks know the outcome, or if none comes within the time to connect. */
#pragma once

#include "comm/root_info.h"

/* Starts one if the environment asks for a network. `info` gets its address, or the reason why
 * there is none, which matters only to ranks on other hosts. */
void registrar_start(RootInfo *info);

/* As local_connect. */
int registrar_call(const Key *key);
