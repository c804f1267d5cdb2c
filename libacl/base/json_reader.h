/* Reading a JSON object of settings. */
#pragma once

/* Gets each string, number and word, with the keys that lead to it, as in "dump.dump_path". Lists
 * add nothing to the path. Long texts are cut, and an escape other than of ASCII gives '?'. */
typedef void JsonVisitor(void *context, const char *path, const char *value);

typedef struct JsonProblem {
    int error;            /* of a read that failed, or 0 */
    const char *expected; /* what the text lacks, or null */
    int line;
} JsonProblem;

/* Reads to the end of the open file, allocating nothing. A byte-order mark is skipped, and a blank
 * file has no settings. */
JsonProblem json_read_object(int file, JsonVisitor *visit, void *context);
