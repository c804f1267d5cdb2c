#include "exec/overflow.h"

#include "plan/overflow_flag.h"
#include "plan/steps.h"
#include "settings/settings.h"
#include "tensor/iterator.h"

#include <string.h>

enum {
    HAS_NAN = 1,
    HAS_POSITIVE = 2,
    HAS_NEGATIVE = 4,
    HAS_INFINITY = HAS_POSITIVE | HAS_NEGATIVE
};

static atomic_bool flags[MAX_DEVICES];

/* `infinity` has the bits of +inf, in a type of `size` bytes. */
__attribute__((always_inline)) static inline unsigned
scan_run(const char *data, int64_t count, int64_t stride, size_t size, uint64_t infinity) {
    uint64_t sign = UINT64_C(1) << (8 * size - 1);
    unsigned found = 0;
    for (int64_t i = 0; i < count; i++) {
        uint64_t bits = 0;
        memcpy(&bits, data + i * stride, size);
        if (__builtin_expect((bits & infinity) == infinity, 0)) {
            found |= (bits & ~sign) != infinity ? HAS_NAN
                     : (bits & sign) != 0       ? HAS_NEGATIVE
                                                : HAS_POSITIVE;
        }
    }
    return found;
}

static bool holds_floats(const MemoryUse *use) {
    return use->view != NULL && use->first < use->end &&
           (use->view->dtype == DT_F16 || use->view->dtype == DT_F32 || use->view->dtype == DT_F64);
}

static unsigned scan(const MemoryUse *use) {
    Iterator iterator;
    iterator_init(&iterator, &use->view->shape, &use->view, 1, ORDER_MEMORY);
    Cursor cursor;
    cursor_seek(&cursor, &iterator, 0);
    int64_t count = iterator.dims[0], stride = iterator.strides[0][0];
    unsigned found = 0;
    for (int64_t done = 0; done < iterator.count; done += count) {
        const char *data = use->data + use->view->place.offset + cursor.offsets[0];
        found |= use->view->dtype == DT_F16   ? scan_run(data, count, stride, 2, 0x7C00)
                 : use->view->dtype == DT_F32 ? scan_run(data, count, stride, 4, 0x7F800000)
                                              : scan_run(data, count, stride, 8, 0x7FFULL << 52);
        cursor_advance(&cursor, &iterator, count);
    }
    return found;
}

static bool is_input(const MemoryUse *use) {
    return holds_floats(use) && use->effect != EFFECT_NONE && use->effect != EFFECT_WRITES;
}

static bool is_result(const MemoryUse *use) {
    return holds_floats(use) && (use->effect == EFFECT_WRITES || use->effect == EFFECT_UPDATES);
}

/* An output that the caller's mask turns off keeps whatever its memory held. */
static bool is_written(const Plan *plan, int64_t argument) {
    for (const Step *step = plan->first; step != NULL; step = step->next) {
        for (int i = 0; i < step->declaration_count; i++) {
            const Declaration *declaration = &step->declarations[i];
            if (declaration->slot == SLOT_ARGUMENTS + argument &&
                (declaration->mode & STEP_WRITES) != 0) {
                return true;
            }
        }
    }
    return false;
}

/* What in a result may raise the flag. */
static unsigned watched_values(const Executor *executor, const MemoryUse *uses) {
    int widest_input = 0, narrowest_result = INT32_MAX;
    for (int64_t i = 0; i < executor->binding_count; i++) {
        if (is_input(&uses[i]) && !executor->bindings[i].is_moved && uses[i].view->rank > 0) {
            return HAS_NAN | HAS_INFINITY;
        }
    }
    bool moves = false, has_number = false;
    for (int64_t i = 0; i < executor->binding_count; i++) {
        moves |= executor->bindings[i].is_moved;
        if (is_input(&uses[i])) {
            has_number = true;
            widest_input = (int)max_i64(widest_input, dtype_size(uses[i].view->dtype));
        } else if (is_result(&uses[i])) {
            narrowest_result = (int)min_i64(narrowest_result, dtype_size(uses[i].view->dtype));
        }
    }
    /* A lone number beside what is moved is a value to fill with. */
    return has_number && !moves              ? HAS_NAN | HAS_INFINITY
           : narrowest_result < widest_input ? HAS_INFINITY
                                             : 0;
}

static bool is_overwritten(const MemoryUse *input, const MemoryUse *uses, int64_t count) {
    for (const MemoryUse *use = uses; use < uses + count; use++) {
        if (is_result(use) && input->data + input->first < use->data + use->end &&
            use->data + use->first < input->data + input->end) {
            return true;
        }
    }
    return false;
}

Status overflow_run_watched(const Executor *executor, const MemoryUse *uses, char **bases,
                            int device) {
    int64_t count = executor->binding_count;
    /* A dynamic output has bytes past its last result. */
    unsigned watched =
        flags[device] || executor->op->is_dynamic ? 0 : watched_values(executor, uses);
    unsigned given = 0, made = 0;
    for (int64_t i = 0; watched != 0 && i < count; i++) {
        given |= is_input(&uses[i]) && is_overwritten(&uses[i], uses, count) ? scan(&uses[i]) : 0;
    }
    running_overflow_flag = &flags[device];
    TRY(plan_run(&executor->plan, bases));
    for (int64_t i = 0; watched != 0 && i < count; i++) {
        bool is_made = is_result(&uses[i]) && is_written(&executor->plan, i);
        made |= is_made ? scan(&uses[i]) & watched : 0;
    }
    /* The other inputs, such as weights, are read again only now that it matters. */
    for (int64_t i = 0; made != 0 && i < count; i++) {
        given |= is_input(&uses[i]) && !is_overwritten(&uses[i], uses, count) ? scan(&uses[i]) : 0;
    }
    unsigned may_pass_on = (watched & HAS_NAN) != 0 ? HAS_NEGATIVE : HAS_INFINITY;
    if ((made & ~(given & may_pass_on)) != 0) {
        flags[device] = true;
    }
    return ACL_SUCCESS;
}
