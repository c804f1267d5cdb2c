#include "ops/normalization/define.h"
