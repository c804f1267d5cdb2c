#include "kernels/normalize_define.h"
