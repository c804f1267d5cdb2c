#include "exec/atb/context.h"

#include "base/alloc.h"

struct AtbContext {
    AtbObject object;
    _Atomic(aclrtStream) stream;
};

static _Thread_local struct {
    const AtbContext *context;
    aclrtStream stream;
} last_set;

static Status set_execute_stream(AtbContext *context, aclrtStream stream) {
    set_current_call("atb::Context::SetExecuteStream");
    TRY(atb_acquire(context, &atb_context_class, "context"));
    context->stream = stream;
    last_set.context = context;
    last_set.stream = stream;
    atb_release(context);
    return ACL_SUCCESS;
}

static void destroy_context(Object *object) {
    AtbContext *context = ATB_OBJECT(object);
    if (last_set.context == context) {
        last_set.context = NULL;
    }
    alloc_free(context);
}

static const Method methods[] = {(Method)atb_unknown_method, (Method)atb_unknown_method,
                                 (Method)set_execute_stream};

const AtbClass atb_context_class = {"atb::Context", methods, sizeof(AtbContext), destroy_context};

Status atb_context_stream(AtbContext *context, aclrtStream *stream) {
    TRY(atb_acquire(context, &atb_context_class, "context"));
    *stream = last_set.context == context ? last_set.stream : context->stream;
    atb_release(context);
    return ACL_SUCCESS;
}
