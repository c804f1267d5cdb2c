#pragma once

typedef enum EventKind {
    EVENT_PLAIN,
    EVENT_ONLY_TRACKS, /* a query of it reports no failure */
    EVENT_SHAREABLE,   /* as a plain one until it is exported */
    EVENT_EXTERNAL, /* streams wait for it as for a gate, which a record opens and a reset shuts */
} EventKind;
