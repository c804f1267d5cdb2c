#include "runtime/offers.h"

#include "base/alloc.h"
#include "base/descriptor.h"
#include "base/local_socket.h"
#include "base/lock.h"
#include "base/output.h"
#include "base/thread.h"
#include "runtime/interrupt.h"
#include "runtime/list.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    SECRET_BITS = 44,
    MOST_CALLERS = 64,
    TRIES_FOR_A_NAME = 100,
    ANSWER_SECONDS = 10,
    MILLISECOND_NS = 1000 * 1000,
};

typedef struct Request {
    Token token;
    uint64_t kind;
} Request;

typedef enum Answer { ANSWER_NONE, ANSWER_GRANTED, ANSWER_UNKNOWN, ANSWER_UNLISTED } Answer;

/* A grant comes with the file's descriptor. */
typedef struct Reply {
    uint64_t answer;
    FileRange range;
} Reply;

typedef struct Entry {
    Link link;
    Token token;
    Offer offer;
    int32_t *pids;
    size_t pid_count;
} Entry;

static Lock lock;
static List entries;

static struct {
    PeerId id; /* 0 while it is stopped */
    int listener;
    pthread_t thread;
    atomic_bool should_stop;
} server;

typedef struct SocketName {
    char text[32];
} SocketName;

static SocketName name_of(PeerId peer) {
    SocketName name;
    snprintf(name.text, sizeof name.text, "pyacl-share-%05x", peer);
    return name;
}

static Status draw_token(Token *token) {
    SHIELD_HOST();
    return getrandom(token, sizeof *token, 0) == sizeof *token
               ? ACL_SUCCESS
               : FAIL(ACL_ERROR_FAILURE, "cannot draw a secret (%s); allow getrandom",
                      strerror(errno));
}

/* The table */

static Entry *find(Token token, uint64_t kind) {
    for (Link *link = entries.first; link != NULL; link = link->next) {
        Entry *entry = CONTAINER_OF(link, Entry, link);
        if (entry->token == token && entry->offer.kind == kind) {
            return entry;
        }
    }
    return NULL;
}

static void erase(Entry *entry) {
    list_remove(&entries, &entry->link);
    object_release(&entry->offer.file->object);
    alloc_free(entry->pids);
    alloc_free(entry);
}

Status offer_make(const Offer *offer, Token *token) {
    Token drawn = 0;
    TRY(draw_token(&drawn));
    Entry *entry = alloc_bytes(sizeof *entry);
    if (entry == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    *token = (Token)server.id << SECRET_BITS | drawn >> (64 - SECRET_BITS);
    *entry = (Entry){.token = *token, .offer = *offer};
    object_retain(&offer->file->object);
    lock_acquire(&lock);
    list_add(&entries, &entry->link);
    lock_release(&lock);
    return ACL_SUCCESS;
}

void offers_withdraw_of(const void *subject) {
    lock_acquire(&lock);
    for (Link *link = entries.first; link != NULL;) {
        Entry *entry = CONTAINER_OF(link, Entry, link);
        link = link->next;
        if (entry->offer.subject == subject) {
            erase(entry);
        }
    }
    lock_release(&lock);
}

static Status add_pids(Entry *entry, const int32_t *pids, size_t count) {
    int32_t *grown = alloc_resize(entry->pids, entry->pid_count + count, sizeof *pids);
    if (grown == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    memcpy(grown + entry->pid_count, pids, count * sizeof *pids);
    entry->pids = grown;
    entry->pid_count += count;
    return ACL_SUCCESS;
}

Status offer_allow(Token token, OfferKind kind, const char *named, const int32_t *pids,
                   size_t count) {
    lock_acquire(&lock);
    Entry *entry = find(token, kind);
    Status status = entry != NULL ? add_pids(entry, pids, count)
                                  : FAIL(ACL_ERROR_RT_INVALID_HANDLE,
                                         "%s is not a live export of this process; make this call "
                                         "in the exporter, before it frees the memory",
                                         named);
    lock_release(&lock);
    return status;
}

Status offer_withdraw(Token token, OfferKind kind, const char *named) {
    lock_acquire(&lock);
    Entry *entry = find(token, kind);
    bool is_found = entry != NULL;
    if (is_found) {
        erase(entry);
    }
    lock_release(&lock);
    return is_found ? ACL_SUCCESS
                    : FAIL(ACL_ERROR_RT_INVALID_HANDLE,
                           "%s is not a live import or export of this process; close each once, "
                           "before the memory is freed",
                           named);
}

/* Answering */

static bool admits(const Entry *entry, int caller) {
    struct ucred peer = {0};
    getsockopt(caller, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    bool is_admitted = !entry->offer.checks_pid || peer.pid == getpid();
    for (size_t i = 0; i < entry->pid_count; i++) {
        is_admitted |= entry->pids[i] == peer.pid;
    }
    return is_admitted;
}

/* One who asks nothing only wanted to know that this process is alive. */
static void answer(int caller) {
    Request request;
    if (!local_receive(caller, &request, sizeof request, NULL)) {
        return;
    }
    lock_acquire(&lock);
    const Entry *entry = find(request.token, request.kind);
    if (entry != NULL && admits(entry, caller)) {
        Reply grant = {ANSWER_GRANTED, entry->offer.range};
        local_send(caller, &grant, sizeof grant, entry->offer.file->descriptor);
    } else {
        Reply refusal = {.answer = entry != NULL ? ANSWER_UNLISTED : ANSWER_UNKNOWN};
        local_send(caller, &refusal, sizeof refusal, -1);
    }
    lock_release(&lock);
}

/* Callers are watched together, so that one who is stopped before it asks holds up no other. */
static void *serve(void *unused) {
    struct pollfd watched[1 + MOST_CALLERS] = {{server.listener, POLLIN, 0}};
    nfds_t count = 1;
    while (!server.should_stop) {
        watched[0].events = count <= MOST_CALLERS ? POLLIN : 0;
        poll(watched, count, -1);
        for (nfds_t i = count - 1; i > 0; i--) {
            if (watched[i].revents != 0) {
                answer(watched[i].fd);
                descriptor_close(watched[i].fd);
                watched[i] = watched[--count];
            }
        }
        if (watched[0].revents != 0 && count <= MOST_CALLERS && !server.should_stop) {
            int caller = local_accept(server.listener);
            if (caller >= 0) {
                watched[count++] = (struct pollfd){caller, POLLIN, 0};
            } else if (errno != EACCES) {
                poll(NULL, 0, 10); /* until the process has a descriptor to spare */
            }
        }
    }
    while (count > 1) {
        descriptor_close(watched[--count].fd);
    }
    return unused;
}

/* A pid would not do for a name: containers can have the same ones, and share a network. */
static Status listen_under_new_name(PeerId *id) {
    errno = EADDRINUSE;
    for (int i = 0; i < TRIES_FOR_A_NAME && errno == EADDRINUSE; i++) {
        Token drawn = 0;
        TRY(draw_token(&drawn));
        *id = (PeerId)(drawn >> SECRET_BITS);
        if (*id != 0 && (server.listener = local_listen(name_of(*id).text)) >= 0) {
            return ACL_SUCCESS;
        }
    }
    return FAIL(ACL_ERROR_BAD_ALLOC,
                "cannot open a Unix socket for other processes (%s); raise the process's limits",
                strerror(errno));
}

Status offers_start(void) {
    TRY(runtime_require_running());
    if (server.id != 0) {
        return ACL_SUCCESS;
    }
    SHIELD_HOST();
    PeerId id = 0;
    TRY(listen_under_new_name(&id));
    server.should_stop = false;
    Status status = thread_start(&server.thread, "pyacl-share", serve, NULL);
    if (status == ACL_SUCCESS) {
        server.id = id;
    } else {
        descriptor_close(server.listener);
    }
    return status;
}

void offers_stop(void) {
    if (server.id != 0) {
        SHIELD_HOST();
        server.should_stop = true;
        shutdown(server.listener, SHUT_RDWR); /* ends its poll */
        thread_join(server.thread);
        descriptor_close(server.listener);
        server.id = 0;
    }
}

PeerId offers_own_id(void) {
    return server.id;
}

/* Asking */

static bool means_nobody_listens(int error) {
    return error == ECONNREFUSED || error == EACCES;
}

bool peer_is_alive(PeerId peer) {
    if (peer == server.id) {
        return true;
    }
    SHIELD_HOST();
    int socket = local_connect(name_of(peer).text);
    descriptor_close(socket);
    return socket >= 0 || !means_nobody_listens(errno);
}

static Status refuse_as_gone(const char *named) {
    return FAIL(ACL_ERROR_RT_INVALID_HANDLE,
                "%s is made up, or its exporter has ended, or is not this user's on this host; "
                "keep the exporter alive until the import",
                named);
}

static Status require_patience(Deadline deadline, const char *named) {
    LOCK_RUNTIME();
    if (interrupter_poll()) {
        return INTERRUPTED(ACL_ERROR_RT_STREAM_SYNC_TIMEOUT);
    }
    return clock_ns() < deadline
               ? ACL_SUCCESS
               : FAIL(ACL_ERROR_FAILURE,
                      "the exporter of %s did not answer in %d seconds; see whether it is stopped, "
                      "or has run out of open files",
                      named, ANSWER_SECONDS);
}

static Status connect_to(PeerId peer, Deadline deadline, const char *named, int *socket) {
    while ((*socket = local_connect(name_of(peer).text)) < 0) {
        if (means_nobody_listens(errno)) {
            return refuse_as_gone(named);
        }
        if (errno != EAGAIN) {
            return FAIL(ACL_ERROR_BAD_ALLOC,
                        "cannot reach the exporter (%s); raise the process's limits",
                        strerror(errno));
        }
        poll(NULL, 0, 10);
        TRY(require_patience(deadline, named));
    }
    return ACL_SUCCESS;
}

/* Leaves the reply as it is if the exporter ends first. */
static Status ask(Request request, const char *named, Reply *reply, int *descriptor) {
    Deadline deadline = clock_ns() + (int64_t)ANSWER_SECONDS * 1000 * MILLISECOND_NS;
    int socket = -1;
    TRY(connect_to((PeerId)(request.token >> SECRET_BITS), deadline, named, &socket));
    Status status = ACL_SUCCESS;
    if (local_send(socket, &request, sizeof request, -1)) {
        while (status == ACL_SUCCESS &&
               !local_wait(socket, clock_ns() + (int64_t)50 * MILLISECOND_NS)) {
            status = require_patience(deadline, named);
        }
        Reply came;
        if (status == ACL_SUCCESS && local_receive(socket, &came, sizeof came, descriptor)) {
            *reply = came;
        }
    }
    descriptor_close(socket);
    return status;
}

static Status judge(const Reply *reply, int descriptor, const char *named) {
    if (reply->answer == ANSWER_UNKNOWN) {
        return FAIL(ACL_ERROR_RT_INVALID_HANDLE,
                    "%s is damaged, or its exporter has since freed, closed or destroyed what it "
                    "stood for; keep that until the import",
                    named);
    }
    if (reply->answer == ANSWER_UNLISTED) {
        return FAIL(ACL_ERROR_RT_PARAM_INVALID,
                    "%s is not for process %d; have the exporter list that pid first, or export "
                    "with the flag that disables pid validation",
                    named, getpid());
    }
    if (reply->answer == ANSWER_GRANTED && descriptor < 0) {
        return FAIL(ACL_ERROR_BAD_ALLOC, "cannot open the exporter's memory; raise `ulimit -n`");
    }
    bool is_sound = reply->answer == ANSWER_GRANTED && reply->range.size > 0 &&
                    shared_file_has(descriptor, reply->range.offset, reply->range.size);
    return is_sound ? ACL_SUCCESS : refuse_as_gone(named);
}

Status offer_claim(Token token, OfferKind kind, const char *named, SharedFile **file,
                   FileRange *range) {
    SHIELD_HOST();
    Reply reply = {.answer = ANSWER_NONE};
    int descriptor = -1;
    TRY(ask((Request){token, kind}, named, &reply, &descriptor));
    Status status = judge(&reply, descriptor, named);
    if (status != ACL_SUCCESS) {
        descriptor_close(descriptor);
        return status;
    }
    *range = reply.range;
    return shared_file_adopt(descriptor, file);
}
