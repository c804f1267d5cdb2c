#include "storage.h"

#include "acl/acl.h"
#include "base/half.h"

#include <stdlib.h>
#include <string.h>

/* Larger allocations are mapped, and have no red zones. */
enum { LARGEST_BLOCK = 1 << 20 };

static void write_element(char *to, const Type *type, Number number) {
    union {
        int64_t integer;
        uint16_t halves[2];
        float floats[2];
        double doubles[2];
    } element = {.doubles = {(double)number, (double)number}};
    switch (type->acl) {
    case ACL_DOUBLE:
    case ACL_COMPLEX128:
        break;
    case ACL_FLOAT:
    case ACL_COMPLEX64:
        element.floats[0] = element.floats[1] = (float)number;
        break;
    case ACL_FLOAT16:
    case ACL_COMPLEX32:
        element.halves[0] = element.halves[1] = float_to_f16((float)number);
        break;
    case ACL_BF16:
        element.halves[0] = float_to_bf16((float)number);
        break;
    default:
        element.integer = integer_of(number);
    }
    memcpy(to, &element, (size_t)type->size);
}

void fill(char *data, int64_t count, const Value *value) {
    const Type *type = value->type;
    Random random = {(uint64_t)value->wildness};
    bool has_range = value->range.count == 2;
    Number low = has_range ? value->range.at[0] : 0, high = has_range ? value->range.at[1] : 2;
    for (int64_t i = 0; i < count; i++) {
        Number number = value->data.count > 0 ? value->data.at[i % value->data.count]
                                              : low + (high - low) * below(&random, 4096) / 4096;
        if (value->wildness > 1 && one_in(&random, 2 + (int)(value->wildness % 30))) {
            number = one_in(&random, 2) ? wild_real(&random) : wild_integer(&random);
        }
        write_element(data + i * type->size, type, number);
    }
    for (int64_t i = 0; value->wildness == 1 && i < count * type->size; i++) {
        data[i] = (char)random_bits(&random);
    }
}

/* Axes in any order, with gaps, reversed, or for an input broadcast. */
static void choose_strides(View *view, const Value *value) {
    Random random = {(uint64_t)value->layout};
    bool is_odd = value->layout > 1, is_shuffled = is_odd && one_in(&random, 2);
    int order[MAX_NUMBERS] = {0};
    for (int i = 0; i < view->rank; i++) {
        int other = is_shuffled ? below(&random, i + 1) : i;
        order[i] = i;
        order[i] = order[other];
        order[other] = i;
    }
    int64_t step = value->layout != 1;
    for (int i = view->rank - 1; i >= 0; i--) {
        int axis = order[i], quirk = is_odd ? below(&random, 8) : -1;
        step = quirk == 0 ? saturating_mul(step, 2) : saturating_add(step, quirk == 1);
        view->strides[axis] = quirk == 2 ? -step : step;
        if (quirk == 3 && value->parameter->role == IN) {
            view->strides[axis] = 0;
        } else {
            step = saturating_mul(step, max_i64(view->dims[axis], 1));
        }
    }
    for (int axis = 0; axis < value->strides.count; axis++) {
        view->strides[axis] = integer_of(value->strides.at[axis]);
    }
}

static void lay_out(View *view, const Value *value, bool is_strided) {
    view->type = value->type;
    view->rank = value->numbers.count;
    view->count = 1;
    for (int axis = 0; axis < view->rank; axis++) {
        view->dims[axis] = integer_of(value->numbers.at[axis]);
        view->count = saturating_mul(view->count, max_i64(view->dims[axis], 0));
    }
    choose_strides(view, is_strided ? value : &(Value){.parameter = value->parameter});
    Number before = 0, after = 0, offset = is_strided ? value->offset : 0;
    for (int axis = 0; axis < view->rank && view->count > 0; axis++) {
        Number reach = (Number)(view->dims[axis] - 1) * view->strides[axis];
        *(reach < 0 ? &before : &after) += reach < 0 ? -reach : reach;
    }
    view->offset = integer_of(offset + before);
    int64_t end = max_i64(integer_of(offset + before + after + 1), 1);
    end = view->type->acl == ACL_INT4 ? ceil_div(end, 2) : saturating_mul(end, view->type->size);
    view->bytes = view->count == 0 ? 0 : end > LARGEST_BLOCK ? -1 : end + (value->misalignment & 7);
}

static int block_of(const Call *call, int index) {
    int64_t sharing = call->values[index].sharing;
    return sharing > 0 && sharing <= call->count ? (int)sharing - 1 : index;
}

void storage_lay_out(Storage *storage, const Call *call) {
    storage->call = call;
    storage->elements = 0;
    storage->is_complete = true;
    memset(storage->blocks, 0, (size_t)call->count * sizeof *storage->blocks);
    for (int i = 0; i < call->count; i++) {
        View *view = &storage->views[i];
        view->data = NULL;
        view->bytes = 0;
        if (is_tensor(&call->values[i])) {
            lay_out(view, &call->values[i], call->op->plan != NULL);
            size_t *size = &storage->blocks[block_of(call, i)].size;
            *size = (size_t)max_i64((int64_t)*size, view->bytes);
            storage->elements = saturating_add(storage->elements, view->count);
            storage->is_complete &= view->bytes >= 0;
        }
    }
}

void storage_allocate(Storage *storage) {
    const Call *call = storage->call;
    for (int i = 0; i < call->count; i++) {
        const Value *value = &call->values[i];
        View *view = &storage->views[i];
        struct Block *block = &storage->blocks[block_of(call, i)];
        if (view->bytes <= 0) {
            continue;
        }
        int64_t skipped = value->misalignment & 7;
        if (block->device == NULL) {
            block->image = memset(malloc(block->size), 0xFF, block->size);
            if (value->parameter->role != OUT || value->wildness != 0) {
                fill(block->image + skipped, ((int64_t)block->size - skipped) / view->type->size,
                     value);
            }
            MUST(aclrtMalloc((void **)&block->device, block->size, ACL_MEM_MALLOC_HUGE_FIRST));
            MUST(aclrtMemcpy(block->device, block->size, block->image, block->size,
                             ACL_MEMCPY_HOST_TO_DEVICE));
        }
        view->data = block->device + skipped;
    }
}

/* Copies a view's elements, from the byte `at`, between two images of its storage. */
static void copy_view(const View *view, int axis, int64_t at, char *to, const char *from) {
    if (axis == view->rank) {
        /* A view that starts too early has no descriptor, which an optional output may lack. */
        if (at >= 0) {
            memcpy(to + at, from + at, (size_t)view->type->size);
        }
        return;
    }
    for (int64_t i = 0; i < view->dims[axis]; i++) {
        copy_view(view, axis + 1, at + i * view->strides[axis] * view->type->size, to, from);
    }
}

void storage_verify(const Storage *storage) {
    const Call *call = storage->call;
    for (const struct Block *block = storage->blocks; block < storage->blocks + call->count;
         block++) {
        if (block->device == NULL) {
            continue;
        }
        char *now = malloc(block->size);
        memcpy(now, block->device, block->size); /* aclrtMemcpy refuses the outputs of a fault */
        for (int i = 0; i < call->count; i++) {
            const View *view = &storage->views[i];
            if (view->data != NULL && call->values[i].parameter->role != IN &&
                block == &storage->blocks[block_of(call, i)] && view->type->acl != ACL_INT4) {
                int64_t start = max_i64(view->offset, -LARGEST_BLOCK) * view->type->size;
                copy_view(view, 0, view->data - block->device + start, block->image, now);
            }
        }
        if (memcmp(now, block->image, block->size) != 0) {
            finding("bytes changed that are no output's, in the storage of %s",
                    call->values[block - storage->blocks].parameter->name);
        }
        free(now);
    }
}

void storage_free(Storage *storage) {
    for (int i = 0; i < storage->call->count; i++) {
        if (storage->blocks[i].device != NULL) {
            MUST(aclrtFree(storage->blocks[i].device));
            free(storage->blocks[i].image);
        }
    }
}
