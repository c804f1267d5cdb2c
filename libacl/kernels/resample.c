#define RESAMPLE_REAL float
#define RESAMPLE_TABLE resample_f32
#include "kernels/resample_define.h"
