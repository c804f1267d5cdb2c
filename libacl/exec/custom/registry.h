/* The operators that users have registered, and loading their libraries. */
#pragma once

#include "exec/custom/custom.h"
#include "runtime/state.h"

/* As pyaclRegisterOperator. A failure inside custom_load_library fails that too. */
Status custom_register(const char *name, const char *signature, pyaclOperatorFunction check,
                       pyaclOperatorFunction kernel, void *user_data, uint64_t flags,
                       pyaclOperator **op);

/* Waits for its checks and kernels that are running. */
Status custom_unregister(CustomOperator *custom, Deadline deadline);

/* The latest operator of this type that is still registered, or null. */
const CustomOperator *custom_find(const char *type);

/* `source` is where the path came from, for messages. */
Status custom_load_library(const char *path, const char *source);

/* Loads those that PYACL_OPERATOR_LIBRARIES names. */
Status custom_load_listed_libraries(void);
