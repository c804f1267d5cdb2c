/* Where a rank listens for other hosts, as HCCL_IF_IP or HCCL_SOCKET_IFNAME says. */
#pragma once

#include "base/status.h"

/* Any bytes are a valid one. */
typedef struct NetAddress {
    uint8_t ip[16];
    uint16_t is_ipv6;
    uint16_t port; /* 0 until something listens */
} NetAddress;

typedef struct NetAddressText {
    char text[64];
} NetAddressText;

#define NO_ADDRESS_IS_NAMED                                                                       \
    "neither HCCL_IF_IP nor HCCL_SOCKET_IFNAME is set; on every host, set one to the address or " \
    "the interface to listen on"

bool address_is_named(void);

/* Fails, and says what to set, unless the variables name an address that others could reach. */
Status address_choose(NetAddress *address);

/* Such as "10.0.0.1:80" or "[fd00::1]:80". */
NetAddressText address_text(const NetAddress *address);
