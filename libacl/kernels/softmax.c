#include "kernels/softmax_define.h"
