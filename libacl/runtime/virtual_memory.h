/* Reserved addresses, and physical memory mapped into them. Both are allocations. */
#pragma once

#include "runtime/allocation.h"

/* `maker` is MADE_BY_RESERVE or MADE_BY_PHYSICAL. memory_free_made_by ends either. */
Status virtual_create(Maker maker, size_t size, int device, aclrtContext owner, void **address);

Status virtual_map(void *address, size_t size, size_t offset, void *physical);
Status virtual_unmap(void *address);

/* Physical memory that is the start of a shared file. */
Status virtual_import(int descriptor, size_t size, int device, aclrtContext owner, void **handle);

/* Gives a reference. */
Status virtual_acquire_physical(void *handle, Allocation **physical);

/* Puts a file that has the same bytes behind physical memory, wherever that is mapped. No work may
 * touch it meanwhile. */
bool virtual_back_with_file(const Allocation *physical, int descriptor);
