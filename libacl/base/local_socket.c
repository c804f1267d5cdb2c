#include "base/local_socket.h"

#include "base/descriptor.h"
#include "base/thread.h"
#include "base/util.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { SOCKET_FLAGS = SOCK_CLOEXEC | SOCK_NONBLOCK };

typedef union OneDescriptor {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
} OneDescriptor;

static int keep_if(bool is_good, int socket) {
    if (!is_good) {
        descriptor_close(socket);
    }
    return is_good ? socket : -1;
}

static bool is_same_user(int socket) {
    struct ucred peer;
    socklen_t size = sizeof peer;
    bool is_same =
        getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
    errno = EACCES;
    return is_same;
}

static int open_at(const char *name, bool listens) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "%s", name);
    socklen_t size = offsetof(struct sockaddr_un, sun_path) + 1 + strlen(address.sun_path + 1);
    const struct sockaddr *at = (const struct sockaddr *)&address;
    int made = OWN_DESCRIPTOR(socket(AF_UNIX, SOCK_SEQPACKET | SOCKET_FLAGS, 0));
    return keep_if(made >= 0 && (listens ? bind(made, at, size) == 0 && listen(made, SOMAXCONN) == 0
                                         : connect(made, at, size) == 0 && is_same_user(made)),
                   made);
}

int local_listen(const char *name) {
    return open_at(name, true);
}

int local_connect(const char *name) {
    return open_at(name, false);
}

int local_accept(int listener) {
    int made = OWN_DESCRIPTOR(accept4(listener, NULL, NULL, SOCKET_FLAGS));
    return keep_if(made >= 0 && is_same_user(made), made);
}

bool local_wait(int socket, int64_t deadline) {
    int64_t left = max_i64(deadline - clock_ns(), 0);
    struct timespec timeout = {left / 1000000000, left % 1000000000};
    return ppoll(&(struct pollfd){socket, POLLIN, 0}, 1, &timeout, NULL) == 1;
}

bool local_send(int socket, const void *bytes, size_t size, int file) {
    OneDescriptor control = {.bytes = {0}};
    struct iovec body = {(void *)bytes, size};
    struct msghdr message = {.msg_iov = &body, .msg_iovlen = 1};
    if (file >= 0) {
        control.header = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(sizeof file), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(control.bytes + CMSG_LEN(0), &file, sizeof file);
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
    }
    return sendmsg(socket, &message, MSG_NOSIGNAL) == (ssize_t)size;
}

/* Gives the descriptor that came, or -1. */
static int receive(int socket, struct iovec body, bool *is_whole) {
    OneDescriptor control = {.bytes = {0}};
    /* With no padding to fill, the kernel closes any descriptors after the first. */
    struct msghdr message = {.msg_iov = &body,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(sizeof(int))};
    *is_whole = recvmsg(socket, &message, MSG_CMSG_CLOEXEC | MSG_TRUNC) == (ssize_t)body.iov_len;
    int file = -1;
    if (control.header.cmsg_type == SCM_RIGHTS &&
        control.header.cmsg_len == CMSG_LEN(sizeof file)) {
        memcpy(&file, control.bytes + CMSG_LEN(0), sizeof file);
    }
    return file;
}

bool local_receive(int socket, void *bytes, size_t size, int *file) {
    bool is_whole = false;
    int came = OWN_DESCRIPTOR(receive(socket, (struct iovec){bytes, size}, &is_whole));
    came = keep_if(is_whole && file != NULL, came);
    if (file != NULL) {
        *file = came;
    }
    return is_whole;
}
