#include "runtime/config_file.h"

#include "base/json_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum { SETTING_CAPACITY = 200 };

/* The texts are settings as messages show them, or empty. */
typedef struct Config {
    int default_device;
    char bad_device[SETTING_CAPACITY], dump[SETTING_CAPACITY], profiler[SETTING_CAPACITY];
    bool is_profiler_off;
} Config;

static bool is_word(const char *text, const char *word) {
    return strcasecmp(text, word) == 0;
}

static bool is_under(const char *path, const char *key) {
    size_t length = strlen(key);
    return strncasecmp(path, key, length) == 0 && (path[length] == '\0' || path[length] == '.');
}

static void keep_first(char *setting, const char *path, const char *value) {
    if (setting[0] == '\0') {
        snprintf(setting, SETTING_CAPACITY, "%.80s to \"%.80s\"", path, value);
    }
}

static void note_setting(void *context, const char *path, const char *value) {
    Config *config = context;
    if (is_under(path, "defaultDevice")) {
        size_t digits = strspn(value, "0123456789");
        if (is_word(path, "defaultDevice.default_device") && digits > 0 && digits < 10 &&
            value[digits] == '\0') {
            config->default_device = (int)strtol(value, NULL, 10);
        } else {
            keep_first(config->bad_device, path, value);
        }
    } else if (is_under(path, "dump")) {
        /* PyTorch always asks for a dump of a core that crashes, and there is no such core. */
        bool is_hint = is_word(path, "dump.dump_scene") && is_word(value, "lite_exception");
        if (!is_hint && !is_word(value, "off")) {
            keep_first(config->dump, path, value);
        }
    } else if (is_word(path, "profiler.switch") && is_word(value, "off")) {
        config->is_profiler_off = true;
    } else if (is_under(path, "profiler")) {
        keep_first(config->profiler, path, value);
    }
}

/* Opening does not wait for a pipe's writer, but reading waits for what one writes. */
static JsonProblem read_settings(const char *path, Config *config) {
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) {
        return (JsonProblem){.error = errno};
    }
    fcntl(file, F_SETFL, 0);
    JsonProblem problem = json_read_object(file, note_setting, config);
    close(file);
    return problem;
}

#define REFUSE(status, format, ...) FAIL(status, "configPath \"%.600s\" " format, path, __VA_ARGS__)

Status config_file_read(const char *path, int *default_device) {
    Config config = {.default_device = NO_DEVICE};
    JsonProblem problem =
        path != NULL && path[0] != '\0' ? read_settings(path, &config) : (JsonProblem){0};
    if (problem.error != 0) {
        return REFUSE(ACL_ERROR_INVALID_FILE, "cannot be read (%s); pass a readable file, or null",
                      strerror(problem.error));
    }
    if (problem.expected != NULL) {
        return REFUSE(ACL_ERROR_PARSE_FILE,
                      "is not a JSON object: line %d needs %s; correct it, or pass null",
                      problem.line, problem.expected);
    }
    if (config.bad_device[0] != '\0') {
        return REFUSE(ACL_ERROR_FILE_ATTR_INVALID,
                      "sets %s; write \"defaultDevice\": {\"default_device\": \"0\"}, with the "
                      "device's number",
                      config.bad_device);
    }
    if (config.dump[0] != '\0') {
        return REFUSE(ACL_ERROR_API_NOT_SUPPORT,
                      "sets %s, but pyacl does not support operator dumps; remove \"dump\"",
                      config.dump);
    }
    if (config.profiler[0] != '\0' && !config.is_profiler_off) {
        return REFUSE(ACL_ERROR_API_NOT_SUPPORT,
                      "sets %s, but pyacl does not support the device profiler; remove "
                      "\"profiler\", and set PYACL_TRACE for a timeline",
                      config.profiler);
    }
    *default_device = config.default_device;
    return ACL_SUCCESS;
}
