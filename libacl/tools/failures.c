#include "tools/failures.h"

#include "base/alloc.h"
#include "base/output.h"
#include "tools/names.h"

#include <ctype.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

typedef struct Rule {
    const char *function;
    long long nth;
    bool is_permanent; /* every later call fails too */
    Status status;
    atomic_llong calls;
} Rule;

bool injecting_failures;

static Rule *rules;
static size_t rule_count;

/* A process that only asks pyacl about itself, as `pyacl run` does, is not the one under test. */
static atomic_bool has_used_acl;

/* Reading the rules */

enum { FUNCTION, NTH, STATUS, FIELDS };

#define BAD_RULE(rule, format, ...) \
    FAIL(ACL_ERROR_INVALID_PARAM, "PYACL_FAIL has the rule \"%.200s\"" format, (rule), __VA_ARGS__)

/* False unless there are exactly FIELDS, each short enough. */
static bool split(const char *rule, char fields[FIELDS][NAME_CAPACITY]) {
    for (int i = 0; i < FIELDS; i++) {
        rule += strspn(rule, " \t\r");
        size_t span = strcspn(rule, ":"), length = span;
        while (length > 0 && isspace((unsigned char)rule[length - 1])) {
            length--;
        }
        if (length == 0 || length >= NAME_CAPACITY || (rule[span] == ':') != (i < STATUS)) {
            return false;
        }
        memcpy(fields[i], rule, length);
        fields[i][length] = '\0';
        rule += span + 1;
    }
    return true;
}

static Status read_function(const char *text, const char *field, Rule *rule) {
    const Name *name = name_nearest(function_names, field);
    if (strcasecmp(name->text, field) != 0) {
        return BAD_RULE(text, ", but pyacl implements no %s; did you mean %s?", field, name->text);
    }
    if (!name->value) {
        return BAD_RULE(text,
                        ", but %s cannot be made to fail; name an ACL function that returns a "
                        "status or creates an object, such as aclrtMalloc or aclCreateTensor",
                        name->text);
    }
    rule->function = name->text;
    return ACL_SUCCESS;
}

static Status read_nth(const char *text, const char *field, Rule *rule) {
    char *end = NULL;
    errno = 0;
    rule->nth = strtoll(field, &end, 10);
    rule->is_permanent = *end == '+';
    if (errno != 0 || rule->nth < 1 || end[rule->is_permanent] != '\0') {
        return BAD_RULE(text, ", whose N is %s; count calls from 1, as in 3, or 3+ for 3 and later",
                        field);
    }
    return ACL_SUCCESS;
}

static Status read_status(const char *text, const char *field, Rule *rule) {
    char *end = NULL;
    long long number = strtoll(field, &end, 10);
    if (*end != '\0') {
        const Name *name = name_nearest(status_names, field);
        if (strcasecmp(name->text, field) != 0) {
            return BAD_RULE(text, ", but no status is named %s; did you mean %s?", field,
                            name->text);
        }
        number = name->value;
    }
    if (number == ACL_SUCCESS || number != (Status)number) {
        return BAD_RULE(text, ", but %s is not a failure's status; use one such as 207001", field);
    }
    rule->status = (Status)number;
    return ACL_SUCCESS;
}

static Status read_rules(char *list) {
    rule_count = 0;
    for (const char *text; (text = strsep(&list, ",\n")) != NULL;) {
        text += strspn(text, " \t\r");
        if (*text == '\0') {
            continue;
        }
        char fields[FIELDS][NAME_CAPACITY];
        if (!split(text, fields)) {
            return BAD_RULE(text, "; write FUNCTION:N:STATUS, as in %s", "aclrtMalloc:3:207001");
        }
        Rule rule = {0};
        TRY(read_function(text, fields[FUNCTION], &rule));
        TRY(read_nth(text, fields[NTH], &rule));
        TRY(read_status(text, fields[STATUS], &rule));
        Rule *grown = alloc_resize(rules, rule_count + 1, sizeof *rules);
        if (grown == NULL) {
            return OUT_OF_HOST_MEMORY();
        }
        rules = grown;
        rules[rule_count++] = rule;
    }
    return ACL_SUCCESS;
}

Status failures_start(void) {
    const char *setting = getenv("PYACL_FAIL");
    char *list = strdup(setting != NULL ? setting : "");
    if (list == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    Status status = read_rules(list);
    free(list);
    injecting_failures = status == ACL_SUCCESS && rule_count > 0;
    return status;
}

/* Applying them */

Status failures_enter(const char *name) {
    if (!has_used_acl && strncmp(name, "pyacl", strlen("pyacl")) != 0) {
        has_used_acl = true;
    }
    Status status = ACL_SUCCESS;
    for (Rule *rule = rules; rule < rules + rule_count; rule++) {
        if (strcmp(rule->function, name) == 0) {
            long long call = ++rule->calls;
            /* Where rules meet, the one that names this very call wins. */
            if (call == rule->nth ||
                (rule->is_permanent && call > rule->nth && status == ACL_SUCCESS)) {
                status = FAIL(rule->status,
                              "this failure was injected: --fail or PYACL_FAIL gives call %lld "
                              "the status %d",
                              call, rule->status);
            }
        }
    }
    return status;
}

static void count_anew(void) {
    has_used_acl = false;
    for (size_t i = 0; i < rule_count; i++) {
        rules[i].calls = 0;
    }
}

__attribute__((constructor)) static void count_anew_after_fork(void) {
    pthread_atfork(NULL, NULL, count_anew);
}

__attribute__((destructor)) static void mention_idle_rules(void) {
    for (size_t i = 0; has_used_acl && i < rule_count; i++) {
        const Rule *rule = &rules[i];
        long long calls = rule->calls;
        if (calls < rule->nth) {
            output_tell("pyacl: the rule %s:%lld%s:%d never fired: %s made %lld such call%s\n",
                        rule->function, rule->nth, rule->is_permanent ? "+" : "", rule->status,
                        program_invocation_short_name, calls, calls == 1 ? "" : "s");
        }
    }
}
