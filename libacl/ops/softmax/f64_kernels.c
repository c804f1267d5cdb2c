#define LINES_IN_F64
#include "ops/softmax/define.h"
