/* The links to and from a rank on another host. Each side has both in its own memory, and frames
 * keep the copies alike. A slot is sent as soon as it is filled, and counts as emptied only when
 * the other rank has emptied its copy, so there is always room for what an honest rank sends.
 *
 * One thread writes frames and another reads them. A frame that is read may hold anything. */
#pragma once

#include "comm/network/address.h"
#include "comm/segment.h"

typedef enum FrameKind {
    FRAME_NEWS, /* only the head; also the heartbeat */
    FRAME_SLOT,
    FRAME_VERDICT,
    FRAME_INVITATION,
    FRAME_FAREWELL, /* the rank has left */
} FrameKind;

/* What the sender has done with the addressee's frames. */
typedef struct News {
    uint32_t has_heard;
    uint32_t arrived[LANES_IN_LINK], read[LANES_IN_LINK];
} News;

typedef struct FrameHead {
    uint64_t name; /* of the communicator */
    uint32_t sender, serial, kind, lane;
    News news;
} FrameHead;

_Static_assert(sizeof(Verdict) <= MAX_PIECE_BYTES, "it must fit in a frame");

typedef struct Frame {
    FrameHead head;
    char body[MAX_PIECE_BYTES];
} Frame;

/* Where the sender listens as a rank of a sub-communicator. */
typedef struct Invitation {
    uint64_t name;
    NetAddress address;
} Invitation;

/* Zeroed, it has no links, but can write frames that need none. */
typedef struct Mirror {
    char *links;
    Channel out[LANES_IN_LINK], in[LANES_IN_LINK]; /* the ends that stand for the other rank */

    uint32_t frames_written, frames_read;
    News told;
    atomic_bool has_heard, is_heard, has_left;
} Mirror;

/* `bell` is this rank's, and is rung for what arrives. */
Status mirror_create(Mirror *mirror, int32_t piece_bytes, Bell *bell);
void mirror_destroy(Mirror *mirror);

/* Gives this rank's ends, which ring `bell` when there is something to send. */
void mirror_attach(const Mirror *mirror, Bell *bell, int peer, Channel *to, Channel *from);

/* Each fills in a frame but for its name and sender, and gives its size. The first gives 0 if no
 * slot is waiting. Nothing changes until mirror_has_sent. */
size_t mirror_write_slot(const Mirror *mirror, Frame *frame);
size_t mirror_write(const Mirror *mirror, FrameKind kind, const void *body, size_t size,
                    Frame *frame);
void mirror_has_sent(Mirror *mirror, const Frame *frame);

bool mirror_has_news(const Mirror *mirror);

/* Takes in a frame of at least a head, or gives false if no honest rank could have sent it. The
 * body of a verdict or an invitation is left to the caller, and has the right size. */
bool mirror_read(Mirror *mirror, const Frame *frame, size_t size);
