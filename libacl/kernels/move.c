#include "kernels/move.h"
