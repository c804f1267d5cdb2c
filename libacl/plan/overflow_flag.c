#include "plan/overflow_flag.h"

_Thread_local atomic_bool *running_overflow_flag;
