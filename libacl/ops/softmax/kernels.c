#include "ops/softmax/define.h"
