#include "exec/aclop/types.h"

#include "exec/custom/registry.h"

#include <stdlib.h>
#include <string.h>

static int compare(const void *name, const void *entry) {
    return strcmp(name, (*(const SingleType *const *)entry)->op.name);
}

const SingleType *single_type_find(const char *name) {
    const CustomOperator *custom = custom_find(name);
    if (custom != NULL) {
        return &custom->by_name;
    }
    const SingleType *const *found = (const SingleType *const *)bsearch(
        name, (const void *)single_types, single_type_count, sizeof *single_types, compare);
    return found != NULL ? *found : NULL;
}
