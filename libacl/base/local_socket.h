/* Messages and descriptors between one user's processes on one host.
 *
 * These are Unix sockets with abstract names, so they are not on the network and leave no file. No
 * call blocks but local_wait. What they give is ended by descriptor_close; -1 comes with errno. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* EADDRINUSE if someone has the name. */
int local_listen(const char *name);

/* ECONNREFUSED or EAGAIN if nobody listens just now, and EACCES if another user does. */
int local_connect(const char *name);

/* EAGAIN if nobody is waiting. Another user is turned away, with EACCES. */
int local_accept(int listener);

/* Whether there is something to accept or receive, or the other end has closed, by `deadline`
 * (clock_ns). It may also give up early. */
bool local_wait(int socket, int64_t deadline);

/* One message, with a descriptor unless `file` is -1. */
bool local_send(int socket, const void *bytes, size_t size, int file);

/* False unless a message of exactly that size is there. `file` is null to take no descriptor, and
 * gets -1 if none came. */
bool local_receive(int socket, void *bytes, size_t size, int *file);
