#define LINES_IN_F64
#include "kernels/normalize_define.h"
