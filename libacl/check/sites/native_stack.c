#include "check/sites/native_stack.h"

#include "check/sites/modules.h"

#include <unwind.h>

/* Returns whether outer frames are wanted. */
static bool add_frame(NativeStack *stack, uintptr_t address) {
    const Module *module = module_around(address);
    if (module == NULL) {
        return stack->count == 0; /* an emulator's signal trampoline is in no module */
    }
    if (module->role == MODULE_OF_PYTHON) {
        return false;
    }
    if (module->role == MODULE_OF_PROGRAM) {
        stack->modules[stack->count] = module->path;
        stack->offsets[stack->count++] = address - module->bias;
    }
    return stack->count < MAX_NATIVE_FRAMES;
}

static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *result) {
    NativeStack *stack = result;
    int was_interrupted;
    uintptr_t address = _Unwind_GetIPInfo(context, &was_interrupted);
    if (was_interrupted) {
        *stack = (NativeStack){0}; /* so far, handlers and their trampoline */
    }
    return address != 0 && add_frame(stack, address - !was_interrupted) ? _URC_NO_REASON
                                                                        : _URC_END_OF_STACK;
}

void native_stack_capture(NativeStack *stack) {
    modules_refresh();
    _Unwind_Backtrace(visit, stack);
}
