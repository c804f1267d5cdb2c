#include "comm/network/engine.h"

#include "base/util.h"
#include "hccl/hccl_types.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* The binary interface of libzmq.so.5 */

enum { ZMQ_REQ = 3, ZMQ_REP = 4, ZMQ_PULL = 7, ZMQ_PUSH = 8 };
enum { ZMQ_DONTWAIT = 1, ZMQ_POLLIN = 1 };
enum {
    ZMQ_LINGER = 17,
    ZMQ_RECONNECT_IVL = 18,
    ZMQ_BACKLOG = 19,
    ZMQ_MAXMSGSIZE = 22,
    ZMQ_SNDHWM = 23,
    ZMQ_RCVHWM = 24,
    ZMQ_LAST_ENDPOINT = 32,
    ZMQ_IPV6 = 42,
    ZMQ_CURVE_SERVER = 47,
    ZMQ_CURVE_PUBLICKEY = 48,
    ZMQ_CURVE_SECRETKEY = 49,
    ZMQ_CURVE_SERVERKEY = 50,
    ZMQ_HANDSHAKE_IVL = 66,
};

typedef struct PollItem {
    Socket *socket;
    int file;
    short events, ready;
} PollItem;

static struct {
    void (*version)(int *major, int *minor, int *patch);
    int (*has)(const char *capability);
    const char *(*strerror)(int error);
    char *(*z85_encode)(char *text, const void *bytes, size_t size);
    int (*curve_public)(char *public_key, const char *secret_key);
    void *(*ctx_new)(void);
    int (*ctx_shutdown)(void *context);
    int (*ctx_term)(void *context);
    Socket *(*socket)(void *context, int type);
    int (*close)(Socket *socket);
    int (*setsockopt)(Socket *socket, int option, const void *value, size_t size);
    int (*getsockopt)(Socket *socket, int option, void *value, size_t *size);
    int (*bind)(Socket *socket, const char *endpoint);
    int (*connect)(Socket *socket, const char *endpoint);
    int (*send)(Socket *socket, const void *bytes, size_t size, int flags);
    int (*recv)(Socket *socket, void *bytes, size_t size, int flags);
    int (*poll)(PollItem *items, int count, long milliseconds);
} zmq;

static char why_not_loaded[200];

static void load(void) {
    void *library = dlopen("libzmq.so.5", RTLD_NOW | RTLD_LOCAL);
#define FIND(name) ((*(void **)&zmq.name = dlsym(library, "zmq_" #name)) != NULL)
    if (library == NULL ||
        !(FIND(version) && FIND(has) && FIND(strerror) && FIND(z85_encode) && FIND(curve_public) &&
          FIND(ctx_new) && FIND(ctx_shutdown) && FIND(ctx_term) && FIND(socket) && FIND(close) &&
          FIND(setsockopt) && FIND(getsockopt) && FIND(bind) && FIND(connect) && FIND(send) &&
          FIND(recv) && FIND(poll))) {
        snprintf(why_not_loaded, sizeof why_not_loaded, "%s", dlerror());
        return;
    }
    /* Before 4.3.3, a stranger could stall a listener. */
    int major = 0, minor = 0, patch = 0;
    zmq.version(&major, &minor, &patch);
    if (major * 10000 + minor * 100 + patch < 40303 || !zmq.has("curve")) {
        snprintf(why_not_loaded, sizeof why_not_loaded, "this one is %d.%d.%d, %s CURVE", major,
                 minor, patch, zmq.has("curve") ? "with" : "without");
    }
}

static Status require_library(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (why_not_loaded[0] != '\0') {
        return FAIL(HCCL_E_NOT_SUPPORT,
                    "ZeroMQ cannot be used (%s); install libzmq 4.3.3 or later on every host, as "
                    "with apt install libzmq5",
                    why_not_loaded);
    }
    return ACL_SUCCESS;
}

/* ZeroMQ aborts if it gets no descriptor while it starts. */
static Status require_spare_files(void) {
    int files[16];
    size_t count = 0;
    while (count < COUNT_OF(files) && (files[count] = eventfd(0, EFD_CLOEXEC)) >= 0) {
        count++;
    }
    for (size_t i = 0; i < count; i++) {
        close(files[i]);
    }
    return count == COUNT_OF(files)
               ? ACL_SUCCESS
               : FAIL(HCCL_E_SYSCALL,
                      "too many files are open to use the network; raise ulimit -n");
}

static bool set_number(Socket *socket, int option, int value) {
    return zmq.setsockopt(socket, option, &value, sizeof value) == 0;
}

static bool set_key(Socket *socket, int option, const char *key) {
    return zmq.setsockopt(socket, option, key, strlen(key) + 1) == 0;
}

/* The queues are longer than honest ranks make them. */
static bool configure(const Engine *engine, Socket *socket, const NetAddress *address) {
    int64_t longest = MAX_MESSAGE_BYTES;
    return zmq.setsockopt(socket, ZMQ_MAXMSGSIZE, &longest, sizeof longest) == 0 &&
           set_number(socket, ZMQ_SNDHWM, 256) && set_number(socket, ZMQ_RCVHWM, 64) &&
           set_number(socket, ZMQ_LINGER, 1000) && set_number(socket, ZMQ_HANDSHAKE_IVL, 20000) &&
           set_number(socket, ZMQ_IPV6, address->is_ipv6 != 0) &&
           set_key(socket, ZMQ_CURVE_SECRETKEY, engine->secret_key);
}

static Status refuse(const char *verb, const NetAddress *address) {
    const char *reason = zmq.strerror(errno);
    return FAIL(HCCL_E_SYSCALL, "cannot %s %s (%s); check the interface and the process's limits",
                verb, address_text(address).text, reason);
}

static bool start_listening(Engine *engine, Pattern pattern) {
    char endpoint[128];
    size_t size = sizeof endpoint;
    snprintf(endpoint, size, "tcp://%s", address_text(&engine->address).text);
    Socket *socket = zmq.socket(engine->context, pattern == ONE_WAY ? ZMQ_PULL : ZMQ_REP);
    engine->listener = socket;
    if (socket == NULL || !configure(engine, socket, &engine->address) ||
        !set_number(socket, ZMQ_CURVE_SERVER, 1) || !set_number(socket, ZMQ_BACKLOG, 1024) ||
        zmq.bind(socket, endpoint) != 0 ||
        zmq.getsockopt(socket, ZMQ_LAST_ENDPOINT, endpoint, &size) != 0) {
        return false;
    }
    engine->address.port = (uint16_t)strtol(strrchr(endpoint, ':') + 1, NULL, 10);
    return true;
}

Status engine_open(Engine *engine, const void *secret, Pattern pattern) {
    *engine = (Engine){0};
    TRY(address_choose(&engine->address));
    TRY(require_library());
    TRY(require_spare_files());
    zmq.z85_encode(engine->secret_key, secret, SECRET_BYTES);
    if (zmq.curve_public(engine->public_key, engine->secret_key) == 0 &&
        (engine->context = zmq.ctx_new()) != NULL && start_listening(engine, pattern)) {
        return ACL_SUCCESS;
    }
    Status status = refuse("listen on", &engine->address);
    engine_close(engine);
    return status;
}

Status engine_connect(Engine *engine, Pattern pattern, const NetAddress *address, Socket **socket) {
    TRY(require_spare_files());
    char endpoint[128];
    snprintf(endpoint, sizeof endpoint, "tcp://%s", address_text(address).text);
    Socket *made = zmq.socket(engine->context, pattern == ONE_WAY ? ZMQ_PUSH : ZMQ_REQ);
    if (made == NULL || !configure(engine, made, address) ||
        !set_key(made, ZMQ_CURVE_PUBLICKEY, engine->public_key) ||
        !set_key(made, ZMQ_CURVE_SERVERKEY, engine->public_key) ||
        !set_number(made, ZMQ_RECONNECT_IVL, pattern == ONE_WAY ? -1 : 100) ||
        zmq.connect(made, endpoint) != 0) {
        Status status = refuse("connect to", address);
        socket_close(made, false);
        return status;
    }
    *socket = made;
    return ACL_SUCCESS;
}

void socket_close(Socket *socket, bool flushes) {
    if (socket != NULL) {
        if (!flushes) {
            set_number(socket, ZMQ_LINGER, 0);
        }
        zmq.close(socket);
    }
}

void engine_interrupt(Engine *engine) {
    zmq.ctx_shutdown(engine->context);
}

void engine_close(Engine *engine) {
    socket_close(engine->listener, true);
    while (engine->context != NULL && zmq.ctx_term(engine->context) != 0 && errno == EINTR) {
    }
    *engine = (Engine){0};
}

bool socket_send(Socket *socket, const void *message, size_t size) {
    int sent = 0;
    while ((sent = zmq.send(socket, message, size, ZMQ_DONTWAIT)) < 0 && errno == EINTR) {
    }
    return sent >= 0;
}

size_t socket_receive(Socket *socket, void *message, size_t capacity) {
    int size = zmq.recv(socket, message, capacity, ZMQ_DONTWAIT);
    return size > 0 && (size_t)size <= capacity ? (size_t)size : 0;
}

void socket_wait(Socket *socket, int file, int64_t nanoseconds) {
    PollItem items[] = {{socket, -1, ZMQ_POLLIN, 0}, {NULL, file, ZMQ_POLLIN, 0}};
    zmq.poll(items, file >= 0 ? 2 : 1, ceil_div(nanoseconds, 1000000));
}
