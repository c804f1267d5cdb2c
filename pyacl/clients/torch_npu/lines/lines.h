/* Under the checker, these carry the user's line to the threads that PyTorch does its work on.
 *
 * Each only watches calls between PyTorch's own libraries, and passes them on unchanged. Where a
 * release lacks what one looks for, it does nothing, and findings there name what they can. */
#pragma once

#pragma GCC visibility push(hidden)

/* Each once, when the wheel has been imported. */
void lines_follow_autograd(void);
void lines_follow_openmp(void);
void lines_follow_queue(void);

typedef void Function(void);

/* The function of this name that libtorch_cpu would call, or null. */
Function *torch_function(const char *name);

#pragma GCC visibility pop

/* The modules whose calls are watched. */
#define TORCH_MODULES "/libtorch"
