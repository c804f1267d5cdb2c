/* Float64 tensors that would be float32 on a chip, because a client's cast gives that there. Limits
 * take them for float32, and so what is computed from them.
 *
 * They are known by their storages' addresses, in a table of fixed size. Nobody says when one dies,
 * so its mark lasts until that address is overwritten or given another type. */
#pragma once

#include "chips/given.h"

void widened_mark(uintptr_t address);

void widened_note_copy(uintptr_t to, uintptr_t from);

/* Sets `is_widened` in the call's tensors, and marks or unmarks its outputs. */
void widened_follow(GivenCall *call);
