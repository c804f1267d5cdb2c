#include "ops/normalization/define.h"
#include "ops/normalization/parts.h"
