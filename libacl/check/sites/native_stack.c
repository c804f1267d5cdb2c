/* The unwinder takes about a microsecond a frame. So the size of each frame that it passes is kept,
 * and a stack of known frames is walked by its return addresses alone. */
#include "check/sites/native_stack.h"

#include "check/sites/modules.h"

#include <string.h>
#include <unwind.h>

#ifdef __x86_64__
enum { RETURN_ADDRESS_ENDS_FRAME = true };
#else
enum { RETURN_ADDRESS_ENDS_FRAME = false };
#endif

enum { KNOWN_BITS = 13, WAYS = 4 };
enum { SIZE_UNKNOWN = 0, SIZE_VARIES = -1, OUTERMOST = -2 };

/* A function's frame, while it waits for the call that returns to `address`. */
typedef struct Frame {
    uintptr_t address;
    int32_t size;
    bool is_ours; /* known to be the runtime's */
} Frame;

static Frame known[(1 << KNOWN_BITS) + WAYS];

/* Its entry, or else one that it may take. */
static Frame *entry_for(uintptr_t address) {
    Frame *first = &known[address * 0x9E3779B97F4A7C15 >> (64 - KNOWN_BITS)];
    for (Frame *frame = first; frame < first + WAYS; frame++) {
        if (frame->address == address || frame->address == 0) {
            return frame;
        }
    }
    return first;
}

static void learn(uintptr_t address, int32_t size) {
    Frame *frame = entry_for(address);
    if (frame->address != address || frame->size == SIZE_UNKNOWN) {
        *frame = (Frame){address, size, false};
    } else if (size != SIZE_UNKNOWN && size != frame->size) {
        frame->size = SIZE_VARIES;
    }
}

static Interned last_framework;

bool native_stack_is_frameworks(const NativeStack *stack) {
    return stack->count == 1 && last_framework != 0 && stack->modules[0] == last_framework;
}

/* Returns whether outer frames are wanted. */
static bool add_frame(NativeStack *stack, uintptr_t address, const Module *module) {
    if (module == NULL) {
        return stack->count == 0; /* an emulator's signal trampoline is in no module */
    }
    if (module->role == MODULE_OF_PYTHON) {
        return false;
    }
    if (module->role != MODULE_OF_RUNTIME) {
        stack->modules[stack->count] = module->path;
        stack->offsets[stack->count++] = address - module->bias;
    }
    if (module->role == MODULE_OF_FRAMEWORK) {
        last_framework = module->path;
        return false;
    }
    return stack->count < MAX_NATIVE_FRAMES;
}

typedef struct Unwinding {
    NativeStack *stack;
    uintptr_t address, bottom; /* of the last frame; the address is 0 if it is not to be learnt */
} Unwinding;

static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *result) {
    Unwinding *last = result;
    int was_interrupted;
    uintptr_t address = _Unwind_GetIPInfo(context, &was_interrupted);
    uintptr_t bottom = _Unwind_GetCFA(context), size = bottom - last->bottom;
    if (was_interrupted) {
        *last->stack = (NativeStack){0}; /* so far, handlers and their trampoline */
    }
    if (last->address != 0) {
        bool is_plain = !was_interrupted && size <= INT32_MAX;
        learn(last->address, address == 0 ? OUTERMOST : is_plain ? (int32_t)size : SIZE_VARIES);
    }
    *last = (Unwinding){last->stack, was_interrupted ? 0 : address, bottom};
    if (last->address != 0) {
        learn(address, SIZE_UNKNOWN);
    }
    uintptr_t inside = address - !was_interrupted;
    return address != 0 && add_frame(last->stack, inside, module_around(inside))
               ? _URC_NO_REASON
               : _URC_END_OF_STACK;
}

/* False if a module was unloaded, so that all frames are forgotten. */
static bool frames_still_hold(void) {
    bool has_changed = modules_refresh();
    if (has_changed) {
        memset(known, 0, sizeof known);
    }
    return !has_changed;
}

/* A frame whose size has changed leads to a word that is no known return address. The runtime and
 * frameworks are never unloaded, so the loader is only asked on coming to another module. */
__attribute__((no_sanitize_address)) static bool walk(NativeStack *stack, const uintptr_t *slot) {
    for (bool has_asked = false;;) {
        Frame *frame = entry_for(*slot);
        if (frame->address != *slot || *slot == 0) {
            return false;
        }
        if (!frame->is_ours) {
            const Module *module = module_around(*slot - 1);
            frame->is_ours = module != NULL && module->role == MODULE_OF_RUNTIME;
            if (!has_asked && (module == NULL || module->role != MODULE_OF_FRAMEWORK)) {
                has_asked = true;
                if (!frames_still_hold()) {
                    return false;
                }
            }
            if (!add_frame(stack, *slot - 1, module)) {
                return true;
            }
        }
        if (frame->size <= 0) {
            return frame->size == OUTERMOST;
        }
        slot = (const uintptr_t *)((const char *)slot + frame->size);
    }
}

__attribute__((noinline)) void native_stack_capture(NativeStack *stack) {
    if (RETURN_ADDRESS_ENDS_FRAME && walk(stack, (uintptr_t *)__builtin_frame_address(0) + 1)) {
        return;
    }
    frames_still_hold();
    *stack = (NativeStack){0};
    _Unwind_Backtrace(visit, &(Unwinding){.stack = stack});
}
