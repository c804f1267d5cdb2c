#include "tools/delay.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Long delays expose races and short ones do not, so they become rarer and not shorter: from
 * nearly every task at first, to one in RAREST. */
enum { LONGEST_NS = 8000000, HALF_AS_OFTEN_AFTER = 32, RAREST = 512 };

bool delaying_streams;

static uint64_t seed;

Status delay_start(void) {
    static const char spaces[] = " \t\r\n";
    const char *text = getenv("PYACL_DELAY_STREAMS");
    text = text != NULL ? text + strspn(text, spaces) : "";
    if (*text == '\0') {
        return ACL_SUCCESS;
    }
    char *end = NULL;
    errno = 0;
    seed = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || errno != 0 || end[strspn(end, spaces)] != '\0') {
        return FAIL(ACL_ERROR_INVALID_PARAM,
                    "PYACL_DELAY_STREAMS is \"%.80s\"; set it to a seed, which is a whole number "
                    "from 0 to 2^64 - 1, or unset it",
                    text);
    }
    delaying_streams = true;
    return ACL_SUCCESS;
}

static uint64_t mix(uint64_t bits) {
    for (int round = 0; round < 3; round++) {
        bits = (bits + 1) * UINT64_C(0x9E3779B97F4A7C15);
        bits ^= bits >> 32;
    }
    return bits;
}

void delay_work(Track *track) {
    uint64_t stream = (uint64_t)track->stream_id, work = track->work_done++;
    uint64_t draw = mix(mix(mix(seed) + stream) + work);
    /* The id counts, for programs that make a new stream for each job. */
    uint64_t odds = HALF_AS_OFTEN_AFTER + stream + work;
    uint64_t longest_odds = (uint64_t)HALF_AS_OFTEN_AFTER * RAREST;
    if (draw % (odds < longest_odds ? odds : longest_odds) < HALF_AS_OFTEN_AFTER) {
        struct timespec left = {.tv_nsec = (long)(mix(draw) % LONGEST_NS)};
        while (nanosleep(&left, &left) != 0 && errno == EINTR) {
        }
    }
}
