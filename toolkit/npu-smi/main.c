/* npu-smi's command line. It only reads. */
#include "base/alloc.h"
#include "reports.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: npu-smi info [-i DEVICE]                  the devices, their use and their processes\n"
    "       npu-smi info -l                           the list of devices\n"
    "       npu-smi info -m                           each device's chip\n"
    "       npu-smi info -t TYPE [-i DEVICE] [-c 0]   board, health, memory, usages, common or\n"
    "                                                 proc-mem\n"
    "       npu-smi -v                                the version\n"
    "\n"
    "This is pyacl's npu-smi. Its devices are simulated on this host's CPU, and the options of\n"
    "`pyacl run` choose them: --devices, --device-memory and --soc.\n";

#define REFUSE(...) FAIL(ACL_ERROR_INVALID_PARAM, __VA_ARGS__)

typedef struct Query {
    void (*listing)(void); /* for -l or -m */
    const Topic *topic;
    int first, end; /* the devices */
} Query;

static bool is(const char *word, const char *other) {
    return strcmp(word, other) == 0;
}

static Status read_topic(const char *word, Query *query) {
    for (const Topic *topic = topics; topic->name != NULL; topic++) {
        if (is(word, topic->name)) {
            query->topic = topic;
            return ACL_SUCCESS;
        }
    }
    return REFUSE("-t is \"%s\", which pyacl does not answer: its devices have no sensors, bus, "
                  "links or CPUs of their own; `npu-smi -h` lists the types",
                  word);
}

static Status read_device(const char *word, Query *query) {
    char *end = NULL;
    long device = strtol(word, &end, 10);
    if (!isdigit((unsigned char)*word) || *end != '\0' || device >= settings()->device_count) {
        return REFUSE("-i is \"%s\", but the devices are 0 to %d; make more with pyacl run "
                      "--devices N, or PYACL_DEVICE_COUNT",
                      word, settings()->device_count - 1);
    }
    query->first = (int)device;
    query->end = query->first + 1;
    return ACL_SUCCESS;
}

static Status read_option(const char *option, const char *value, Query *query) {
    if (!is(option, "-t") && !is(option, "-i") && !is(option, "-c")) {
        return REFUSE("pyacl does not answer `info` with \"%s\" there; see `npu-smi -h`", option);
    }
    if (value == NULL) {
        return REFUSE("%s needs a value; see `npu-smi -h`", option);
    }
    if (is(option, "-c")) {
        return is(value, "0") ? ACL_SUCCESS
                              : REFUSE("-c is \"%s\", but each device has one chip; pass 0", value);
    }
    return is(option, "-t") ? read_topic(value, query) : read_device(value, query);
}

/* `words` follow "info", and end with a null. */
static Status read_query(char **words, int count, Query *query) {
    *query = (Query){.end = settings()->device_count};
    if (count == 1 && (is(words[0], "-l") || is(words[0], "-m"))) {
        query->listing = is(words[0], "-l") ? report_list : report_mapping;
        return ACL_SUCCESS;
    }
    for (int i = 0; i < count; i += 2) {
        TRY(read_option(words[i], words[i + 1], query));
    }
    return ACL_SUCCESS;
}

static Status answer(const Query *query, Survey *survey) {
    if (query->listing != NULL) {
        query->listing();
    } else if (query->topic == NULL) {
        TRY(survey_take(survey));
        report_table(survey, query->first, query->end);
    } else {
        TRY(query->topic->needs_survey ? survey_take(survey) : ACL_SUCCESS);
        for (int device = query->first; device < query->end; device++) {
            fputs(device > query->first ? "\n" : "", stdout);
            report_topic(query->topic, survey, device);
        }
    }
    return ACL_SUCCESS;
}

static Status run(char **words, int count) {
    if (count == 0 || is(words[count - 1], "-h") || is(words[count - 1], "--help")) {
        fputs(usage, stdout);
        return ACL_SUCCESS;
    }
    if (count == 1 && (is(words[0], "-v") || is(words[0], "--version"))) {
        report_version();
        return ACL_SUCCESS;
    }
    if (!is(words[0], "info")) {
        return REFUSE("\"%s\" is refused: pyacl answers only `info`, and changes nothing; choose "
                      "the devices with the options of `pyacl run`",
                      words[0]);
    }
    unsetenv("ASCEND_RT_VISIBLE_DEVICES"); /* callers apply it to the answer themselves */
    TRY(settings_load());
    Query query;
    TRY(read_query(words + 1, count - 1, &query));
    Survey survey = {0};
    Status status = answer(&query, &survey);
    alloc_free(survey.holders);
    return status;
}

int main(int count, char **words) {
    set_current_call("npu-smi (pyacl)");
    Status status = run(words + 1, count > 0 ? count - 1 : 0);
    if (status == ACL_SUCCESS && (fflush(stdout) != 0 || ferror(stdout))) {
        status = FAIL(ACL_ERROR_FAILURE, "cannot write the answer");
    }
    if (status != ACL_SUCCESS) {
        fprintf(stderr, "%s\n", recent_message());
    }
    return status != ACL_SUCCESS;
}
