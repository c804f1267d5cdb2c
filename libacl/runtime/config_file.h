/* The JSON file that aclInit takes. */
#pragma once

#include "runtime/context.h"

/* Refuses a file that is not JSON, or that asks for what pyacl does not do. `path` may be null or
 * empty. Gives the default device that it names, or NO_DEVICE. */
Status config_file_read(const char *path, int *default_device);
