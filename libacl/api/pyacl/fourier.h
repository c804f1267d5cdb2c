/* For libasdsip.so. */
#pragma once

#include "base/status.h"

#include <aclnn/acl_meta.h>

/* Queues the operation of ops/sip/sip.toml. A refusal is printed too. */
__attribute__((visibility("default"))) Status pyacl_private_fft(const aclTensor *in,
                                                                const aclTensor *out,
                                                                bool is_inverse,
                                                                aclrtStream stream);

/* Sets the thread's message and prints it. Gives `status`. */
__attribute__((visibility("default"))) Status pyacl_private_fft_refuse(Status status,
                                                                       const char *function,
                                                                       const char *reason);
