#include "settings/consistency.h"

atomic_bool strong_consistency;
