/* Byte strings, each kept once and for good, and named by a number. Under the sites' lock. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* 0 names the empty string. */
typedef uint32_t Interned;

/* 0 too if there is no memory. */
Interned intern(const void *bytes, size_t size);

bool interned_exists(Interned id);

/* Aligned for any integer, and followed by a zero byte. */
const void *interned_bytes(Interned id);
size_t interned_size(Interned id);

bool interned_equals(Interned id, const void *bytes, size_t size);
