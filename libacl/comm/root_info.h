/* What is inside an HcclRootInfo. */
#pragma once

#include "base/status.h"
#include "comm/network/address.h"
#include "hccl/hccl_types.h"

/* Ranks that differ in this cannot work together. It covers all that they send and share. */
enum { PROTOCOL_VERSION = 1 };

/* What a communicator's ranks have in common. */
typedef struct Key {
    uint64_t name[2];   /* where they meet, which others on the host can see */
    uint64_t secret[4]; /* what they show each other there */
} Key;

/* Processes are on one host if they can reach each other's local sockets. */
typedef struct HostId {
    char boot[40];
    uint64_t network_namespace;
} HostId;

typedef struct RootInfo {
    Key key;
    HostId host;          /* where it was made */
    NetAddress registrar; /* with no port if there is none: see registrar.h */
    char why_no_registrar[512];
} RootInfo;

Status root_info_create(RootInfo *info);
void root_info_pack(const RootInfo *info, HcclRootInfo *packed);
Status root_info_unpack(const HcclRootInfo *packed, RootInfo *info);

Status host_id_read(HostId *host);
bool host_ids_match(const HostId *host, const HostId *other);

/* The key of a communicator of some of another's ranks. */
Key key_derive(const Key *parent, uint64_t id, const uint32_t *ranks, int count);

/* Its time does not tell where they differ. */
bool key_secrets_match(const Key *key, const Key *other);

/* A number that, but for chance, no other call of this gives in any process. */
uint64_t unique_number(void);

/* Spreads the bits of a number. It is no cryptographic hash. */
uint64_t scramble(uint64_t number);
