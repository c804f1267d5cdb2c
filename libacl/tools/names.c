#include "tools/names.h"

#include "base/util.h"

#include <ctype.h>
#include <string.h>

static int64_t edit_distance(const char *known, const char *typed) {
    int64_t row[NAME_CAPACITY], length = (int64_t)strlen(typed);
    for (int64_t i = 0; i < NAME_CAPACITY; i++) {
        row[i] = i;
    }
    for (; *known != '\0'; known++) {
        int64_t diagonal = row[0]++;
        for (int64_t i = 1; i <= length; i++) {
            int differs = tolower((unsigned char)*known) != tolower((unsigned char)typed[i - 1]);
            int64_t best = min_i64(diagonal + differs, min_i64(row[i], row[i - 1]) + 1);
            diagonal = row[i];
            row[i] = best;
        }
    }
    return row[length];
}

const Name *name_nearest(const Name *table, const char *text) {
    /* Two functions differ only in case. */
    for (const Name *name = table; name->text != NULL; name++) {
        if (strcmp(name->text, text) == 0) {
            return name;
        }
    }
    const Name *nearest = table;
    int64_t fewest = INT64_MAX;
    for (const Name *name = table; name->text != NULL; name++) {
        int64_t edits = edit_distance(name->text, text);
        if (edits < fewest) {
            nearest = name;
            fewest = edits;
        }
    }
    return nearest;
}
