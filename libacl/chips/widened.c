#include "chips/widened.h"

#include <stdatomic.h>
#include <string.h>

enum { SLOT_BITS = 14 };

static atomic_uintptr_t marks[1 << SLOT_BITS];
static atomic_bool has_marks;

static atomic_uintptr_t *slot_of(uintptr_t address) {
    return &marks[(uint64_t)address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SLOT_BITS)];
}

static bool is_marked(uintptr_t address) {
    return address != 0 && *slot_of(address) == address;
}

static void set_mark(uintptr_t address, bool is_widened) {
    if (is_widened != is_marked(address)) {
        *slot_of(address) = is_widened ? address : 0;
    }
}

void widened_mark(uintptr_t address) {
    has_marks = true;
    set_mark(address, true);
}

void widened_note_copy(uintptr_t to, uintptr_t from) {
    if (has_marks) {
        set_mark(to, is_marked(from));
    }
}

/* Fills, copies and random numbers are how a new tensor gets its first values. */
static bool overwrites(const Operator *op) {
    bool is_random = false;
    for (int i = 0; i < op->parameter_count; i++) {
        is_random |= strncmp(op->parameters[i].name, "seed", 4) == 0;
    }
    return is_random || op->overlap == OVERLAP_UNIFORM;
}

static bool reads_a_mark(const GivenCall *call) {
    for (int i = 0; i < call->op->parameter_count; i++) {
        const Parameter *parameter = &call->op->parameters[i];
        for (int64_t m = 0; takes_tensors(parameter) && m < call->arguments[i].count; m++) {
            const GivenTensor *tensor = &call->arguments[i].tensors[m];
            if (tensor->dtype == DT_F64 && is_marked(tensor->address) &&
                (parameter->role == ROLE_IN ||
                 (parameter->role == ROLE_INOUT && !overwrites(call->op)))) {
                return true;
            }
        }
    }
    return false;
}

void widened_follow(GivenCall *call) {
    if (!has_marks) {
        return;
    }
    bool is_widened = reads_a_mark(call);
    for (int i = 0; i < call->op->parameter_count; i++) {
        const Parameter *parameter = &call->op->parameters[i];
        for (int64_t m = 0; takes_tensors(parameter) && m < call->arguments[i].count; m++) {
            GivenTensor *tensor = &call->arguments[i].tensors[m];
            tensor->is_widened = is_widened && tensor->dtype == DT_F64;
            if (parameter->role != ROLE_IN || tensor->dtype != DT_F64) {
                set_mark(tensor->address, tensor->is_widened);
            }
        }
    }
}
