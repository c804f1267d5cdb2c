/* What the plans of pools with a kernel share. */
#pragma once

#include "ops/pooling/windows.h"
#include "plans_pooling.h"

Status read_pool_windows(const PoolingArguments *args, Windows *windows);
