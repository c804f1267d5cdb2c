#include "settings/soc.h"

#include <string.h>

static const char *without(const char *key, const char *prefix) {
    return strncmp(key, prefix, strlen(prefix)) == 0 ? key + strlen(prefix) : key;
}

const Soc *soc_find(const char *text, size_t length) {
    char letters[64] = "";
    size_t count = 0;
    for (size_t i = 0; i < length; i++) {
        if (strchr(" _-", text[i]) != NULL) {
            continue;
        }
        if (count == sizeof letters - 1) {
            return NULL;
        }
        /* Not tolower, which depends on the locale. */
        letters[count++] = (char)(text[i] >= 'A' && text[i] <= 'Z' ? text[i] - 'A' + 'a' : text[i]);
    }
    const char *key = without(without(without(letters, "huawei"), "ascend"), "atlas");
    const SocSpelling *spelling = soc_spellings;
    while (spelling->key != NULL && strcmp(spelling->key, key) != 0) {
        spelling++;
    }
    return spelling->soc;
}
