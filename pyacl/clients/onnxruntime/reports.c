#include "reports.h"

#include <stdarg.h>
#include <stdio.h>

enum { LINE_CAPACITY = 1200 };

__attribute__((weak, visibility("default"))) void
throw_runtime_error(const char *text) __asm__("_ZSt21__throw_runtime_errorPKc");

#define COMPOSE(line, format)                                              \
    char line[LINE_CAPACITY] = "pyacl: ";                                  \
    const size_t start = sizeof "pyacl: " - 1;                             \
    va_list arguments;                                                     \
    va_start(arguments, format);                                           \
    vsnprintf((line) + start, LINE_CAPACITY - start, (format), arguments); \
    va_end(arguments)

void report(const char *format, ...) {
    COMPOSE(line, format);
    fprintf(stderr, "%s\n", line);
}

void report_by_throwing(const char *format, ...) {
    COMPOSE(line, format);
    if (throw_runtime_error != NULL) {
        throw_runtime_error(line);
    }
    fprintf(stderr, "%s\n", line);
}
