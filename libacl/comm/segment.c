#include "comm/segment.h"

#include "base/descriptor.h"
#include "base/shared_file.h"
#include "base/util.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* A link is this page, and then the data lanes' slots. */
typedef struct LinkHead {
    _Alignas(4096) Ring rings[LANES_IN_LINK];
    char requests[FIRST_DATA_LANE][RING_SLOTS * REQUEST_BYTES];
} LinkHead;

int64_t link_bytes(int32_t piece_bytes) {
    return (int64_t)sizeof(LinkHead) +
           (int64_t)(LANES_IN_LINK - FIRST_DATA_LANE) * RING_SLOTS * piece_bytes;
}

static int64_t link_offset(const Segment *segment, int index) {
    size_t roster_bytes = sizeof(Roster) + segment->member_count * sizeof(Member);
    return round_up((int64_t)roster_bytes, _Alignof(LinkHead)) +
           index * link_bytes(segment->piece_bytes);
}

static int64_t size_of(const Segment *segment) {
    return link_offset(segment, segment->member_count * segment->member_count);
}

char *segment_link(const Segment *segment, int from, int to) {
    return (char *)segment->roster + link_offset(segment, to * segment->member_count + from);
}

Channel link_channel(char *link, Lane lane, int32_t piece_bytes, Bell *bell, int peer) {
    LinkHead *head = (LinkHead *)link;
    int64_t data_lane = (int64_t)lane - FIRST_DATA_LANE;
    return (Channel){.ring = &head->rings[lane],
                     .slots = data_lane < 0
                                  ? head->requests[lane]
                                  : link + sizeof *head + data_lane * RING_SLOTS * piece_bytes,
                     .bell = bell,
                     .slot_bytes = data_lane < 0 ? REQUEST_BYTES : piece_bytes,
                     .peer = peer};
}

static Status refuse_for_system(const Segment *segment) {
    return FAIL(errno == ENOMEM ? HCCL_E_MEMORY : HCCL_E_SYSCALL,
                "cannot set up the %lld bytes that %d ranks share (%s); raise the process's limits",
                (long long)size_of(segment), segment->member_count, strerror(errno));
}

Status segment_create(const Segment *segment, int *file) {
    *file = shared_file_open("pyacl-hccl", (size_t)size_of(segment));
    if (*file < 0) {
        errno = -*file;
        *file = -1;
        return refuse_for_system(segment);
    }
    return ACL_SUCCESS;
}

static struct flock byte_of(int member) {
    return (struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = member, .l_len = 1};
}

/* The lock belongs to an open file, and `file` is one that all the members share. */
static int take_lock(int file, int member) {
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    int own = OWN_DESCRIPTOR(open(path, O_RDWR | O_CLOEXEC));
    struct flock byte = byte_of(member);
    if (own >= 0 && fcntl(own, F_OFD_SETLK, &byte) != 0) {
        descriptor_close(own);
        return -1;
    }
    return own;
}

Status segment_enter(Segment *segment, int file, int member) {
    struct stat facts;
    if (!shared_file_has(file, 0, (uint64_t)size_of(segment)) || fstat(file, &facts) != 0 ||
        facts.st_size != size_of(segment)) {
        return FAIL(HCCL_E_INTERNAL,
                    "the memory that another rank offered is not a communicator's; "
                    "run every rank with the same pyacl");
    }
    segment->lock_file = take_lock(file, member);
    void *memory = segment->lock_file < 0
                       ? MAP_FAILED
                       : mmap(NULL, facts.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (memory == MAP_FAILED) {
        descriptor_close(segment->lock_file);
        return refuse_for_system(segment);
    }
    madvise(memory, facts.st_size, MADV_DONTFORK);
    madvise(memory, facts.st_size, MADV_DONTDUMP); /* a dump would fill in every page */
    segment->roster = memory;
    segment->roster->members[member].process = getpid();
    segment->roster->members[member].presence = MEMBER_PRESENT;
    return ACL_SUCCESS;
}

void segment_ring_all(const Segment *segment) {
    for (int member = 0; member < segment->member_count; member++) {
        bell_ring(&segment->roster->members[member].bell);
    }
}

void segment_complete(const Segment *segment) {
    segment->roster->is_complete = true;
    segment_ring_all(segment);
}

void segment_leave(Segment *segment, int member) {
    if (segment->roster != NULL) {
        segment->roster->members[member].presence = MEMBER_LEFT;
        segment_ring_all(segment);
        munmap(segment->roster, size_of(segment));
        descriptor_close(segment->lock_file);
        segment->roster = NULL;
    }
}

bool segment_has_lost(const Segment *segment, int member) {
    struct flock byte = byte_of(member);
    return fcntl(segment->lock_file, F_OFD_GETLK, &byte) == 0 && byte.l_type == F_UNLCK;
}
