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

/* What a failure is about, for code that must tell failures apart. Zeroed, it is not known. */
typedef struct Cause {
    const char *argument; /* the name of the one that is refused */
    bool is_dtype;        /* for its element type */
} Cause;

/* These keep the cause too, and the text is "<name> <the rest>". A single operator's status says
 * whether an input, an output, an attribute or a type was refused, so its plan must use them. */
#define FAIL_ARGUMENT(status, name, ...) \
    (set_refusal((status), (Cause){(name), false}, __VA_ARGS__), (status))
#define INVALID_ARGUMENT(name, ...) FAIL_ARGUMENT(ACLNN_ERR_PARAM_INVALID, name, __VA_ARGS__)
#define INVALID_DTYPE(name, ...)                                               \
    (set_refusal(ACLNN_ERR_PARAM_INVALID, (Cause){(name), true}, __VA_ARGS__), \
     ACLNN_ERR_PARAM_INVALID)

#define OUT_OF_HOST_MEMORY() FAIL(ACL_ERROR_BAD_ALLOC, "out of host memory")

/* The format's arguments may point into the current message. */
void set_message(Status status, const char *format, ...) PRINTF_LIKE(2) __attribute__((cold));
void set_refusal(Status status, Cause cause, const char *format, ...) PRINTF_LIKE(3)
    __attribute__((cold));
const char *recent_message(void);

/* That message without the name of this thread's call. */
const char *recent_text(void);

/* Each message replaces it. */
Cause recent_cause(void);
void set_cause(Cause cause);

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
