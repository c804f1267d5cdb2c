/* For each file with a cleanup that PyTorch's exceptions must run. They run through the unwinder
 * that PyTorch has loaded, so that this library still needs only libc. */
#pragma once

__asm__(".weak __gcc_personality_v0\n.weak _Unwind_Resume");
