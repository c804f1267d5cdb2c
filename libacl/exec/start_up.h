/* All that aclInit does, and doing it early. */
#pragma once

#include "base/status.h"

Status start_up(const char *config_path);

/* torch_npu sets a device or reserves addresses before aclInit, as a chip allows. After this call,
 * which only its adapter makes, those start the runtime, and aclInit then only reads its file. */
__attribute__((visibility("default"))) void pyacl_private_allow_early_calls(void);
void start_up_allow_early(void);

/* As enter_runtime_call, for the calls that may be early. */
Status enter_early_call(const char *name);
