#include "base/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local const char *call_name = "pyacl";
static _Thread_local char message[MESSAGE_CAPACITY];

void set_message(Status status, const char *format, ...) {
    /* Clients look for this code in the message of a refused operator. */
    const char *code = status == ACLNN_ERR_PARAM_INVALID ? "EZ1001: " : "";
    char text[MESSAGE_CAPACITY];
    int length = snprintf(text, sizeof text, "%s%.200s: ", code, call_name);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + length, sizeof text - (size_t)length, format, arguments);
    va_end(arguments);
    memcpy(message, text, strlen(text) + 1);
}

const char *recent_message(void) {
    return message;
}

void set_current_call(const char *name) {
    call_name = name;
}

const char *current_call(void) {
    return call_name;
}

void fault_capture(Fault *fault, Status status) {
    fault->status = status;
    memcpy(fault->message, message, sizeof message);
}

Status fault_raise(const Fault *fault) {
    memcpy(message, fault->message, sizeof message);
    return fault->status;
}
