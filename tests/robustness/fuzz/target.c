#include "target.h"

#include "acl/acl.h"

#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

uint64_t api_calls;

__attribute__((destructor)) static void print_count(void) {
    printf("calls %" PRIu64 "\n", api_calls);
}

void finding(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("FINDING: ", stderr);
    vfprintf(stderr, format, arguments);
    fputs("\n", stderr);
    va_end(arguments);
    abort();
}

void require_success(int status, const char *call) {
    if (status != ACL_SUCCESS) {
        finding("%s gave %d: %s", call, status, aclGetRecentErrMsg());
    }
}

static atomic_int seconds_left;

static void tick(int signal_number) {
    static const char text[] = "FINDING: this takes too long\n";
    (void)signal_number;
    if (--seconds_left < 0 && write(STDERR_FILENO, text, sizeof text - 1) != 0) {
        abort();
    }
}

void allow_seconds(int seconds) {
    static bool is_ticking;
    seconds_left = seconds;
    if (!is_ticking) {
        is_ticking = true;
        sigaction(SIGPROF, &(struct sigaction){.sa_handler = tick, .sa_flags = SA_RESTART}, NULL);
        setitimer(ITIMER_PROF, &(struct itimerval){{1, 0}, {1, 0}}, NULL);
    }
}
