#include "check/mismatch.h"

#include "check/findings.h"
#include "check/state.h"

#include <string.h>

_Static_assert((int)PARTY_RANKS == VOICE_RANKS, "a voice points at a party's bits");

typedef struct Words {
    char call[32], request[sizeof((Party){0}).request];
} Words;

static Voice voice_of(const Party *party, Words *words) {
    snprintf(words->request, sizeof words->request, "%.*s", (int)sizeof party->request - 1,
             party->request);
    snprintf(words->call, sizeof words->call, "%.*s", (int)strcspn(words->request, " ,"),
             words->request);
    return (Voice){party->ranks, {words->call, site_unpack(&party->site)}, words->request};
}

void check_mismatch(const Mistake *mistake, const char *text) {
    Voice voices[MAX_PARTIES];
    Words words[MAX_PARTIES];
    Finding finding = {COLLECTIVE_MISMATCH, .voices = voices, .identity = mistake->identity,
                       .fix = "make the same calls on every rank, in the same order"};
    for (uint32_t i = 0; i < mistake->party_count && i < MAX_PARTIES; i++) {
        voices[finding.voice_count++] = voice_of(&mistake->parties[i], &words[i]);
    }
    size_t length = strlen(text);
    const char *last = strrchr(text, ';');
    if (last != NULL && last[1] == ' ' && text[length - 1] != '.') { /* or else it was cut off */
        finding.fix = last + 2;
        length = (size_t)(last - text);
    }
    LOCK_CHECKER();
    finding_report(&finding, "%.*s", (int)length, text);
}
