/* Statuses and the calling thread's error message. */
#pragma once

#include "aclnn/acl_meta.h"

typedef aclError Status;

enum { MESSAGE_CAPACITY = 1024 };

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* Returns from the enclosing function if `expression` is a failure. */
#define TRY(expression)               \
    do {                              \
        Status tried_ = (expression); \
        if (tried_ != ACL_SUCCESS) {  \
            return tried_;            \
        }                             \
    } while (0)

/* Sets this thread's message to "<call>: <text>" and evaluates to `status`. The text names the
 * argument, its value and the fix. A macro, so that the compiler sees which status results. */
#define FAIL(status, ...) (set_message((status), __VA_ARGS__), (status))

/* The failure for a bad dtype, shape or value given to an operator. */
#define INVALID(...) FAIL(ACLNN_ERR_PARAM_INVALID, __VA_ARGS__)

#define OUT_OF_HOST_MEMORY() FAIL(ACL_ERROR_BAD_ALLOC, "out of host memory")

/* The format's arguments may point into the current message. */
void set_message(Status status, const char *format, ...) PRINTF_LIKE(2) __attribute__((cold));
const char *recent_message(void);

/* The program's view of that message: null if it has been taken before. */
const char *take_message(void);

/* Names the public call that this thread is in. `name` must outlive the call. */
void set_current_call(const char *name);
const char *current_call(void);

/* A failure carried from the thread that met it to the call that reports it. */
typedef struct Fault {
    Status status;
    char message[MESSAGE_CAPACITY];
} Fault;

/* Keeps this thread's message with `status`. */
void fault_capture(Fault *fault, Status status);

/* Makes the fault's message this thread's, as it is, and gives its status. */
Status fault_raise(const Fault *fault);
