/* Exporting and importing memory. An allocation is this process's alone until its first export,
 * which moves its bytes into a shared file. `named` is as in offers.h. */
#pragma once

#include "runtime/allocation.h"
#include "runtime/offers.h"

Status memory_export(void *address, size_t size, bool checks_pid, Token *token);
Status memory_import(Token token, const char *named, int device, aclrtContext owner,
                     void **address);

/* Undoes one import, or else ends this process's own offer. */
Status memory_close(Token token, const char *named);

Status physical_export(void *handle, bool checks_pid, Token *token);
Status physical_import(Token token, const char *named, int device, aclrtContext owner,
                       void **handle);
