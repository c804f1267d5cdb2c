#include "runtime/graph_print.h"

#include "base/output.h"
#include "runtime/graph.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct Printer {
    FILE *text;
    const Graph *graph;
    size_t count;
} Printer;

/* Names are those of calls and operators, which need no escapes. */
static void print(Printer *printer, const Node *node, const char *name, const char *kind) {
    size_t index = (size_t)(node - printer->graph->nodes);
    fprintf(printer->text,
            "%s\n{\"name\": \"%s\", \"cat\": \"%s\", \"ph\": \"X\", \"pid\": \"graph %u\", "
            "\"tid\": \"stream%d\", \"ts\": %zu, \"dur\": 1, \"args\": {\"node\": %zu",
            printer->count > 0 ? "," : "", name, kind, printer->graph->id, node->stream_id,
            printer->count, index);
    if (node->kind == NODE_WAIT) {
        fprintf(printer->text, ", \"waits for node\": %zu", node->record);
    }
    fputs("}}", printer->text);
    printer->count++;
}

static void print_node(Printer *printer, const Node *node) {
    switch (node->kind) {
    case NODE_WORK:
        print(printer, node, node->task->call, "work");
        break;
    case NODE_RECORD:
        print(printer, node, "aclrtRecordEvent", "event");
        break;
    case NODE_WAIT:
        print(printer, node, "aclrtStreamWaitEvent", "event");
        break;
    case NODE_GROUP:
        for (const Task *task = node->group->tasks->first; task != NULL; task = task->next) {
            print(printer, node, task->call, "task group");
        }
        break;
    case NODE_GATE:
        print(printer, node, node->gate->caller.call, "external event");
        break;
    case NODE_CALLBACK:
        print(printer, node, node->callback->call, "callback");
        break;
    }
}

static Status print_nodes(aclmdlRI handle, FILE *text) {
    LOCK_RUNTIME();
    Graph *graph = NULL;
    TRY(graph_find_complete(handle, &graph));
    Printer printer = {text, graph, 0};
    fputs("[", text);
    for (size_t i = 0; i < graph->count; i++) {
        print_node(&printer, &graph->nodes[i]);
    }
    fputs("\n]\n", text);
    return fflush(text) == 0 && !ferror(text) ? ACL_SUCCESS : OUT_OF_HOST_MEMORY();
}

static Status save(const char *path, const char *bytes, size_t size) {
    int file =
        output_adopt(open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NONBLOCK, 0666));
    int error = file < 0 ? errno : output_write_at(file, 0, bytes, size);
    if (file >= 0) {
        close(file);
    }
    if (error != 0) {
        return FAIL(ACL_ERROR_INVALID_FILE, "path (%s) cannot be written: %s; name another file",
                    path, strerror(error));
    }
    return ACL_SUCCESS;
}

Status graph_print(aclmdlRI handle, const char *path) {
    SHIELD_HOST();
    char *bytes = NULL;
    size_t size = 0;
    FILE *text = open_memstream(&bytes, &size);
    if (text == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    Status status = print_nodes(handle, text);
    if (status == ACL_SUCCESS) {
        status = save(path, bytes, size);
    }
    fclose(text);
    free(bytes);
    return status;
}
