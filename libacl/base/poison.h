/* Shows the address sanitizer the bounds inside memory that the library divides itself. In any
 * other build there are no red zones, and the calls are empty. */
#pragma once

#include <stddef.h>

#if defined(__has_feature)
#define HAS_FEATURE(name) __has_feature(name)
#else
#define HAS_FEATURE(name) 0
#endif

#if defined(__SANITIZE_ADDRESS__) || HAS_FEATURE(address_sanitizer)
#include <sanitizer/asan_interface.h>
enum { RED_ZONE = 64 };
#define POISON(memory, size) __asan_poison_memory_region((memory), (size_t)(size))
#define UNPOISON(memory, size) __asan_unpoison_memory_region((memory), (size_t)(size))
#else
enum { RED_ZONE = 0 };
#define POISON(memory, size) ((void)(memory), (void)(size))
#define UNPOISON(memory, size) ((void)(memory), (void)(size))
#endif
