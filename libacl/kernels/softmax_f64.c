#define LINES_IN_F64
#include "kernels/softmax_define.h"
