#include "base/status.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static _Thread_local const char *call_name = "pyacl";
static _Thread_local const char *message = "";
static _Thread_local Cause message_cause;
static _Thread_local uint16_t text_start;
static _Thread_local bool is_unread;

/* The library's thread-local data must stay small: with dlopen it comes from a reserve of about
 * 1,600 bytes, which OpenMP and others also need. So a thread takes its buffer at its first
 * failure. The first are static, because that failure may be a lack of memory. */
enum { STATIC_BUFFERS = 256 };

static char buffers[STATIC_BUFFERS][MESSAGE_CAPACITY];
static atomic_bool is_taken[STATIC_BUFFERS];
static _Thread_local char *own_buffer;
static pthread_key_t at_thread_end;
static bool has_key;

static void give_back(void *buffer) {
    own_buffer = NULL;
    message = "";
    text_start = 0;
    is_unread = false;
    size_t index = ((uintptr_t)buffer - (uintptr_t)buffers) / MESSAGE_CAPACITY;
    if (index < STATIC_BUFFERS) {
        is_taken[index] = false;
    } else {
        free(buffer);
    }
}

__attribute__((constructor)) static void create_key(void) {
    has_key = pthread_key_create(&at_thread_end, give_back) == 0;
}

static char *take_buffer(void) {
    int index = 0;
    while (index < STATIC_BUFFERS && atomic_exchange(&is_taken[index], true)) {
        index++;
    }
    char *buffer = index < STATIC_BUFFERS ? buffers[index] : malloc(MESSAGE_CAPACITY);
    if (has_key) {
        pthread_setspecific(at_thread_end, buffer);
    }
    return buffer;
}

static void keep_message(const char *text, int start, Cause cause) {
    is_unread = true;
    message_cause = cause;
    text_start = 0;
    if (own_buffer == NULL && (own_buffer = take_buffer()) == NULL) {
        message = "pyacl: no host memory is left for this failure's message";
        return;
    }
    message = memcpy(own_buffer, text, strlen(text) + 1);
    text_start = (uint16_t)start;
}

__attribute__((format(printf, 3, 0))) static void compose(Status status, Cause cause,
                                                          const char *format, va_list arguments) {
    /* Clients look for this code in the message of a refused operator. */
    const char *code = status == ACLNN_ERR_PARAM_INVALID ? "EZ1001: " : "";
    char text[MESSAGE_CAPACITY];
    int start = snprintf(text, sizeof text, "%s%.200s: ", code, call_name), length = start;
    if (cause.argument != NULL) {
        length += snprintf(text + start, sizeof text - (size_t)start, "%.400s ", cause.argument);
    }
    vsnprintf(text + length, sizeof text - (size_t)length, format, arguments);
    keep_message(text, start, cause);
}

void set_message(Status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    compose(status, (Cause){0}, format, arguments);
    va_end(arguments);
}

void set_refusal(Status status, Cause cause, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    compose(status, cause, format, arguments);
    va_end(arguments);
}

const char *recent_text(void) {
    return message + text_start;
}

Cause recent_cause(void) {
    return message_cause;
}

void set_cause(Cause cause) {
    message_cause = cause;
}

const char *recent_message(void) {
    return message;
}

const char *take_message(void) {
    const char *taken = is_unread ? message : NULL;
    is_unread = false;
    return taken;
}

void set_current_call(const char *name) {
    call_name = name;
}

const char *current_call(void) {
    return call_name;
}

void fault_capture(Fault *fault, Status status) {
    fault->status = status;
    memcpy(fault->message, message, strlen(message) + 1);
}

Status fault_raise(const Fault *fault) {
    keep_message(fault->message, 0, (Cause){0});
    return fault->status;
}
