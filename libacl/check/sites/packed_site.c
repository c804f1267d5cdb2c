/* A frame is a line or an offset, which is never 0, and then a path and a function, each with its
 * zero byte. An empty path is the previous frame's. */
#include "check/sites/packed_site.h"

#include "check/sites/stacks.h"

#include <string.h>

enum { LONGEST_FUNCTION = 40 };

typedef struct Packer {
    char *at, *end;
    Interned path; /* of the previous frame */
} Packer;

/* False if there is no room. The first frame always fits: its path loses its start if need be. */
static bool put_frame(Packer *packer, uint32_t number, Interned path, Interned function) {
    const char *text = path == packer->path ? "" : interned_bytes(path);
    size_t length = strlen(text), name = strnlen(interned_bytes(function), LONGEST_FUNCTION);
    ptrdiff_t room = packer->end - packer->at - (ptrdiff_t)(sizeof number + name + 2);
    bool is_cut = (ptrdiff_t)length > room;
    if (is_cut && packer->path != 0) {
        return false;
    }
    size_t kept = is_cut ? (size_t)room : length;
    char *start = mempcpy(packer->at, &number, sizeof number);
    char *next = mempcpy(start, text + length - kept, kept + 1);
    if (is_cut) {
        memset(start, '.', 3);
    }
    packer->at = (char *)mempcpy(next, interned_bytes(function), name) + 1;
    packer->path = path;
    return true;
}

static void put_python(Packer *packer, const PythonStack *stack, bool takes_libraries) {
    for (const PythonFrame *frame = stack->frames; frame < stack->frames + stack->count; frame++) {
        if ((takes_libraries || !python_file_is_library(interned_bytes(frame->file))) &&
            !put_frame(packer, (uint32_t)frame->line, frame->file, frame->function)) {
            return;
        }
    }
}

void site_pack(CallSite site, PackedSite *packed) {
    sites_lock();
    const Stacks *stacks = stacks_of(stacks_telling(site));
    const NativeStack *native = &stacks->native;
    *packed = (PackedSite){.is_python = stacks->python.count > 0,
                           .is_forward = site != 0 &&
                                         stacks_telling(site) == stacks_of(site)->origins.forward};
    Packer packer = {packed->frames, packed->frames + sizeof packed->frames, 0};
    put_python(&packer, &stacks->python, false);
    if (packer.at == packed->frames) {
        put_python(&packer, &stacks->python, true);
    }
    for (uint64_t i = 0; !packed->is_python && i < native->count &&
                         put_frame(&packer, (uint32_t)native->offsets[i], native->modules[i], 0);
         i++) {
    }
    sites_unlock();
}

static Interned take_text(const char **at) {
    size_t length = strlen(*at);
    Interned text = intern(*at, length);
    *at += length + 1;
    return text;
}

CallSite site_unpack(const PackedSite *packed) {
    /* The zeros behind it end whatever frame was begun, and then the list. */
    char frames[sizeof packed->frames + 4 * sizeof(uint32_t)] = {0};
    memcpy(frames, packed->frames, sizeof packed->frames);
    Stacks stacks = {0};
    Interned path = 0;
    const char *at = frames;
    sites_lock();
    for (int i = 0; i < MAX_NATIVE_FRAMES; i++) {
        uint32_t number = 0;
        memcpy(&number, at, sizeof number);
        if (number == 0) {
            break;
        }
        at += sizeof number;
        Interned given = take_text(&at), function = take_text(&at);
        path = given != 0 ? given : path;
        if (packed->is_python) {
            stacks.python.frames[stacks.python.count++] =
                (PythonFrame){path, function, (int32_t)number};
        } else {
            stacks.native.offsets[i] = number;
            stacks.native.modules[stacks.native.count++] = path;
        }
    }
    CallSite site = stacks_intern(&stacks);
    if (packed->is_forward && site != 0) {
        site = stacks_intern(&(Stacks){.origins.forward = site});
    }
    sites_unlock();
    return site;
}
