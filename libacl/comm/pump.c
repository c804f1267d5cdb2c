#include "comm/pump.h"

#include "base/alloc.h"
#include "base/output.h"
#include "comm/network/silence.h"

#include <string.h>

/* A rank has one invitation out for each of its threads that is making a sub-communicator. */
enum { KEPT_INVITATIONS = 16 };

_Static_assert(sizeof(Frame) + 64 <= MAX_MESSAGE_BYTES, "a frame must fit when it is encrypted");
_Static_assert(sizeof((Key *)0)->secret == SECRET_BYTES, "the engine takes the key's secret");

typedef struct Remote {
    Socket *socket; /* null for a rank on this host */
    NetAddress address;
    Mirror mirror;

    int64_t sent_at;
    bool knows_verdict;

    int64_t heard_at; /* by the receiver's watch */
    atomic_bool is_silent;
    Invitation invitations[KEPT_INVITATIONS]; /* the newest first; under `inviting` */
} Remote;

struct Pump {
    Bell bell; /* the sender's */
    Engine engine;
    uint64_t name;
    int rank, size;
    Remote *remotes; /* by rank */
    pthread_t threads[2];
    int thread_count;
    atomic_bool is_stopping;

    Lock sending; /* for the sockets, the mirrors' writing, and these */
    Frame outgoing;
    Verdict announced;

    Lock inviting;
    Frame incoming;
    Verdict verdict;
    atomic_bool has_verdict;
};

static uint64_t name_of(const Key *key) {
    return key->name[0] ^ key->name[1];
}

Status pump_create(const Key *key, int rank, int size, Pump **pump) {
    Pump *made = alloc_aligned(_Alignof(Pump), sizeof *made);
    Remote *remotes = alloc_zeroed(size, sizeof *remotes);
    Status status = made != NULL && remotes != NULL ? ACL_SUCCESS : OUT_OF_HOST_MEMORY();
    if (status == ACL_SUCCESS) {
        memset(made, 0, sizeof *made);
        status = engine_open(&made->engine, key->secret, ONE_WAY);
    }
    if (status != ACL_SUCCESS) {
        alloc_free(remotes);
        alloc_free(made);
        return status;
    }
    made->name = name_of(key);
    made->rank = rank;
    made->size = size;
    made->remotes = remotes;
    *pump = made;
    return ACL_SUCCESS;
}

Engine *pump_engine(Pump *pump) {
    return &pump->engine;
}

Status pump_connect(Pump *pump, int rank, const NetAddress *address) {
    pump->remotes[rank].address = *address;
    return engine_connect(&pump->engine, ONE_WAY, address, &pump->remotes[rank].socket);
}

Status pump_attach(Pump *pump, int rank, int32_t piece_bytes, Bell *bell, Channel *to,
                   Channel *from) {
    TRY(mirror_create(&pump->remotes[rank].mirror, piece_bytes, bell));
    mirror_attach(&pump->remotes[rank].mirror, &pump->bell, rank, to, from);
    return ACL_SUCCESS;
}

/* Sending. What finds no room is tried again at the next heartbeat. */

static bool send_outgoing(Pump *pump, Remote *remote, size_t size) {
    pump->outgoing.head.name = pump->name;
    pump->outgoing.head.sender = pump->rank;
    if (size == 0 || !socket_send(remote->socket, &pump->outgoing, size)) {
        return false;
    }
    mirror_has_sent(&remote->mirror, &pump->outgoing);
    remote->sent_at = clock_ns();
    return true;
}

static bool send_frame(Pump *pump, Remote *remote, FrameKind kind, const void *body, size_t size) {
    return send_outgoing(pump, remote,
                         mirror_write(&remote->mirror, kind, body, size, &pump->outgoing));
}

static void send_what_waits(Pump *pump, Remote *remote) {
    while (send_outgoing(pump, remote, mirror_write_slot(&remote->mirror, &pump->outgoing))) {
    }
    if (pump->announced.kind != VERDICT_NONE && !remote->knows_verdict) {
        remote->knows_verdict =
            send_frame(pump, remote, FRAME_VERDICT, &pump->announced, sizeof pump->announced);
    }
    if (mirror_has_news(&remote->mirror) || clock_ns() - remote->sent_at >= HEARTBEAT_NS / 2) {
        send_frame(pump, remote, FRAME_NEWS, NULL, 0);
    }
}

static void *send_frames(void *argument) {
    Pump *pump = argument;
    for (unsigned rings = pump->bell.rings; !pump->is_stopping; rings = pump->bell.rings) {
        lock_acquire(&pump->sending);
        for (Remote *remote = pump->remotes; remote < pump->remotes + pump->size; remote++) {
            if (remote->socket != NULL && !remote->mirror.has_left) {
                send_what_waits(pump, remote);
            }
        }
        lock_release(&pump->sending);
        bell_wait(&pump->bell, rings, clock_ns() + HEARTBEAT_NS);
    }
    return NULL;
}

void pump_announce(Pump *pump, const Verdict *verdict) {
    lock_acquire(&pump->sending);
    if (pump->announced.kind == VERDICT_NONE) {
        pump->announced = *verdict;
    }
    lock_release(&pump->sending);
    bell_ring(&pump->bell);
}

bool pump_invite(Pump *pump, int rank, const Key *key, const NetAddress *address) {
    Invitation invitation;
    memset(&invitation, 0, sizeof invitation);
    invitation.name = name_of(key);
    invitation.address = *address;
    lock_acquire(&pump->sending);
    bool is_sent =
        send_frame(pump, &pump->remotes[rank], FRAME_INVITATION, &invitation, sizeof invitation);
    lock_release(&pump->sending);
    return is_sent;
}

/* Receiving */

static void keep_verdict(Pump *pump, const Remote *remote, const Verdict *verdict) {
    if (!pump->has_verdict) {
        verdict_receive(&pump->verdict, verdict);
        pump->has_verdict = true;
        bell_ring(remote->mirror.in->bell);
    }
}

static void keep_invitation(Pump *pump, Remote *remote, const void *invitation) {
    lock_acquire(&pump->inviting);
    memmove(remote->invitations + 1, remote->invitations,
            (KEPT_INVITATIONS - 1) * sizeof(Invitation));
    memcpy(remote->invitations, invitation, sizeof(Invitation));
    lock_release(&pump->inviting);
}

bool pump_take_invitation(Pump *pump, int rank, const Key *key, NetAddress *address) {
    bool is_found = false;
    lock_acquire(&pump->inviting);
    for (int i = KEPT_INVITATIONS; i-- > 0;) {
        Invitation *invitation = &pump->remotes[rank].invitations[i];
        if (invitation->address.port != 0 && invitation->name == name_of(key)) {
            *address = invitation->address;
            invitation->address.port = 0;
            is_found = true;
        }
    }
    lock_release(&pump->inviting);
    return is_found;
}

static void take_incoming(Pump *pump, size_t size, int64_t now) {
    const Frame *frame = &pump->incoming;
    if (size < sizeof frame->head || frame->head.name != pump->name ||
        frame->head.sender >= (unsigned)pump->size ||
        pump->remotes[frame->head.sender].mirror.links == NULL) {
        return;
    }
    Remote *remote = &pump->remotes[frame->head.sender];
    bool is_first = !remote->mirror.has_heard;
    Verdict verdict;
    if (!mirror_read(&remote->mirror, frame, size)) {
        verdict_begin(&verdict, VERDICT_LOST);
        verdict_add(&verdict,
                    "rank %d got a message from rank %u that makes no sense; run every rank with "
                    "the same pyacl",
                    pump->rank, frame->head.sender);
        keep_verdict(pump, remote, &verdict);
        return;
    }
    remote->heard_at = now;
    if (frame->head.kind == FRAME_VERDICT) {
        memcpy(&verdict, frame->body, sizeof verdict);
        keep_verdict(pump, remote, &verdict);
    } else if (frame->head.kind == FRAME_INVITATION) {
        keep_invitation(pump, remote, frame->body);
    }
    if (is_first || frame->head.kind == FRAME_SLOT) {
        bell_ring(&pump->bell);
    }
}

static void *receive_frames(void *argument) {
    Pump *pump = argument;
    Watch watch = {0};
    for (int64_t look_at = 0; !pump->is_stopping;) {
        size_t size = socket_receive(pump->engine.listener, &pump->incoming, sizeof pump->incoming);
        int64_t now = watch_read(&watch);
        if (size > 0) {
            take_incoming(pump, size, now);
        }
        if (now >= look_at) {
            look_at = now + HEARTBEAT_NS / 4;
            for (Remote *remote = pump->remotes; remote < pump->remotes + pump->size; remote++) {
                remote->is_silent =
                    remote->mirror.has_heard && is_long_silence(now - remote->heard_at);
            }
        }
        if (size == 0) {
            socket_wait(pump->engine.listener, -1, HEARTBEAT_NS / 2);
        }
    }
    return NULL;
}

Status pump_start(Pump *pump) {
    TRY(thread_start(&pump->threads[0], "pyacl-hccl-out", send_frames, pump));
    pump->thread_count++;
    TRY(thread_start(&pump->threads[1], "pyacl-hccl-in", receive_frames, pump));
    pump->thread_count++;
    return ACL_SUCCESS;
}

bool pump_has_greeted(const Pump *pump, int rank) {
    return pump->remotes[rank].mirror.is_heard || pump->remotes[rank].is_silent;
}

bool pump_has_lost(const Pump *pump, int rank, Verdict *verdict) {
    const Remote *remote = &pump->remotes[rank];
    bool has_left = remote->mirror.has_left, is_lost = has_left || remote->is_silent;
    if (is_lost && verdict != NULL) {
        verdict_begin(verdict, VERDICT_LOST);
        verdict_add(verdict, "rank %d (at %s) ", rank, address_text(&remote->address).text);
        if (has_left) {
            verdict_add(verdict, "left the communicator");
        } else {
            verdict_add(verdict, "died or was cut off, being silent for %d s,", SILENCE_SECONDS);
        }
    }
    return is_lost;
}

const Verdict *pump_verdict(const Pump *pump) {
    return pump->has_verdict ? &pump->verdict : NULL;
}

/* Leaving */

static void say_farewell(Pump *pump, int rank) {
    Remote *remote = &pump->remotes[rank];
    bool is_there = !pump_has_lost(pump, rank, NULL);
    if (is_there) {
        send_what_waits(pump, remote);
        send_frame(pump, remote, FRAME_FAREWELL, NULL, 0);
    }
    socket_close(remote->socket, is_there);
}

void pump_destroy(Pump *pump) {
    if (pump == NULL) {
        return;
    }
    SHIELD_HOST();
    pump->is_stopping = true;
    bell_ring(&pump->bell);
    if (pump->thread_count > 0) {
        thread_join(pump->threads[0]);
    }
    for (int rank = 0; rank < pump->size; rank++) {
        if (pump->remotes[rank].socket != NULL) {
            say_farewell(pump, rank);
        }
    }
    if (pump->thread_count > 1) {
        engine_interrupt(&pump->engine);
        thread_join(pump->threads[1]);
    }
    engine_close(&pump->engine);
    for (int rank = 0; rank < pump->size; rank++) {
        mirror_destroy(&pump->remotes[rank].mirror);
    }
    alloc_free(pump->remotes);
    alloc_free(pump);
}
