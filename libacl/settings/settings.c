#include "settings/settings.h"

#include "base/util.h"
#include "settings/machine.h"

#include <ctype.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool loaded;
static Settings current;
static atomic_int installed_devices;

/* A child may have changed its environment before its first call. */
static void forget(void) {
    pthread_mutex_init(&lock, NULL);
    loaded = false;
}

__attribute__((constructor)) static void forget_after_fork(void) {
    pthread_atfork(NULL, NULL, forget);
}

/* A variable's value without the spaces around it. Empty means unset. */
typedef struct Variable {
    const char *name;
    const char *text, *end;
} Variable;

static const char *skip_spaces(const char *text, const char *end) {
    while (text < end && isspace((unsigned char)*text)) {
        text++;
    }
    return text;
}

static Variable read_variable(const char *name) {
    const char *text = getenv(name);
    text = text != NULL ? text : "";
    const char *end = text + strlen(text);
    while (end > text && isspace((unsigned char)end[-1])) {
        end--;
    }
    return (Variable){name, skip_spaces(text, end), end};
}

static bool is_set(Variable variable) {
    return variable.text < variable.end;
}

/* For the format `VARIABLE`. */
#define VARIABLE "%s is \"%.*s\""
#define SHOWN(v) (v).name, (int)min_i64((v).end - (v).text, 80), (v).text

static bool spells(const char *text, const char *end, const char *word) {
    return (size_t)(end - text) == strlen(word) && strncasecmp(text, word, strlen(word)) == 0;
}

/* Consumes digits. Gives -1 if there are none, and INT64_MAX if there are too many. */
static int64_t take_number(const char **text) {
    int64_t number = isdigit((unsigned char)**text) ? 0 : -1;
    for (; isdigit((unsigned char)**text); ++*text) {
        number = saturating_add(saturating_mul(number, 10), **text - '0');
    }
    return number;
}

/* Leaves `count` alone if the variable is unset. */
static Status read_count(const char *name, int most, int *count) {
    Variable variable = read_variable(name);
    if (is_set(variable)) {
        const char *text = variable.text;
        int64_t number = take_number(&text);
        if (text != variable.end || number < 1 || number > most) {
            return FAIL(ACL_ERROR_INVALID_PARAM,
                        VARIABLE "; set it to a whole number from 1 to %d, or unset it",
                        SHOWN(variable), most);
        }
        *count = (int)number;
    }
    return ACL_SUCCESS;
}

static Status read_isa(Isa *chosen) {
    Variable variable = read_variable("PYACL_ISA");
    const char *problem = spells(variable.text, variable.end, "amx")
                              ? "but this build has no AMX kernels"
                              : "which is not an instruction set";
    char usable[64] = "";
    for (Isa isa = 0; isa < ISA_COUNT; isa++) {
        bool named = spells(variable.text, variable.end, isa_name(isa));
        if (isa_usable(isa)) {
            *chosen = isa;
            if (named) {
                return ACL_SUCCESS;
            }
            size_t length = strlen(usable);
            snprintf(usable + length, sizeof usable - length, "%s, ", isa_name(isa));
        } else if (named) {
            problem = "which this CPU cannot run";
        }
    }
    if (is_set(variable)) {
        return FAIL(ACL_ERROR_INVALID_PARAM, VARIABLE ", %s; set it to %sor unset it",
                    SHOWN(variable), problem, usable);
    }
    return ACL_SUCCESS;
}

/* Bytes, or 0 if the text is no size. Not strtod, whose decimal point depends on the locale. */
static int64_t parse_size(const char *text, const char *end) {
    static const char prefixes[] = "kmgt";
    int64_t whole = take_number(&text);
    double fraction = 0;
    if (*text == '.') {
        whole = max_i64(whole, 0);
        double place = 1;
        for (text++; isdigit((unsigned char)*text); text++) {
            place *= 10;
            fraction += (*text - '0') / place;
        }
    }
    text = skip_spaces(text, end);
    const char *prefix = text < end ? strchr(prefixes, tolower((unsigned char)*text)) : NULL;
    int64_t unit = 1;
    if (prefix != NULL) {
        unit <<= 10 * (prefix - prefixes + 1);
        text += tolower((unsigned char)text[1]) == 'i' ? 2 : 1;
    }
    if (whole < 0 || (text != end && !spells(text, end, "b")) || (unit == 1 && fraction > 0)) {
        return 0;
    }
    int64_t bytes = saturating_add(saturating_mul(whole, unit), (int64_t)(fraction * (double)unit));
    return bytes < INT64_MAX ? bytes : 0;
}

static Status read_soc(Settings *read) {
    Variable variable = read_variable("PYACL_SOC");
    read->has_chosen_soc = is_set(variable);
    read->soc = is_set(variable) ? soc_find(variable.text, (size_t)(variable.end - variable.text))
                                 : soc_find("910B", 4);
    if (read->soc == NULL) {
        return FAIL(ACL_ERROR_INVALID_PARAM, VARIABLE "; unset it, or set it to %s",
                    SHOWN(variable), known_socs);
    }
    Variable limits = read_variable("PYACL_SOC_LIMITS");
    bool is_off = spells(limits.text, limits.end, "off");
    if (is_set(limits) && !is_off && !spells(limits.text, limits.end, "on")) {
        return FAIL(ACL_ERROR_INVALID_PARAM, VARIABLE "; set it to on or off, or unset it",
                    SHOWN(limits));
    }
    read->imposes_limits = read->has_chosen_soc && !is_off;
    return ACL_SUCCESS;
}

static Status read_device_memory(Settings *read) {
    Variable variable = read_variable("PYACL_DEVICE_MEMORY");
    size_t *bytes = &read->device_memory;
    if (!is_set(variable)) {
        read->has_chip_memory = read->has_chosen_soc && read->soc->memory > 0;
        *bytes = (size_t)(read->has_chip_memory ? read->soc->memory
                                                : machine_memory() / 2 / read->device_count);
        return ACL_SUCCESS;
    }
    *bytes = (size_t)parse_size(variable.text, variable.end);
    /* Such a number was meant as GiB or MiB. */
    if (*bytes > 0 && *bytes < 1 << 20 && !isalpha((unsigned char)variable.end[-1])) {
        return FAIL(ACL_ERROR_INVALID_PARAM,
                    VARIABLE ", which has no unit; write %zuG, %zuM, or for so few bytes %zuB",
                    SHOWN(variable), *bytes, *bytes, *bytes);
    }
    if (*bytes == 0) {
        return FAIL(ACL_ERROR_INVALID_PARAM,
                    VARIABLE "; set it to a size above 0, such as 512M or 1.5G, or unset it",
                    SHOWN(variable));
    }
    return ACL_SUCCESS;
}

/* Leaves `text` alone if the variable is unset. */
static Status read_name(const char *name, char *text, size_t size) {
    Variable variable = read_variable(name);
    size_t length = (size_t)(variable.end - variable.text);
    if (length >= size) {
        return FAIL(ACL_ERROR_INVALID_PARAM,
                    VARIABLE "; set it to a name of at most %zu characters, or unset it",
                    SHOWN(variable), size - 1);
    }
    if (length > 0) {
        memcpy(text, variable.text, length);
        text[length] = '\0';
    }
    return ACL_SUCCESS;
}

/* A list that is well formed but leaves no device, as an empty one does, fails only the calls that
 * need one. */
static Status filter_devices(Settings *read) {
    Variable variable = read_variable("ASCEND_RT_VISIBLE_DEVICES");
    if (getenv(variable.name) == NULL) {
        return ACL_SUCCESS;
    }
    int visible = 0;
    bool ascending = true;
    int64_t previous = -1;
    /* "-1" is the customary way to hide them all. */
    const char *text = spells(variable.text, variable.end, "-1") ? variable.end : variable.text;
    while (text < variable.end) {
        int64_t id = take_number(&text);
        text = skip_spaces(text, variable.end);
        if (id < 0 || (text < variable.end && *text != ',')) {
            return FAIL(ACL_ERROR_INVALID_PARAM,
                        VARIABLE "; set it to device numbers such as 0,1, or unset it",
                        SHOWN(variable));
        }
        text = text < variable.end ? skip_spaces(text + 1, variable.end) : text;
        ascending = ascending && id > previous;
        if (ascending && id < read->device_count) {
            read->installed_ids[visible++] = (int8_t)id;
        }
        previous = id;
    }
    if (!ascending) {
        snprintf(read->why_no_device, sizeof read->why_no_device,
                 VARIABLE "; list the devices in ascending order, each once", SHOWN(variable));
    } else if (visible == 0) {
        snprintf(read->why_no_device, sizeof read->why_no_device,
                 VARIABLE ", but the devices are 0 to %d; name one of them, unset it, or make "
                          "more with pyacl run --devices N, or PYACL_DEVICE_COUNT",
                 SHOWN(variable), read->device_count - 1);
    }
    read->device_count = ascending ? visible : 0;
    return ACL_SUCCESS;
}

static Status read_devices(Settings *read) {
    read->device_count = 1;
    TRY(read_count("PYACL_DEVICE_COUNT", MAX_DEVICES, &read->device_count));
    installed_devices = read->device_count;
    for (int id = 0; id < read->device_count; id++) {
        read->installed_ids[id] = (int8_t)id;
    }
    TRY(read_device_memory(read));
    return filter_devices(read);
}

static Status read_all(void) {
    Settings read = {.threads = (int)min_i64(machine_cpus(), MAX_THREADS),
                     .cache_bytes = machine_cache()};
    Isa isa = ISA_GENERIC;
    TRY(read_isa(&isa));
    TRY(read_count("PYACL_NUM_THREADS", MAX_THREADS, &read.threads));
    read.has_chosen_threads = is_set(read_variable("PYACL_NUM_THREADS"));
    read.threads = (int)min_i64(read.threads, machine_most_threads());
    TRY(read_soc(&read));
    TRY(read_name("PYACL_MICROKERNEL", read.microkernel, sizeof read.microkernel));
    TRY(read_devices(&read));
    if (current.threads != 0) { /* the plans that a child inherits depend on these */
        read.threads = current.threads;
    } else {
        selected_isa = isa;
    }
    current = read;
    loaded = true;
    return ACL_SUCCESS;
}

Status settings_load(void) {
    if (loaded) {
        return ACL_SUCCESS;
    }
    pthread_mutex_lock(&lock);
    Status status = loaded ? ACL_SUCCESS : read_all();
    pthread_mutex_unlock(&lock);
    return status;
}

Status settings_reload_devices(void) {
    Settings read = {.soc = current.soc, .has_chosen_soc = current.has_chosen_soc};
    TRY(read_devices(&read));
    /* Other threads may be reading, which is safe for as long as the environment stays the same. */
    if (read.device_count != current.device_count ||
        strcmp(read.why_no_device, current.why_no_device) != 0) {
        current.device_count = read.device_count;
        memcpy(current.why_no_device, read.why_no_device, sizeof read.why_no_device);
    }
    memcpy(current.installed_ids, read.installed_ids, sizeof read.installed_ids);
    current.device_memory = read.device_memory;
    current.has_chip_memory = read.has_chip_memory;
    return ACL_SUCCESS;
}

/* A chip has been seen to take 0 for the default. */
static Status read_seconds(const char *name, int *seconds) {
    Variable variable = read_variable(name);
    return spells(variable.text, variable.end, "0") ? ACL_SUCCESS
                                                    : read_count(name, INT32_MAX, seconds);
}

Status settings_read_timeouts(Timeouts *timeouts) {
    *timeouts = (Timeouts){.connect_seconds = 120, .execute_seconds = 1800};
    TRY(read_seconds("HCCL_CONNECT_TIMEOUT", &timeouts->connect_seconds));
    return read_seconds("HCCL_EXEC_TIMEOUT", &timeouts->execute_seconds);
}

int settings_cores(bool is_vector) {
    int cores = is_vector ? current.soc->vector_cores : current.soc->cube_cores;
    return current.has_chosen_soc && cores > 0 ? cores : current.threads;
}

int settings_installed_devices(void) {
    return installed_devices;
}

const Settings *settings(void) {
    return &current;
}
