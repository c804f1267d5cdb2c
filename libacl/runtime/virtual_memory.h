/* Reserved addresses, and physical memory mapped into them. Both are allocations. */
#pragma once

#include "runtime/allocation.h"

/* `maker` is MADE_BY_RESERVE or MADE_BY_PHYSICAL. memory_free_made_by ends either. */
Status virtual_create(Maker maker, size_t size, int device, aclrtContext owner, void **address);

Status virtual_map(void *address, size_t size, size_t offset, void *physical);
Status virtual_unmap(void *address);
