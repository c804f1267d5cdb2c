/* Device memory for a call's tensors: exactly as much as they reach, so that ASan sees an overrun.
 */
#pragma once

#include "call.h"

typedef struct View {
    const Type *type;
    int rank;
    int64_t dims[MAX_NUMBERS], strides[MAX_NUMBERS], offset;
    int64_t count;
    int64_t bytes; /* from the storage's start to the view's end; -1 if that is too much */
    char *data;    /* null if it has no storage */
} View;

/* One view for each of a call's values. */
typedef struct Storage {
    const Call *call;
    View views[MAX_VALUES];
    struct Block {
        char *device, *image;
        size_t size;
    } blocks[MAX_VALUES];
    int64_t elements; /* of all the views */
    bool is_complete; /* no tensor was too large to get memory */
} Storage;

void storage_lay_out(Storage *storage, const Call *call);
void storage_allocate(Storage *storage);

/* It is a finding if a byte outside the outputs has changed. */
void storage_verify(const Storage *storage);

void storage_free(Storage *storage);

/* Writes `count` elements, as `value` describes them. */
void fill(char *data, int64_t count, const Value *value);
