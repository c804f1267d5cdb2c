/* Elements for plain loops in steps: a tensor or a workspace may be at any address. */
#pragma once

#include <stdint.h>

typedef int32_t LooseI32 __attribute__((aligned(1), may_alias));
typedef int64_t LooseI64 __attribute__((aligned(1), may_alias));
typedef float LooseF32 __attribute__((aligned(1), may_alias));
typedef double LooseF64 __attribute__((aligned(1), may_alias));
