#define RESAMPLE_REAL double
#define RESAMPLE_TABLE resample_f64
#include "ops/resampling/define.h"
