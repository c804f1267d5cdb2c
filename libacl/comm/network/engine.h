/* Messages between hosts, carried by ZeroMQ. Its library is loaded when first needed, so neither
 * the build nor a job on one host needs it.
 *
 * Connections use its CURVE mechanism, with a key pair that is made from a secret. Neither key is
 * ever sent in the clear, so only holders of the secret can connect, be connected to, or read. */
#pragma once

#include "comm/network/address.h"

enum { SECRET_BYTES = 32, MAX_MESSAGE_BYTES = 65 << 10 };

/* One thread uses it at a time. */
typedef struct Socket Socket;

typedef enum Pattern {
    ONE_WAY,             /* to the listener. A connection that breaks stays broken */
    QUESTION_AND_ANSWER, /* in turns; the listener answers */
} Pattern;

/* Zeroed, it is closed. */
typedef struct Engine {
    void *context;
    char secret_key[41], public_key[41];
    Socket *listener;
    NetAddress address; /* the listener's */
} Engine;

/* Listens where the environment says, on a port of the system's choice. */
Status engine_open(Engine *engine, const void *secret, Pattern pattern);

/* What is sent before the connection is made waits for it. */
Status engine_connect(Engine *engine, Pattern pattern, const NetAddress *address, Socket **socket);

/* With `flushes`, engine_close waits up to a second for what is unsent. Null is harmless. */
void socket_close(Socket *socket, bool flushes);

/* Ends another thread's socket_wait, and all later ones. */
void engine_interrupt(Engine *engine);

/* All that engine_connect gave must be closed first. */
void engine_close(Engine *engine);

/* Neither waits. Receiving gives the size, or 0 if nothing that fits has come. */
bool socket_send(Socket *socket, const void *message, size_t size);
size_t socket_receive(Socket *socket, void *message, size_t capacity);

/* Until the socket or `file`, which may be -1, can be read. It may also return for no reason. */
void socket_wait(Socket *socket, int file, int64_t nanoseconds);
