#include "reports.h"

#include "toolkit_version.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { MB = 1 << 20 };

#define PRODUCT "pyacl " PYACL_VERSION

/* Without the brand, as in 910B2. */
static const char *chip_name(void) {
    return settings()->soc->name + strlen("Ascend");
}

static const char *memory_kind(void) {
    Chip chip = settings()->soc->chip;
    return chip == CHIP_310P ? "DDR" : chip == CHIP_310B ? "Memory" : "HBM";
}

static size_t capacity_mb(void) {
    return settings()->device_memory / MB;
}

/* Rounded up, so that 0 means none. */
static uint64_t used_mb(uint64_t bytes) {
    return bytes / MB + (bytes % MB != 0);
}

/* The tables */

#define ROW "| %-19s | %-13s | %-44s |\n"

static void print_rule(char stroke) {
    for (const char *at = "+---------------------+---------------+"
                          "----------------------------------------------+\n";
         *at != '\0'; at++) {
        putchar(*at == '-' ? stroke : *at);
    }
}

static void print_device(const Survey *survey, int device) {
    char name[64], use[80];
    snprintf(name, sizeof name, "%-5d %s", device, chip_name());
    printf(ROW, name, "OK", "NA               NA");
    snprintf(use, sizeof use, "%-16d %" PRIu64 " / %zu",
             activity_percent(&survey->activity[device]), used_mb(survey->bytes[device]),
             capacity_mb());
    printf(ROW, "0", "NA", use);
    print_rule('=');
}

static void print_holder(const Holder *holder) {
    printf("| %-7d %-11d | %-13d | %-19s | %-22" PRIu64 " |\n", holder->device, 0, holder->pid,
           holder->name, used_mb(holder->bytes));
}

/* vllm-ascend binds CPUs if it finds processes under a heading that begins with "NPU". */
static void print_holders(const Survey *survey, int first, int end) {
    printf(ROW, "Device  Chip", "Process id", "Process name        | Process memory(MB)");
    print_rule('=');
    bool has_any = false;
    for (size_t i = 0; i < survey->holder_count; i++) {
        if (survey->holders[i].device >= first && survey->holders[i].device < end) {
            print_holder(&survey->holders[i]);
            has_any = true;
        }
    }
    if (!has_any) {
        printf("| %-82s |\n", "No running processes found");
    }
    print_rule('=');
}

/* ggml takes the chip's name from the third word of the seventh line. */
void report_table(const Survey *survey, int first, int end) {
    char heading[64];
    snprintf(heading, sizeof heading, "AICore(%%)        %s-Usage(MB)",
             strcmp(memory_kind(), "HBM") == 0 ? "HBM" : "Memory");
    print_rule('-');
    printf("| npu-smi %-12s Version: %-10s %-41s |\n", DRIVER_VERSION, DRIVER_VERSION,
           PRODUCT ", on this host's CPU");
    print_rule('-');
    printf(ROW, "NPU   Name", "Health", "Power(W)         Temp(C)");
    printf(ROW, "Chip", "Bus-Id", heading);
    print_rule('=');
    for (int device = first; device < end; device++) {
        print_device(survey, device);
    }
    bool is_whole = end - first == settings()->device_count;
    print_holders(survey, first, is_whole ? MAX_DEVICES : end);
    int last = survey->holder_count > 0 ? survey->holders[survey->holder_count - 1].device : 0;
    if (is_whole && last >= end) {
        printf("A program has more devices. To see them: pyacl run --devices %d npu-smi info\n",
               last + 1);
    }
}

/* Every release of vllm-ascend that binds CPUs reads this first, and gives up at a line of fewer
 * than three words. Its first release would bind with no other answer. */
void report_mapping(void) {
    printf("\t%-30s %-30s %-30s %s\n", "NPU ID", "Chip ID", "Chip Logic ID", "Chip Name");
    for (int device = 0; device < settings()->device_count; device++) {
        printf("\t%-30d %-30d %-30d Ascend %s\n", device, 0, device, chip_name());
    }
    puts("\t(" PRODUCT ")");
}

/* Lists of fields */

PRINTF_LIKE(2) static void print_field(const char *name, const char *format, ...) {
    printf("\t%-30s : ", name);
    va_list values;
    va_start(values, format);
    vprintf(format, values);
    va_end(values);
    putchar('\n');
}

static void print_identity(int device) {
    print_field("NPU ID", "%d", device);
    print_field("Product Name", PRODUCT);
    print_field("Chip Count", "1");
}

void report_list(void) {
    print_field("Total Count", "%d", settings()->device_count);
    for (int device = 0; device < settings()->device_count; device++) {
        putchar('\n');
        print_identity(device);
    }
}

void report_version(void) {
    puts("npu-smi version: " DRIVER_VERSION " (" PRODUCT ")");
}

/* Build scripts join a name such as Ascend910_9382 from two fields, and others from another two.
 * There is no PCIe address, by which clients would find interrupts to bind. */
static void report_board(const Survey *survey, int device) {
    (void)survey, (void)device;
    const char *name = settings()->soc->name, *joint = strchr(name, '_');
    print_field("Software Version", DRIVER_VERSION);
    if (joint != NULL) {
        print_field("Chip Name", "%.*s", (int)(joint - name), name);
        print_field("NPU Name", "%s", joint + 1);
    } else {
        print_field("Chip Type", "Ascend");
        print_field("Chip Name", "%s", chip_name());
    }
}

static void report_health(const Survey *survey, int device) {
    (void)survey, (void)device;
    print_field("Health", "OK");
}

static void report_memory(const Survey *survey, int device) {
    (void)survey, (void)device;
    char name[32];
    snprintf(name, sizeof name, "%s Capacity(MB)", memory_kind());
    print_field(settings()->soc->chip == CHIP_310B ? "Capacity(MB)" : name, "%zu", capacity_mb());
}

static void report_usages(const Survey *survey, int device) {
    report_memory(survey, device);
    char name[32];
    snprintf(name, sizeof name, "%s Usage Rate(%%)", memory_kind());
    double share = (double)survey->bytes[device] / (double)settings()->device_memory;
    print_field(name, "%d", share < 1 ? (int)(share * 100) : 100);
    print_field("Aicore Usage Rate(%)", "%d", activity_percent(&survey->activity[device]));
}

static void report_processes(const Survey *survey, int device) {
    for (size_t i = 0; i < survey->holder_count; i++) {
        const Holder *holder = &survey->holders[i];
        if (holder->device == device) {
            printf("\tProcess id:%-8d Process name:%-16s Process memory(MB):%" PRIu64 "\n",
                   holder->pid, holder->name, used_mb(holder->bytes));
        }
    }
}

const Topic topics[] = {
    {"board", false, report_board},
    {"health", false, report_health},
    {"memory", false, report_memory},
    {"usages", true, report_usages},
    {"common", true, report_usages},
    {"proc-mem", true, report_processes},
    {NULL, false, NULL},
};

void report_topic(const Topic *topic, const Survey *survey, int device) {
    print_identity(device);
    print_field("Chip ID", "0");
    topic->report(survey, device);
}
