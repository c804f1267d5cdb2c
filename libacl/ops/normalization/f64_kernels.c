#define LINES_IN_F64
#include "ops/normalization/define.h"
#include "ops/normalization/parts.h"
