#include "base/status.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static _Thread_local const char *call_name = "pyacl";
static _Thread_local const char *message = "";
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

static void keep_message(const char *text) {
    is_unread = true;
    if (own_buffer == NULL && (own_buffer = take_buffer()) == NULL) {
        message = "pyacl: no host memory is left for this failure's message";
        return;
    }
    message = memcpy(own_buffer, text, strlen(text) + 1);
}

void set_message(Status status, const char *format, ...) {
    /* Clients look for this code in the message of a refused operator. */
    const char *code = status == ACLNN_ERR_PARAM_INVALID ? "EZ1001: " : "";
    char text[MESSAGE_CAPACITY];
    int length = snprintf(text, sizeof text, "%s%.200s: ", code, call_name);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + length, sizeof text - (size_t)length, format, arguments);
    va_end(arguments);
    keep_message(text);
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
    keep_message(fault->message);
    return fault->status;
}
