#include "comm/root_info.h"

#include "base/output.h"
#include "base/thread.h"
#include "base/util.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static const char MARK[12] = "pyacl-hccl";

typedef struct Packed {
    char mark[sizeof MARK];
    uint32_t version;
    RootInfo info;
    uint64_t checksum;
} Packed;

_Static_assert(sizeof(Packed) <= HCCL_ROOT_INFO_BYTES, "it must fit");

uint64_t scramble(uint64_t number) {
    const uint64_t odd = 0x9E3779B97F4A7C15; /* 2^64 over the golden ratio */
    for (int round = 0; round < 3; round++) {
        number = (number + 1) * odd;
        number ^= number >> 32;
    }
    return number;
}

static uint64_t checksum_of(const Packed *packed) {
    uint64_t sum = 0;
    for (size_t i = 0; i < offsetof(Packed, checksum); i++) {
        sum = scramble(sum ^ ((const uint8_t *)packed)[i]);
    }
    return sum;
}

Status host_id_read(HostId *host) {
    SHIELD_HOST();
    *host = (HostId){0};
    struct stat network;
    int file = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    bool is_read = file >= 0 && read(file, host->boot, sizeof host->boot) > 0 &&
                   stat("/proc/thread-self/ns/net", &network) == 0;
    Status status =
        is_read ? ACL_SUCCESS
                : FAIL(HCCL_E_SYSCALL, "cannot tell which host this is (%s); %s", strerror(errno),
                       errno == ENOENT ? "mount /proc" : "raise the process's limits");
    if (file >= 0) {
        close(file);
    }
    host->network_namespace = is_read ? network.st_ino : 0;
    return status;
}

bool host_ids_match(const HostId *host, const HostId *other) {
    return memcmp(host, other, sizeof *host) == 0;
}

Status root_info_create(RootInfo *info) {
    memset(info, 0, sizeof *info);
    if (getentropy(&info->key, sizeof info->key) != 0) {
        return FAIL(HCCL_E_SYSCALL, "the system gave no random bytes for a secret (%s)",
                    strerror(errno));
    }
    return host_id_read(&info->host);
}

void root_info_pack(const RootInfo *info, HcclRootInfo *packed) {
    Packed own = {.version = PROTOCOL_VERSION, .info = *info};
    memcpy(own.mark, MARK, sizeof MARK);
    own.checksum = checksum_of(&own);
    memset(packed, 0, sizeof *packed);
    memcpy(packed, &own, sizeof own);
}

Status root_info_unpack(const HcclRootInfo *packed, RootInfo *info) {
    Packed own;
    memcpy(&own, packed, sizeof own);
    bool is_ours = memcmp(own.mark, MARK, sizeof MARK) == 0;
    if (is_ours && own.version != PROTOCOL_VERSION) {
        return FAIL(HCCL_E_PARA,
                    "rootInfo is from a pyacl whose protocol is %u, and this one's is %d; run "
                    "every rank with the same pyacl",
                    own.version, PROTOCOL_VERSION);
    }
    if (!is_ours || own.checksum != checksum_of(&own)) {
        return FAIL(HCCL_E_PARA,
                    "rootInfo is %s; pass all %d bytes that HcclGetRootInfo gave to one rank",
                    is_ours ? "damaged" : "not from pyacl's HcclGetRootInfo", HCCL_ROOT_INFO_BYTES);
    }
    *info = own.info;
    return ACL_SUCCESS;
}

Key key_derive(const Key *parent, uint64_t id, const uint32_t *ranks, int count) {
    Key key = *parent;
    key.name[0] = scramble(key.name[0] ^ id);
    for (int i = 0; i < count; i++) {
        key.name[1] = scramble(key.name[1] ^ ranks[i]);
    }
    return key;
}

bool key_secrets_match(const Key *key, const Key *other) {
    uint64_t differences = 0;
    for (size_t i = 0; i < COUNT_OF(key->secret); i++) {
        differences |= key->secret[i] ^ other->secret[i];
    }
    return differences == 0;
}

uint64_t unique_number(void) {
    return scramble(scramble((uint64_t)clock_ns()) ^ (uint64_t)syscall(SYS_gettid));
}
