/* Starts the adapter for onnxruntime, and keeps the provider's messages and its exit in order.
 *
 * This is part of libfmk_onnx_parser.so, which only the CANN provider links. As it loads, it takes
 * over some of that provider's imports. Those in this file stay with PYACL_CURES=off. */
#include "acl/acl.h"
#include "cures.h"
#include "graph_engine.h"
#include "reports.h"

#include <dirent.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* The provider asks as each node ends, and after each failure, whose message it throws away. */
static const char *take_message(void) {
    cures_end_node();
    const char *message = aclGetRecentErrMsg();
    if (message != NULL) {
        report("%s", message);
    }
    return message;
}

/* Each run begins here. A message from before it, as of a second aclInit, would fail a node. */
static aclError set_device(int32_t device) {
    cures_begin_run();
    aclGetRecentErrMsg();
    return aclrtSetDevice(device);
}

/* torch_npu finalises the runtime at exit, which frees everything, while sessions still exist. If
 * these then failed, the provider would throw from a destructor, and so abort. */

static aclError free_device(void *memory) {
    aclError status = aclrtFree(memory);
    return status == ACL_ERROR_UNINITIALIZE ? ACL_SUCCESS : status;
}

static aclError free_host(void *memory) {
    aclError status = aclrtFreeHost(memory);
    return status == ACL_ERROR_UNINITIALIZE ? ACL_SUCCESS : status;
}

static aclError finalize(void) {
    aclError status = aclFinalize();
    return status == ACL_ERROR_REPEAT_FINALIZE ? ACL_SUCCESS : status;
}

/* Graph mode begins here if it finds a model that a chip has compiled. */
aclError aclmdlLoadFromFile(void);

static aclError load_model(void) {
    graph_engine_refuse("aclmdlLoadFromFile");
    return ACL_ERROR_API_NOT_SUPPORT;
}

/* The provider has no version of its own, but lies beside libonnxruntime.so.1.MINOR.PATCH. */
static int find_release(struct dl_phdr_info *module, size_t size, void *release) {
    (void)size;
    const char *name = strstr(module->dlpi_name, PROVIDER);
    if (name == NULL) {
        return 0;
    }
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s.", (int)(name - module->dlpi_name), module->dlpi_name);
    DIR *listing = opendir(folder);
    if (listing == NULL) {
        return 1;
    }
    static const char stem[] = "libonnxruntime.so.1.";
    long *newest = release;
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;) {
        if (strncmp(entry->d_name, stem, sizeof stem - 1) == 0) {
            long minor = strtol(entry->d_name + sizeof stem - 1, NULL, 10);
            *newest = minor > *newest ? minor : *newest;
        }
    }
    closedir(listing);
    return 1;
}

__attribute__((constructor)) static void on_load(void) {
    const Redirection always[] = {
        IN_PROVIDER(aclGetRecentErrMsg, take_message),
        IN_PROVIDER(aclrtSetDevice, set_device),
        IN_PROVIDER(aclrtFree, free_device),
        IN_PROVIDER(aclrtFreeHost, free_host),
        IN_PROVIDER(aclFinalize, finalize),
        IN_PROVIDER(aclmdlLoadFromFile, load_model),
    };
    long release = 0;
    if (dl_iterate_phdr(find_release, &release) == 0) {
        return;
    }
    imports_redirect(always, sizeof always / sizeof *always);
    const char *setting = getenv("PYACL_CURES");
    if (setting == NULL || strcasecmp(setting, "off") != 0) {
        cures_install(release);
    }
}
