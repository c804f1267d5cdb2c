#include "acl/acl_hints.h"
#include "acl/acl_super_kernel.h"
#include "runtime/context.h"
#include "runtime/entry.h"
#include "runtime/graph.h"
#include "runtime/state.h"
#include "settings/consistency.h"
#include "settings/settings.h"

#include <stdatomic.h>
#include <string.h>

enum { OPTION_COUNT = 64, OPTION_CAPACITY = 4096 };

/* Guarded by the runtime's lock. */
static char compile_options[OPTION_COUNT][OPTION_CAPACITY];

/* PyTorch reads one before each launch. */
static _Atomic int64_t system_parameters[OPTION_COUNT];

static Status enter_with_option(const char *call, int opt) {
    TRY(enter_call(call));
    if (opt < 0 || opt >= OPTION_COUNT) {
        return FAIL(ACL_ERROR_INVALID_PARAM, "opt is %d; pass 0 to %d", opt, OPTION_COUNT - 1);
    }
    return ACL_SUCCESS;
}

static const char *compile_option(aclCompileOpt opt) {
    const char *value = compile_options[opt];
    return opt == ACL_OP_JIT_COMPILE && value[0] == '\0' ? "disable" : value;
}

aclError aclSetCompileopt(aclCompileOpt opt, const char *value) {
    TRY(enter_with_option(__func__, (int)opt));
    REQUIRE(value);
    size_t length = strlen(value);
    if (length >= OPTION_CAPACITY) {
        return FAIL(ACL_ERROR_INVALID_PARAM, "value has %zu bytes; pass at most %d", length,
                    OPTION_CAPACITY - 1);
    }
    LOCK_RUNTIME();
    memcpy(compile_options[opt], value, length + 1);
    return ACL_SUCCESS;
}

size_t aclGetCompileoptSize(aclCompileOpt opt) {
    if (enter_with_option(__func__, (int)opt) != ACL_SUCCESS) {
        return 0;
    }
    LOCK_RUNTIME();
    return strlen(compile_option(opt)) + 1;
}

aclError aclGetCompileopt(aclCompileOpt opt, char *value, size_t length) {
    TRY(enter_with_option(__func__, (int)opt));
    REQUIRE(value);
    LOCK_RUNTIME();
    size_t size = strlen(compile_option(opt)) + 1;
    if (length < size) {
        return FAIL(ACL_ERROR_INVALID_PARAM, "length is %zu; pass room for %zu bytes", length,
                    size);
    }
    memcpy(value, compile_option(opt), size);
    return ACL_SUCCESS;
}

static void set_system_parameter(aclSysParamOpt opt, int64_t value) {
    system_parameters[opt] = value;
    if (opt == ACL_OPT_STRONG_CONSISTENCY) {
        strong_consistency = value != 0;
    }
}

aclError aclrtSetSysParamOpt(aclSysParamOpt opt, int64_t value) {
    TRY(enter_with_option(__func__, (int)opt));
    set_system_parameter(opt, value);
    return ACL_SUCCESS;
}

aclError aclrtGetSysParamOpt(aclSysParamOpt opt, int64_t *value) {
    TRY(enter_with_option(__func__, (int)opt));
    REQUIRE(value);
    *value = system_parameters[opt];
    return ACL_SUCCESS;
}

aclError aclrtCtxSetSysParamOpt(aclSysParamOpt opt, int64_t value) {
    TRY(enter_with_option(__func__, (int)opt));
    if (opt == ACL_OPT_STRONG_CONSISTENCY) {
        set_system_parameter(opt, value);
    }
    return ACL_SUCCESS;
}

aclError aclrtSetDeviceSatMode(aclrtFloatOverflowMode mode) {
    ENTER();
    if (mode != ACL_RT_OVERFLOW_MODE_INFNAN) {
        return FAIL(ACL_ERROR_API_NOT_SUPPORT,
                    "mode is %d, but overflow always gives infinity; pass "
                    "ACL_RT_OVERFLOW_MODE_INFNAN",
                    (int)mode);
    }
    return ACL_SUCCESS;
}

aclError aclrtSetOpExecuteTimeOut(uint32_t timeout) {
    (void)timeout;
    return enter_call(__func__);
}

aclError aclrtSetOpExecuteTimeOutV2(uint64_t timeout, uint64_t *actualTimeout) {
    ENTER();
    REQUIRE(actualTimeout);
    *actualTimeout = timeout;
    return ACL_SUCCESS;
}

aclError aclrtSetOpWaitTimeout(uint32_t timeout) {
    (void)timeout;
    return enter_call(__func__);
}

aclError aclrtSetStreamOverflowSwitch(aclrtStream stream, uint32_t flag) {
    ENTER_RUNTIME();
    if (flag != settings()->soc->has_overflow_flag) {
        return FAIL(ACL_ERROR_API_NOT_SUPPORT,
                    "flag is %u, but the overflow flag of an %s is %s kept; pass %d", flag,
                    settings()->soc->name, settings()->soc->has_overflow_flag ? "always" : "never",
                    settings()->soc->has_overflow_flag);
    }
    LOCK_RUNTIME();
    Stream *found = NULL;
    return stream_find(stream, &found);
}

aclError aclrtSetStreamAttribute(aclrtStream stream, aclrtStreamAttr stmAttrType,
                                 aclrtStreamAttrValue *value) {
    ENTER_RUNTIME();
    if (stmAttrType != ACL_STREAM_ATTR_CACHE_OP_INFO) {
        return FAIL(ACL_ERROR_RT_PARAM_INVALID,
                    "stmAttrType is %d; pass ACL_STREAM_ATTR_CACHE_OP_INFO", (int)stmAttrType);
    }
    REQUIRE(value);
    LOCK_RUNTIME();
    Stream *found = NULL;
    return stream_find(stream, &found);
}

static Status check_scope(const char *call, aclrtStream stream) {
    TRY(enter_runtime_call(call));
    LOCK_RUNTIME();
    Stream *found = NULL;
    return stream_find(stream, &found);
}

aclError aclskScopeBegin(const char *scopeName, aclrtStream stream) {
    (void)scopeName;
    return check_scope(__func__, stream);
}

aclError aclskScopeEnd(const char *scopeName, aclrtStream stream) {
    (void)scopeName;
    return check_scope(__func__, stream);
}

aclError aclskOptimize(aclmdlRI modelRI, const void *options) {
    ENTER_RUNTIME();
    (void)options;
    LOCK_RUNTIME();
    Graph *graph = NULL;
    return graph_find_complete(modelRI, &graph);
}
