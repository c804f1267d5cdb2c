#include "comm/registrar.h"

#include "base/alloc.h"
#include "base/descriptor.h"
#include "base/local_socket.h"
#include "base/output.h"
#include "comm/network/engine.h"
#include "comm/network/silence.h"
#include "comm/roll.h"
#include "settings/settings.h"

#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

enum {
    /* Root infos that are never used must not take all of the process's descriptors. */
    MAX_REGISTRARS = 32,
    /* After refusing a rank, it stays so long to tell the ranks that are still to come. */
    LINGER_NS = 2 * 1000 * 1000 * 1000,
};

typedef struct Registrar {
    Key key;
    Engine engine;
    int listener;
    int64_t expires_at;
    Roll roll;
} Registrar;

static atomic_int registrar_count;

typedef struct Name {
    char text[64];
} Name;

static Name name_of(const Key *key) {
    Name name;
    snprintf(name.text, sizeof name.text, "pyacl-hccl-roll-%016" PRIx64 "%016" PRIx64, key->name[0],
             key->name[1]);
    return name;
}

int registrar_call(const Key *key) {
    return local_connect(name_of(key).text);
}

static void answer_this_host(Registrar *registrar, int64_t now) {
    int caller = local_accept(registrar->listener);
    Entry entry;
    if (caller >= 0 && local_wait(caller, clock_ns() + HEARTBEAT_NS) &&
        local_receive(caller, &entry, sizeof entry, NULL) &&
        key_secrets_match(&entry.key, &registrar->key)) {
        roll_enter(&registrar->roll, &entry, now);
        local_send(caller, &registrar->roll.call, sizeof(RollCall), -1);
    }
    descriptor_close(caller);
}

/* The engine lets in only those who hold the secret. It wants an answer to everything, and refuses
 * one if nothing was asked. */
static void answer_other_host(Registrar *registrar, int64_t now) {
    Entry entry;
    bool is_entry =
        socket_receive(registrar->engine.listener, &entry, sizeof entry) == sizeof entry;
    if (is_entry) {
        roll_enter(&registrar->roll, &entry, now);
    }
    socket_send(registrar->engine.listener, &registrar->roll.call, is_entry ? sizeof(RollCall) : 0);
}

static bool is_over(Registrar *registrar) {
    const Roll *roll = &registrar->roll;
    if (roll->count > 0 && !roll->call.is_known_to_all) {
        registrar->expires_at = clock_ns() + LINGER_NS;
        return false;
    }
    bool expects_more = roll->count == 0 || (roll->call.verdict.kind == VERDICT_MISMATCH &&
                                             roll->count < roll->largest_size);
    return !expects_more || clock_ns() >= registrar->expires_at;
}

static void destroy(Registrar *registrar) {
    descriptor_close(registrar->listener);
    engine_close(&registrar->engine);
    alloc_free(registrar);
    registrar_count--;
}

static void *keep_roll(void *argument) {
    Registrar *registrar = argument;
    Watch watch = {0};
    while (!is_over(registrar)) {
        socket_wait(registrar->engine.listener, registrar->listener, HEARTBEAT_NS / 2);
        int64_t now = watch_read(&watch);
        answer_this_host(registrar, now);
        answer_other_host(registrar, now);
        roll_review(&registrar->roll, now);
    }
    destroy(registrar);
    return NULL;
}

static Status open_doors(Registrar *registrar) {
    if (++registrar_count > MAX_REGISTRARS) {
        return FAIL(HCCL_E_UNAVAIL,
                    "%d earlier root infos are still waiting for their ranks; use those first",
                    MAX_REGISTRARS);
    }
    Timeouts timeouts;
    TRY(settings_read_timeouts(&timeouts));
    registrar->expires_at = clock_ns() + timeouts.connect_seconds * INT64_C(1000000000);
    TRY(engine_open(&registrar->engine, registrar->key.secret, QUESTION_AND_ANSWER));
    registrar->listener = local_listen(name_of(&registrar->key).text);
    return registrar->listener >= 0
               ? ACL_SUCCESS
               : FAIL(HCCL_E_SYSCALL, "no local socket can be opened (%s); raise ulimit -n",
                      strerror(errno));
}

static Status start(RootInfo *info) {
    Registrar *registrar = alloc_zeroed(1, sizeof *registrar);
    if (registrar == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    registrar->key = info->key;
    registrar->listener = -1;
    roll_begin(&registrar->roll, &info->host);
    Status status = open_doors(registrar);
    NetAddress address = registrar->engine.address;
    pthread_t thread;
    if (status == ACL_SUCCESS) {
        status = thread_start(&thread, "pyacl-hccl-roll", keep_roll, registrar);
    }
    if (status != ACL_SUCCESS) {
        destroy(registrar);
        return status;
    }
    pthread_detach(thread);
    info->registrar = address;
    return ACL_SUCCESS;
}

void registrar_start(RootInfo *info) {
    SHIELD_HOST();
    if (!address_is_named()) {
        snprintf(info->why_no_registrar, sizeof info->why_no_registrar, NO_ADDRESS_IS_NAMED);
    } else if (start(info) != ACL_SUCCESS) {
        snprintf(info->why_no_registrar, sizeof info->why_no_registrar, "%s", recent_text());
        take_message(); /* this call has not failed */
    }
}
