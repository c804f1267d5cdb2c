/* The log that clients write to. pyacl itself reports through statuses and messages. */
#include "acl/acl_base.h"
#include "base/output.h"

#include <stdarg.h>
#include <stdlib.h>

static bool is_wanted(aclLogLevel level) {
    const char *setting = getenv("ASCEND_GLOBAL_LOG_LEVEL");
    if (setting == NULL) {
        return false;
    }
    char *end = NULL;
    long lowest = strtol(setting, &end, 10);
    return end != setting && (long)level >= lowest;
}

void aclAppLog(aclLogLevel logLevel, const char *func, const char *file, uint32_t line,
               const char *fmt, ...) {
    static const char *const NAMES[] = {"DEBUG", "INFO", "WARNING", "ERROR"};
    if ((unsigned)logLevel > ACL_ERROR || fmt == NULL || !is_wanted(logLevel)) {
        return;
    }
    SHIELD_HOST();
    va_list arguments;
    va_start(arguments, fmt);
    flockfile(stderr);
    fprintf(stderr, "[%s] %s %s:%u: ", NAMES[logLevel], func != NULL ? func : "",
            file != NULL ? file : "", line);
    vfprintf(stderr, fmt, arguments);
    fputc('\n', stderr);
    funlockfile(stderr);
    va_end(arguments);
}
