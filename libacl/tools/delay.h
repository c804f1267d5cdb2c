/* Random delays before queued work, from the seed in PYACL_DELAY_STREAMS. */
#pragma once

#include "base/status.h"
#include "tools/track.h"

extern bool delaying_streams;

Status delay_start(void);

/* May sleep. How long depends only on the seed, the stream's id and how much work it has done. */
void delay_work(Track *track);
