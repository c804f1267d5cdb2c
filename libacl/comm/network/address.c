#include "comm/network/address.h"

#include "hccl/hccl_types.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char SPACES[] = " \t\r\n", SEPARATORS[] = ", \t\r\n";

/* Null if it is unset or blank. */
static const char *read_variable(const char *name) {
    const char *value = getenv(name);
    value = value != NULL ? value + strspn(value, SPACES) : "";
    return value[0] != '\0' ? value : NULL;
}

/* False if other hosts could not reach it. A link-local address means nothing without its link. */
static bool read_address(const struct ifaddrs *interface, NetAddress *address) {
    *address = (NetAddress){0};
    if (interface->ifa_addr == NULL || (interface->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP) {
        return false;
    }
    if (interface->ifa_addr->sa_family == AF_INET6) {
        const struct in6_addr *ip = &((const struct sockaddr_in6 *)interface->ifa_addr)->sin6_addr;
        memcpy(address->ip, ip, sizeof *ip);
        address->is_ipv6 = true;
        return !IN6_IS_ADDR_LINKLOCAL(ip);
    }
    if (interface->ifa_addr->sa_family == AF_INET) {
        const struct in_addr *ip = &((const struct sockaddr_in *)interface->ifa_addr)->sin_addr;
        memcpy(address->ip, ip, sizeof *ip);
        return true;
    }
    return false;
}

static bool parse_ip(const char *value, NetAddress *address) {
    char text[INET6_ADDRSTRLEN + 2];
    size_t length = strcspn(value, SPACES);
    if (length >= sizeof text || value[length + strspn(value + length, SPACES)] != '\0') {
        return false;
    }
    int brackets = value[0] == '[' && value[length - 1] == ']';
    snprintf(text, sizeof text, "%.*s", (int)length - 2 * brackets, value + brackets);
    *address = (NetAddress){.is_ipv6 = strchr(text, ':') != NULL};
    return inet_pton(address->is_ipv6 ? AF_INET6 : AF_INET, text, address->ip) == 1;
}

static bool find_by_ip(const struct ifaddrs *interfaces, const char *value, NetAddress *address) {
    NetAddress own;
    if (!parse_ip(value, address)) {
        return false;
    }
    for (const struct ifaddrs *each = interfaces; each != NULL; each = each->ifa_next) {
        if (read_address(each, &own) && memcmp(&own, address, sizeof own) == 0) {
            return true;
        }
    }
    return false;
}

/* The place in the list of the first item that fits `name`, or -1. Items are prefixes, unless an
 * "=" has come before. After a "^", all names fit but those listed. */
static int place_in_list(const char *list, const char *name) {
    bool excludes = list[0] == '^', is_exact = false;
    for (int place = 0; *list != '\0'; place++) {
        size_t lead = strspn(list, "^=, \t\r\n"), length = strcspn(list + lead, SEPARATORS);
        is_exact |= memchr(list, '=', lead) != NULL;
        if (length > 0 && strncmp(list + lead, name, length) == 0 &&
            (!is_exact || name[length] == '\0')) {
            return excludes ? -1 : place;
        }
        list += lead + length;
    }
    return excludes ? 0 : -1;
}

/* The earliest in the list wins, and then IPv4. */
static bool find_by_name(const struct ifaddrs *interfaces, const char *list, NetAddress *address) {
    int64_t best = INT64_MAX;
    for (const struct ifaddrs *each = interfaces; each != NULL; each = each->ifa_next) {
        NetAddress own;
        int64_t place = place_in_list(list, each->ifa_name);
        if (place >= 0 && read_address(each, &own) && 2 * place + own.is_ipv6 < best) {
            best = 2 * place + own.is_ipv6;
            *address = own;
        }
    }
    return best != INT64_MAX;
}

static Status refuse(const struct ifaddrs *interfaces, const char *variable, const char *value) {
    char choices[256] = "";
    for (const struct ifaddrs *each = interfaces; each != NULL; each = each->ifa_next) {
        NetAddress own;
        char ip[INET6_ADDRSTRLEN];
        size_t length = strlen(choices);
        if (read_address(each, &own) && length + IFNAMSIZ + sizeof ip + 8 < sizeof choices) {
            snprintf(choices + length, sizeof choices - length, "%s%s (%s)", length > 0 ? ", " : "",
                     each->ifa_name,
                     inet_ntop(own.is_ipv6 ? AF_INET6 : AF_INET, own.ip, ip, sizeof ip));
        }
    }
    return FAIL(HCCL_E_PARA,
                "%s is '%.80s', which fits no interface that other hosts could reach; %s%s",
                variable, value, choices[0] != '\0' ? "choose from " : "bring one up", choices);
}

bool address_is_named(void) {
    return read_variable("HCCL_IF_IP") != NULL || read_variable("HCCL_SOCKET_IFNAME") != NULL;
}

Status address_choose(NetAddress *address) {
    const char *ip = read_variable("HCCL_IF_IP"), *names = read_variable("HCCL_SOCKET_IFNAME");
    if (ip == NULL && names == NULL) {
        return FAIL(HCCL_E_PARA, NO_ADDRESS_IS_NAMED);
    }
    struct ifaddrs *interfaces = NULL;
    if (getifaddrs(&interfaces) != 0) {
        return FAIL(HCCL_E_SYSCALL,
                    "the network's interfaces cannot be listed (%s); raise the process's limits",
                    strerror(errno));
    }
    Status status = ACL_SUCCESS;
    if (ip != NULL && !find_by_ip(interfaces, ip, address)) {
        status = refuse(interfaces, "HCCL_IF_IP", ip);
    } else if (ip == NULL && !find_by_name(interfaces, names, address)) {
        status = refuse(interfaces, "HCCL_SOCKET_IFNAME", names);
    }
    freeifaddrs(interfaces);
    return status;
}

NetAddressText address_text(const NetAddress *address) {
    char ip[INET6_ADDRSTRLEN];
    inet_ntop(address->is_ipv6 ? AF_INET6 : AF_INET, address->ip, ip, sizeof ip);
    NetAddressText result;
    snprintf(result.text, sizeof result.text, address->is_ipv6 ? "[%s]:%d" : "%s:%d", ip,
             address->port);
    return result;
}
