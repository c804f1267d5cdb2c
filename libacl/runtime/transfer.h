/* Copies and fills, blocking or queued. */
#pragma once

#include "acl/acl_rt.h"
#include "base/status.h"

/* `height` rows of `width` bytes. A pitch is at least the width. */
typedef struct Transfer {
    void *to;
    size_t to_pitch;
    const void *from;
    size_t from_pitch;
    size_t width, height;
    aclrtMemcpyKind kind;

    /* A fill has no source and no kind. */
    bool is_fill;
    unsigned char byte;
} Transfer;

Status transfer_now(const Transfer *transfer);
Status transfer_queue(const Transfer *transfer, aclrtStream stream);
