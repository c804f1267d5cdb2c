/* The attributes behind an aclopAttr, and reading them as a type's arguments. */
#pragma once

#include "exec/aclop/objects.h"

typedef struct AttrObject {
    Object object;
    Attribute *first;
} AttrObject;

/* The call that sets each AttributeKind. */
extern const char *const attribute_setters[];

/* A null handle has no attributes. */
Status attributes_copy(Arena *arena, const aclopAttr *handle, const char *argument,
                       const Attribute **first);

/* Copies a list that is already the caller's own. */
Status attributes_clone(Arena *arena, const Attribute *first, const Attribute **copy);

/* The argument for an attribute parameter. Strings and lists are copied to `arena`. */
Status attribute_read(Arena *arena, const Attribute *first, const Parameter *parameter,
                      Argument *argument);
