/* The memory that a communicator's ranks on one host share. Those ranks are its members.
 *
 * It is a file with no name, so it goes when the last member does, however that ends. A page costs
 * memory only once it is used. Each member holds a lock on one byte of the file, which the kernel
 * takes back when the process dies. */
#pragma once

#include "comm/channel.h"
#include "comm/verdict.h"

/* The channels from one rank to another. */
typedef enum Lane {
    /* A slot holds what a rank asks for: see request.h. */
    LANE_COLLECTIVE_REQUEST,
    LANE_SEND_REQUEST,
    LANE_RECEIVE_REQUEST,
    /* A slot holds a piece of data. */
    LANE_CONTRIBUTION, /* to a reduction */
    LANE_RESULT,       /* of a collective */
    LANE_MESSAGE,      /* of a send */
    LANE_PROBE,        /* a slot begins with a Probe */
    LANES_IN_LINK,
} Lane;

enum { FIRST_DATA_LANE = LANE_CONTRIBUTION, MAX_PIECE_BYTES = 64 << 10, REQUEST_BYTES = 256 };

typedef enum Presence { MEMBER_ABSENT, MEMBER_PRESENT, MEMBER_LEFT } Presence;

typedef struct Member {
    Bell bell;
    _Alignas(64) atomic_uint presence;
    atomic_int process;
    Verdict verdict; /* written once */
} Member;

typedef struct Roster {
    atomic_uint is_complete;
    atomic_uint judge; /* 1 + the member whose verdict stands, or 0 */
    Member members[];
} Roster;

typedef struct Segment {
    int member_count;
    int32_t piece_bytes;
    Roster *roster; /* null until it is mapped */
    int lock_file;  /* this member's own way to the file */
} Segment;

/* Makes the file, for descriptor_close. */
Status segment_create(const Segment *segment, int *file);

/* Maps the file, whoever made it, and becomes present as `member`. */
Status segment_enter(Segment *segment, int file, int member);

/* Does nothing if it was never entered. */
void segment_leave(Segment *segment, int member);

/* Whether another member, which is present, has died. It costs a system call. */
bool segment_has_lost(const Segment *segment, int member);

void segment_ring_all(const Segment *segment);

/* Tells the members that all have entered. */
void segment_complete(const Segment *segment);

/* The bytes that hold all the lanes from one rank to another. */
int64_t link_bytes(int32_t piece_bytes);

char *segment_link(const Segment *segment, int from, int to);

/* One end of a lane of `link`. `bell` and `peer` are the other end's. */
Channel link_channel(char *link, Lane lane, int32_t piece_bytes, Bell *bell, int peer);
