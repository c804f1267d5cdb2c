/* What this process has exported, and the thread that hands it to the processes that ask.
 *
 * The offers' lock may be taken under any other. */
#pragma once

#include "base/shared_file.h"

/* A process that shares: the number in its socket's name. Never 0. */
typedef uint32_t PeerId;

/* The exporter's PeerId and a secret, in the 64 bits that a shareable handle has. */
typedef uint64_t Token;

typedef enum OfferKind { OFFER_MEMORY, OFFER_PHYSICAL, OFFER_EVENT } OfferKind;

/* A part of a file. */
typedef struct FileRange {
    uint64_t offset, size;
} FileRange;

/* These three need the runtime's lock. A process is a peer from the first start until the stop. */
Status offers_start(void);
void offers_stop(void);
PeerId offers_own_id(void);

/* False once that process has ended, or has called aclFinalize. It does not wait. */
bool peer_is_alive(PeerId peer);

typedef struct Offer {
    OfferKind kind;
    SharedFile *file;
    FileRange range;
    const void *subject; /* what it ends with */
    bool checks_pid;
} Offer;

/* Keeps a reference to the file. After offers_start, and under the same hold of the lock. */
Status offer_make(const Offer *offer, Token *token);
void offers_withdraw_of(const void *subject);

/* In the calls below, `named` is the argument and its value, for the message of a refusal. */

Status offer_allow(Token token, OfferKind kind, const char *named, const int32_t *pids,
                   size_t count);
Status offer_withdraw(Token token, OfferKind kind, const char *named);

/* Asks the exporter, under no lock. The caller releases `file`, which has all of `range`. */
Status offer_claim(Token token, OfferKind kind, const char *named, SharedFile **file,
                   FileRange *range);
