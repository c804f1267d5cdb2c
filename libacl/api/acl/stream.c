/* Streams and their host callbacks. */
#include "runtime/stream.h"
#include "acl/acl_rt.h"
#include "exec/guards.h"
#include "runtime/callback.h"
#include "runtime/context.h"
#include "runtime/entry.h"
#include "runtime/submit.h"
#include "runtime/subscription.h"
#include "runtime/synchronize.h"
#include "runtime/teardown.h"

aclError aclrtCreateStream(aclrtStream *stream) {
    ENTER_RUNTIME();
    REQUIRE(stream);
    return stream_create(stream);
}

aclError aclrtCreateStreamWithConfig(aclrtStream *stream, uint32_t priority, uint32_t flag) {
    (void)priority;
    (void)flag;
    ENTER_RUNTIME();
    REQUIRE(stream);
    return stream_create(stream);
}

aclError aclrtCtxGetCurrentDefaultStream(aclrtStream *stream) {
    ENTER_RUNTIME();
    REQUIRE(stream);
    LOCK_RUNTIME();
    Stream *found = NULL;
    TRY(stream_find(NULL, &found));
    *stream = found->handle;
    return ACL_SUCCESS;
}

aclError aclrtDestroyStream(aclrtStream stream) {
    ENTER_RUNTIME();
    REQUIRE(stream);
    return stream_destroy(stream, false);
}

aclError aclrtDestroyStreamForce(aclrtStream stream) {
    ENTER_RUNTIME();
    REQUIRE(stream);
    return stream_destroy(stream, true);
}

aclError aclrtSynchronizeStream(aclrtStream stream) {
    ENTER_RUNTIME();
    TRY(guards_require_launching());
    return stream_synchronize(stream, NEVER);
}

aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t timeout) {
    ENTER_RUNTIME();
    Deadline deadline = NEVER;
    TRY(deadline_after(timeout, &deadline));
    TRY(guards_require_launching());
    return stream_synchronize(stream, deadline);
}

aclError aclrtStreamQuery(aclrtStream stream, aclrtStreamStatus *status) {
    ENTER_RUNTIME();
    TRY(guards_require_launching());
    REQUIRE(status);
    return stream_query_status(stream, true, status);
}

aclError aclrtSetStreamFailureMode(aclrtStream stream, uint64_t mode) {
    ENTER_RUNTIME();
    if (mode != ACL_CONTINUE_ON_FAILURE && mode != ACL_STOP_ON_FAILURE) {
        return FAIL(ACL_ERROR_RT_PARAM_INVALID,
                    "mode is %llu; pass ACL_CONTINUE_ON_FAILURE or ACL_STOP_ON_FAILURE",
                    (unsigned long long)mode);
    }
    LOCK_RUNTIME();
    Stream *found = NULL;
    return stream_find(stream, &found);
}

aclError aclrtStreamGetId(aclrtStream stream, int32_t *streamId) {
    ENTER_RUNTIME();
    REQUIRE(streamId);
    LOCK_RUNTIME();
    Stream *found = NULL;
    TRY(stream_find(stream, &found));
    *streamId = found->id;
    return ACL_SUCCESS;
}

aclError aclrtSubscribeReport(uint64_t threadId, aclrtStream stream) {
    ENTER_RUNTIME();
    return subscription_begin(threadId, stream);
}

aclError aclrtUnSubscribeReport(uint64_t threadId, aclrtStream stream) {
    ENTER_RUNTIME();
    return subscription_end(threadId, stream);
}

aclError aclrtLaunchCallback(aclrtCallback fn, void *userData, aclrtCallbackBlockType blockType,
                             aclrtStream stream) {
    ENTER_RUNTIME();
    REQUIRE(fn);
    if (blockType != ACL_CALLBACK_BLOCK && blockType != ACL_CALLBACK_NO_BLOCK) {
        return FAIL(ACL_ERROR_RT_PARAM_INVALID,
                    "blockType is %d; pass ACL_CALLBACK_NO_BLOCK or ACL_CALLBACK_BLOCK",
                    (int)blockType);
    }
    return stream_submit_callback(stream, (CallbackCall){.function = fn,
                                                         .data = userData,
                                                         .blocks = blockType == ACL_CALLBACK_BLOCK,
                                                         .needs_thread = true});
}

aclError aclrtLaunchHostFunc(aclrtStream stream, aclrtCallback fn, void *userData) {
    ENTER_RUNTIME();
    REQUIRE(fn);
    return stream_submit_callback(stream,
                                  (CallbackCall){.function = fn, .data = userData, .blocks = true});
}

aclError aclrtProcessReport(int32_t timeout) {
    ENTER_RUNTIME();
    Deadline deadline = NEVER;
    TRY(deadline_after(timeout, &deadline));
    return callback_process(deadline);
}
