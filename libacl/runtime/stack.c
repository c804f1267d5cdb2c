#include "runtime/stack.h"

#include <pthread.h>
#include <stdint.h>

/* Kernels keep up to 64 KiB of buffers on the stack. The rest is for signals and sanitizers. */
enum { KERNEL_STACK_BYTES = 192 << 10 };

typedef struct Stack {
    uintptr_t low, high;
} Stack;

__attribute__((cold)) static Stack find_stack(void) {
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0) {
        return (Stack){0, UINTPTR_MAX}; /* as for the main thread where there is no /proc */
    }
    void *low = NULL;
    size_t size = 0;
    pthread_attr_getstack(&attributes, &low, &size);
    pthread_attr_destroy(&attributes);
    return (Stack){(uintptr_t)low, (uintptr_t)low + size};
}

bool stack_has_room_for_kernels(void) {
    static _Thread_local Stack stack;
    if (stack.high == 0) {
        stack = find_stack();
    }
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    return here >= stack.low + KERNEL_STACK_BYTES && here < stack.high;
}
