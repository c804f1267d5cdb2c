#include "exec/custom/registry.h"

#include "base/alloc.h"
#include "base/lock.h"
#include "base/thread.h"
#include "exec/custom/call.h"
#include "exec/custom/plan.h"
#include "runtime/entry.h"
#include "runtime/state.h"

#include <ctype.h>
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

static const CustomOperator *_Atomic newest;

/* Where a registration that fails inside this thread's dlopen leaves its message. */
static _Thread_local Fault *load_fault;

/* Keeps the library that holds `function` mapped whatever is given to dlclose, since launches may
 * be queued and the name stays registered. Gives null for the program itself. */
static Status pin_library(pyaclOperatorFunction function, const void **library) {
    Dl_info info;
    struct link_map *module = NULL;
    *library = NULL;
    if (function == NULL ||
        dladdr1((const void *)function, &info, (void **)&module, RTLD_DL_LINKMAP) == 0 ||
        module->l_name[0] == '\0') {
        return ACL_SUCCESS;
    }
    errno = 0;
    *library = dlopen(module->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
    bool was_starved = *library == NULL && errno == ENOMEM;
    (void)dlerror();
    return was_starved ? OUT_OF_HOST_MEMORY() : ACL_SUCCESS;
}

static Status describe(CustomOperator *custom, const char *name) {
    TRY(signature_parse(custom->text, &custom->signature));
    snprintf(custom->type, sizeof custom->type, "%s", name);
    snprintf(custom->name, sizeof custom->name, "aclnn%s", name);
    snprintf(custom->planning_call, sizeof custom->planning_call, "aclnn%sGetWorkspaceSize", name);
    custom->op = (Operator){.name = custom->name,
                            .planning_call = custom->planning_call,
                            .parameters = custom->signature.parameters,
                            .parameter_count = custom->signature.count + 1,
                            .overlap = OVERLAP_COPY,
                            .plan = plan_custom};
    for (int i = 0; i < custom->signature.count; i++) {
        bool is_tensor = custom->signature.parameters[i].kind == PARAMETER_TENSOR;
        custom->origins[i].source = is_tensor ? FROM_OPERAND : FROM_ATTRIBUTE;
    }
    custom->origins[custom->signature.count].source = FROM_ALL_ATTRIBUTES;
    custom->by_name = (SingleType){.op = custom->op, .origins = custom->origins};
    custom->by_name.op.name = custom->type;
    custom->by_name.op.plan = plan_custom_by_name;
    return ACL_SUCCESS;
}

static Status register_operator(const char *name, const char *signature,
                                pyaclOperatorFunction check, pyaclOperatorFunction kernel,
                                void *user_data, uint64_t flags, pyaclOperator **op) {
    REQUIRE(name);
    REQUIRE(signature);
    REQUIRE(kernel);
    REQUIRE(op);
    if (!is_identifier(name) || strlen(name) >= CUSTOM_NAME_CAPACITY) {
        return FAIL(ACL_ERROR_INVALID_PARAM,
                    "name is \"%.200s\"; use a C identifier of under %d characters", name,
                    CUSTOM_NAME_CAPACITY);
    }
    if ((flags & ~(uint64_t)PYACL_OPERATOR_MAY_BLOCK) != 0) {
        return FAIL(ACL_ERROR_INVALID_PARAM,
                    "flags is %#" PRIx64 "; this version knows only PYACL_OPERATOR_MAY_BLOCK",
                    flags);
    }
    const void *library = NULL;
    TRY(pin_library(check, &library));
    TRY(pin_library(kernel, &library));
    size_t text_size = strlen(signature) + 1;
    CustomOperator *custom = alloc_zeroed(1, sizeof *custom + text_size);
    if (custom == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    memcpy(custom->text, signature, text_size);
    custom->check = check;
    custom->kernel = kernel;
    custom->library = library;
    custom->user_data = user_data;
    custom->may_block = flags != 0;
    Status status = describe(custom, name);
    if (status != ACL_SUCCESS) {
        alloc_free(custom);
        return FAIL(status, "%s: %s", name, recent_text());
    }
    object_init(&custom->object, object_free);
    void *handle = NULL;
    TRY(handle_publish(&custom->object, HANDLE_OPERATOR, &handle));
    const CustomOperator *older = newest;
    do {
        custom->older = older;
    } while (!atomic_compare_exchange_weak(&newest, &older, custom));
    *op = handle;
    return ACL_SUCCESS;
}

Status custom_register(const char *name, const char *signature, pyaclOperatorFunction check,
                       pyaclOperatorFunction kernel, void *user_data, uint64_t flags,
                       pyaclOperator **op) {
    Status status = register_operator(name, signature, check, kernel, user_data, flags, op);
    if (status != ACL_SUCCESS && load_fault != NULL && load_fault->status == ACL_SUCCESS) {
        fault_capture(load_fault, status);
    }
    return status;
}

const CustomOperator *custom_find(const char *type) {
    const CustomOperator *custom = newest;
    while (custom != NULL && (custom->is_unregistered || strcmp(custom->type, type) != 0)) {
        custom = custom->older;
    }
    return custom;
}

Status custom_unregister(CustomOperator *custom, Deadline deadline) {
    custom->is_unregistered = true;
    for (unsigned running; (running = custom->running) != 0;) {
        if (custom_is_running_here()) {
            return FAIL(ACL_ERROR_RT_PARAM_INVALID,
                        "a check or kernel cannot wait for %s; make this call outside it",
                        custom->type);
        }
        if (clock_ns() >= deadline) {
            return FAIL(ACL_ERROR_RT_STREAM_SYNC_TIMEOUT,
                        "%s is still running; call again, or pass a longer timeout", custom->type);
        }
        futex_wait(&custom->running, running, deadline);
    }
    return ACL_SUCCESS;
}

static bool holds_an_operator(const void *library) {
    const CustomOperator *custom = newest;
    while (custom != NULL && custom->library != library) {
        custom = custom->older;
    }
    return custom != NULL;
}

Status custom_load_library(const char *path, const char *source) {
    /* A bare name means the file here if there is one, which dlopen would not look for. */
    char resolved[PATH_MAX];
    const char *call = current_call();
    const CustomOperator *before = newest;
    Fault fault = {0}, *outer = load_fault;
    load_fault = &fault;
    void *library = dlopen(realpath(path, resolved) != NULL ? resolved : path, RTLD_NOW);
    load_fault = outer;
    set_current_call(call);
    if (library == NULL) {
        return FAIL(ACL_ERROR_INVALID_FILE,
                    "%s names \"%.300s\", which cannot be loaded (%.400s); name a library built "
                    "with -shared -fPIC -lascendcl",
                    source, path, dlerror());
    }
    if (fault.status != ACL_SUCCESS) {
        return FAIL(fault.status, "%s names \"%.300s\", in which %s", source, path, fault.message);
    }
    if (newest == before && !holds_an_operator(library)) {
        dlclose(library);
        return FAIL(ACL_ERROR_INVALID_FILE,
                    "%s names \"%.300s\", which registers no operator; use PYACL_OPERATOR in it",
                    source, path);
    }
    return ACL_SUCCESS;
}

Status custom_load_listed_libraries(void) {
    static const char variable[] = "PYACL_OPERATOR_LIBRARIES";
    for (const char *entry = getenv(variable); entry != NULL && *entry != '\0';) {
        entry += strspn(entry, ": \t\r\n");
        size_t span = strcspn(entry, ":"), length = span;
        while (length > 0 && isspace((unsigned char)entry[length - 1])) {
            length--;
        }
        if (length > 0) {
            char path[PATH_MAX];
            snprintf(path, sizeof path, "%.*s", (int)min_i64((int64_t)length, PATH_MAX), entry);
            TRY(custom_load_library(path, variable));
        }
        entry += span;
    }
    return ACL_SUCCESS;
}
