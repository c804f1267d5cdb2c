#include "comm/mirror.h"

#include <string.h>
#include <sys/mman.h>

Status mirror_create(Mirror *mirror, int32_t piece_bytes, Bell *bell) {
    int64_t bytes = link_bytes(piece_bytes);
    char *links = mmap(NULL, 2 * bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (links == MAP_FAILED) {
        return OUT_OF_HOST_MEMORY();
    }
    *mirror = (Mirror){.links = links};
    for (Lane lane = 0; lane < LANES_IN_LINK; lane++) {
        mirror->out[lane] = link_channel(links, lane, piece_bytes, bell, -1);
        mirror->in[lane] = link_channel(links + bytes, lane, piece_bytes, bell, -1);
    }
    return ACL_SUCCESS;
}

void mirror_destroy(Mirror *mirror) {
    if (mirror->links != NULL) {
        munmap(mirror->links, 2 * link_bytes(mirror->in[FIRST_DATA_LANE].slot_bytes));
    }
}

static Channel own_end(Channel channel, Bell *bell, int peer) {
    channel.bell = bell;
    channel.peer = peer;
    channel.is_mirrored = true;
    return channel;
}

void mirror_attach(const Mirror *mirror, Bell *bell, int peer, Channel *to, Channel *from) {
    for (Lane lane = 0; lane < LANES_IN_LINK; lane++) {
        to[lane] = own_end(mirror->out[lane], bell, peer);
        from[lane] = own_end(mirror->in[lane], bell, peer);
    }
}

/* Writing */

static News gather_news(const Mirror *mirror) {
    News news = {.has_heard = mirror->has_heard};
    for (int lane = 0; lane < LANES_IN_LINK && mirror->links != NULL; lane++) {
        news.read[lane] = mirror->in[lane].ring->read;
        news.arrived[lane] = mirror->in[lane].ring->written;
    }
    return news;
}

bool mirror_has_news(const Mirror *mirror) {
    News news = gather_news(mirror);
    /* Nobody waits for room for a request, so that can go with the next frame. */
    memcpy(news.read, mirror->told.read, FIRST_DATA_LANE * sizeof *news.read);
    return memcmp(&news, &mirror->told, sizeof news) != 0;
}

size_t mirror_write(const Mirror *mirror, FrameKind kind, const void *body, size_t size,
                    Frame *frame) {
    memset(&frame->head, 0, sizeof frame->head);
    frame->head.serial = mirror->frames_written;
    frame->head.kind = kind;
    frame->head.news = gather_news(mirror);
    if (size > 0) {
        memcpy(frame->body, body, size);
    }
    return sizeof frame->head + size;
}

size_t mirror_write_slot(const Mirror *mirror, Frame *frame) {
    for (int lane = 0; lane < LANES_IN_LINK && mirror->links != NULL; lane++) {
        const Channel *channel = &mirror->out[lane];
        if (channel_has_slot(channel)) {
            int32_t bytes = lane >= FIRST_DATA_LANE
                                ? channel->ring->lengths[channel->position % RING_SLOTS]
                                : channel->slot_bytes;
            size_t size = mirror_write(mirror, FRAME_SLOT, channel_slot(channel), bytes, frame);
            frame->head.lane = lane;
            return size;
        }
    }
    return 0;
}

void mirror_has_sent(Mirror *mirror, const Frame *frame) {
    mirror->frames_written++;
    mirror->told = frame->head.news;
    mirror->out[frame->head.lane].position += frame->head.kind == FRAME_SLOT;
}

/* Reading */

/* Counts wrap. */
static bool is_between(unsigned low, unsigned count, unsigned high) {
    return count - low <= high - low;
}

static bool is_possible(const Mirror *mirror, const News *news) {
    for (int lane = 0; lane < LANES_IN_LINK; lane++) {
        const Ring *ring = mirror->out[lane].ring;
        if (!is_between(ring->arrived, news->arrived[lane], ring->written) ||
            !is_between(ring->read, news->read[lane], news->arrived[lane])) {
            return false;
        }
    }
    return true;
}

static bool fits(const Mirror *mirror, const FrameHead *head, size_t body_bytes) {
    switch (head->kind) {
    case FRAME_NEWS:
    case FRAME_FAREWELL:
        return body_bytes == 0;
    case FRAME_SLOT:
        return head->lane < LANES_IN_LINK && channel_has_room(&mirror->in[head->lane]) &&
               body_bytes <= (size_t)mirror->in[head->lane].slot_bytes;
    case FRAME_VERDICT:
        return body_bytes == sizeof(Verdict);
    case FRAME_INVITATION:
        return body_bytes == sizeof(Invitation);
    default:
        return false;
    }
}

bool mirror_read(Mirror *mirror, const Frame *frame, size_t size) {
    const FrameHead *head = &frame->head;
    if (head->serial != mirror->frames_read || !fits(mirror, head, size - sizeof *head) ||
        !is_possible(mirror, &head->news)) {
        return false;
    }
    mirror->frames_read++;
    bool is_news = !mirror->is_heard || head->kind != FRAME_NEWS;
    for (int lane = 0; lane < LANES_IN_LINK; lane++) {
        Ring *ring = mirror->out[lane].ring;
        is_news |= ring->arrived != head->news.arrived[lane] || ring->read != head->news.read[lane];
        ring->arrived = head->news.arrived[lane];
        ring->read = head->news.read[lane];
    }
    mirror->has_heard = true;
    mirror->is_heard = head->news.has_heard != 0;
    if (head->kind == FRAME_FAREWELL) {
        mirror->has_left = true;
    }
    if (head->kind == FRAME_SLOT) {
        memcpy(channel_slot(&mirror->in[head->lane]), frame->body, size - sizeof *head);
        channel_push(&mirror->in[head->lane]);
    } else if (is_news) {
        bell_ring(mirror->in->bell);
    }
    return true;
}
