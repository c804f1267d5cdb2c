#include "exec/atb/objects.h"

#include "base/alloc.h"

/* A client keeps an operation for each shape that it has met. */
enum { CHAINS = 1021 };

static AtbObject *chains[CHAINS]; /* under handles_lock */

/* The link that holds the object, or else the null at the end of its chain. */
static AtbObject **link_to(const void *address) {
    AtbObject **link = &chains[(uintptr_t)address % CHAINS];
    while (*link != NULL && *link != address) {
        link = &(*link)->next;
    }
    return link;
}

void *atb_create(const AtbClass *class) {
    AtbObject *object = alloc_zeroed(1, class->size);
    if (object != NULL) {
        object->methods = class->methods;
        object_init(&object->counted, class->destroy);
        handles_lock();
        *link_to(object) = object;
        handles_unlock();
    }
    return object;
}

static Status take(const void *address, const AtbClass *class, const char *argument,
                   bool withdraws) {
    if (address == NULL) {
        return FAIL(ACLNN_ERR_PARAM_NULLPTR, "%s is null; pass an %s", argument, class->name);
    }
    handles_lock();
    AtbObject **link = link_to(address), *object = *link;
    bool is_live = object != NULL && object->methods == class->methods;
    if (is_live && withdraws) {
        *link = object->next;
    } else if (is_live) {
        object_retain(&object->counted);
    }
    handles_unlock();
    return is_live ? ACL_SUCCESS
                   : INVALID("%s is %p, which is not a live %s; pass one that was created and not "
                             "destroyed",
                             argument, address, class->name);
}

Status atb_acquire(const void *address, const AtbClass *class, const char *argument) {
    return take(address, class, argument, false);
}

Status atb_destroy(void *address, const AtbClass *class, const char *argument) {
    if (address != NULL) {
        TRY(take(address, class, argument, true));
        atb_release(address);
    }
    return ACL_SUCCESS;
}

Status atb_unknown_method(void) {
    set_current_call("atb");
    return FAIL(ACL_ERROR_API_NOT_SUPPORT, "this virtual function is not implemented; only "
                                           "SetExecuteStream, GetName, Setup and Execute are");
}
