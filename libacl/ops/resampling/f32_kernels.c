#define RESAMPLE_REAL float
#define RESAMPLE_TABLE resample_f32
#include "ops/resampling/define.h"
