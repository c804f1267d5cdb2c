/* The target for the library's parsers. An input is NAME=TEXT, where NAME is a variable or one of
 * the other sources below. The linker sends getenv, fopen and dlopen here, so that a parser gets
 * the text in an allocation of exactly its size, and opens nothing real. */
// NOLINTBEGIN(bugprone-suspicious-include): for functions that are static, or run only once
#include "check/sites/modules.c"
#include "settings/settings.c"
// NOLINTEND(bugprone-suspicious-include)

#include "base/json.h"
#include "exec/custom/registry.h"
#include "target.h"
#include "tools/delay.h"
#include "tools/failures.h"

static char *source, *content;

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's names
char *__wrap_getenv(const char *name);
FILE *__wrap_fopen(const char *path, const char *mode);
void *__wrap_dlopen(const char *path, int flags);
char *__real_getenv(const char *name);
FILE *__real_fopen(const char *path, const char *mode);

char *__wrap_getenv(const char *name) {
    return source == NULL ? __real_getenv(name) : strcmp(name, source) == 0 ? content : NULL;
}

/* The text up to a `|` is the file in /proc, and the rest is each file of a cgroup. */
FILE *__wrap_fopen(const char *path, const char *mode) {
    if (source == NULL) {
        return __real_fopen(path, mode);
    }
    size_t first = strcspn(content, "|");
    bool is_first = strncmp(path, "/proc/", 6) == 0;
    char *text = is_first ? content : content + first + (content[first] != '\0');
    size_t size = is_first ? first : strlen(text);
    return size > 0 && (is_first || strlen(path) % 4 != 0) ? fmemopen(text, size, "r") : NULL;
}

void *__wrap_dlopen(const char *path, int flags) {
    (void)path, (void)flags;
    return NULL;
}
// NOLINTEND(bugprone-reserved-identifier)

static void require(bool condition, const char *text) {
    if (!condition) {
        finding("it is not true that %s; the last message is: %s", text, recent_message());
    }
}

#define CLAIM(condition) require((condition), #condition)

/* A refusal must name what was refused. */
static bool accepted(Status status) {
    CLAIM(status == ACL_SUCCESS || strstr(recent_message(), source) != NULL);
    return status == ACL_SUCCESS;
}

static void parse_settings(void) {
    if (accepted(read_all())) {
        const Settings *read = settings();
        CLAIM(read->threads >= 1 && read->threads <= MAX_THREADS);
        CLAIM(read->device_count >= 0 && read->device_count <= MAX_DEVICES);
        CLAIM((read->device_count == 0) == (read->why_no_device[0] != '\0'));
        CLAIM(read->device_memory > 0 && read->device_memory <= INT64_MAX);
        CLAIM(isa_usable(selected_isa) && read->soc != NULL);
    }
}

static void parse_signature(void) {
    Signature signature;
    if (accepted(signature_parse(content, &signature))) {
        for (int i = 0; i < signature.count; i++) {
            CLAIM(signature_find(&signature, signature.parameters[i].name) == i);
        }
    }
}

static void write_json(void) {
    char *text = NULL;
    size_t size = 0;
    FILE *file = open_memstream(&text, &size);
    json_write_string(file, content);
    fclose(file);
    CLAIM(text[0] == '"' && strchr(text + 1, '"') == &text[size - 1]);
    for (size_t i = 0; i < size; i++) {
        CLAIM((unsigned char)text[i] >= ' ' && (text[i] != '\\' || text[i + 1] == 'u'));
    }
    free(text);
}

static void parse(void) {
    if (strcmp(source, "PYACL_FAIL") == 0) {
        accepted(failures_start());
    } else if (strcmp(source, "PYACL_DELAY_STREAMS") == 0) {
        accepted(delay_start());
    } else if (strcmp(source, "PYACL_OPERATOR_LIBRARIES") == 0) {
        accepted(custom_load_listed_libraries());
    } else if (strcmp(source, "signature") == 0) {
        parse_signature();
    } else if (strcmp(source, "cgroup") == 0) {
        CLAIM(machine_cpus() >= 1 && machine_memory() >= 1);
    } else if (strcmp(source, "maps") == 0) {
        mapped_path(0x5000);
    } else if (strcmp(source, "json") == 0) {
        write_json();
    } else if (strchr(content, '|') == NULL) {
        parse_settings();
    }
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const uint8_t *sign = memchr(data, '=', size);
    if (sign != NULL) {
        allow_seconds(5);
        content = strndup((const char *)sign + 1, size - (size_t)(sign + 1 - data));
        source = strndup((const char *)data, (size_t)(sign - data));
        CALL(parse());
        free(content);
        free(source);
        source = NULL;
    }
    return 0;
}

/* Leaves the name alone. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
    const uint8_t *sign = memchr(data, '=', size);
    size_t kept = sign != NULL ? (size_t)(sign + 1 - data) : 0;
    for (unsigned i = 0; i <= seed % 4 && kept < capacity; i++) {
        size = kept + LLVMFuzzerMutate(data + kept, size - kept, capacity - kept);
    }
    return size;
}
