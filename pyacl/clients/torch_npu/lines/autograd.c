/* A step of a backward pass acts for its forward call, and for the call that began the pass.
 *
 * Autograd numbers the nodes that each thread makes. The site is noted when a number is taken, and
 * looked up when the engine comes to that node, whose hooks then run too. */
#include "check/host/imports.h"
#include "cleanups.h"
#include "lines.h"
#include "pyacl/pyacl.h"

#include <ctype.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Sites by key. A newer one takes an older one's place, so memory does not grow with the run. */
typedef struct Table {
    _Atomic uint64_t *entries; /* the key's low half, then the site */
    uint64_t count;
} Table;

static _Atomic uint64_t node_entries[1 << 19], pass_entries[4093];
static const Table nodes = {node_entries, sizeof node_entries / sizeof *node_entries};
static const Table passes = {pass_entries, sizeof pass_entries / sizeof *pass_entries};

static void note_site(Table table, uint64_t key) {
    table.entries[key % table.count] = key << 32 | pyaclGetCallSite();
}

static uint32_t site_in(Table table, uint64_t key) {
    uint64_t entry = table.entries[key % table.count];
    return entry >> 32 == (uint32_t)key ? (uint32_t)entry : 0;
}

static uint64_t key_of_node(uint64_t thread, uint64_t number) {
    return thread * 0x9E3779B9 + number;
}

/* What a node holds behind its table of methods and its count of references. */
typedef struct NodeFields {
    uint64_t number, depth;
    bool has_parent;
    uint64_t thread;
} NodeFields;

static size_t fields_offset;

static uint64_t (*current_thread)(void);
static uint64_t (*original_take_number)(void);
static void (*original_prepare)(void *engine, void *root, void *pass, uint64_t least_depth);
static void (*original_evaluate)(void *engine, void **pass, void *node, void *inputs, void *queue);

static uint64_t take_number(void) {
    uint64_t number = original_take_number();
    note_site(nodes, key_of_node(current_thread(), number));
    return number;
}

/* The engine does this on the thread that asked for the pass. */
static void prepare(void *engine, void *root, void *pass, uint64_t least_depth) {
    note_site(passes, (uintptr_t)pass);
    original_prepare(engine, root, pass, least_depth);
}

enum { NAME_CAPACITY = 96 };

/* The last name in its type's, as "MulBackward0" in "N5torch8autograd9generated12MulBackward0E". */
static void name_type(const void *node, char name[NAME_CAPACITY]) {
    const char *const *type = (*(const char *const *const *const *)node)[-1];
    name[0] = '\0';
    for (const char *at = type != NULL ? type[1] : ""; *at != '\0';) {
        if (!isdigit((unsigned char)*at)) {
            /* "S0_" stands for a name that came before. */
            at += *at == 'S' && isdigit((unsigned char)at[1]) ? strcspn(at, "_") : 1;
            continue;
        }
        char *start = NULL;
        size_t wanted = strtoul(at, &start, 10), length = strnlen(start, wanted);
        *(char *)mempcpy(name, start, length < NAME_CAPACITY ? length : NAME_CAPACITY - 1) = '\0';
        at = start + length;
    }
}

/* A std::string, whose text is inside it if it is short. */
typedef struct String {
    char *text;
    size_t length;
    char inside[16];
} String;

static int name_method = -1; /* its place among a node's */
static void (*delete_text)(void *text);

static void find_name_method(void) {
    Function *const *table = (void *)torch_function("_ZTVN5torch8autograd4NodeE");
    Function *method = torch_function("_ZNK5torch8autograd4Node4nameB5cxx11Ev");
    delete_text = (void (*)(void *))torch_function("_ZdlPv");
    for (int i = 0; table != NULL && method != NULL && delete_text != NULL && i < 12; i++) {
        name_method = table[2 + i] == method ? i : name_method;
    }
}

/* Only a Python Function's node needs asking. That takes Python's lock, as running it will. */
static void name_node(const void *node, char name[NAME_CAPACITY]) {
    name_type(node, name);
    if (name_method >= 0 && strcmp(name, "PyNode") == 0) {
        String (*const *methods)(const void *node) = *(void *const *)node;
        String given = methods[name_method](node);
        snprintf(name, NAME_CAPACITY, "%s", given.text);
        if (given.length >= sizeof given.inside) {
            delete_text(given.text);
        }
    }
}

/* A node that adds to a leaf's gradient has no number, and runs straight after its last source. */
static uint32_t forward_of(const void *node, const void *pass) {
    static _Thread_local struct {
        const void *pass;
        uint32_t site;
    } last;
    const NodeFields *fields = (const NodeFields *)((const char *)node + fields_offset);
    if (fields->number != UINT64_MAX) {
        last.site = site_in(nodes, key_of_node(fields->thread, fields->number));
        last.pass = pass;
    }
    return last.pass == pass ? last.site : 0;
}

static void adopt(const uint32_t *site) {
    pyaclAdoptCallSite(*site);
}

static void evaluate(void *engine, void **pass, void *node, void *inputs, void *queue) {
    static _Thread_local enum { NOT_KNOWN, OF_PROGRAM, OF_ENGINE } thread;
    if (thread == NOT_KNOWN) {
        thread = pyaclGetCallSite() != 0 ? OF_PROGRAM : OF_ENGINE;
    }
    char name[NAME_CAPACITY];
    name_node(node, name);
    uint32_t backward = site_in(passes, (uintptr_t)*pass);
    uint32_t step = pyaclGetBackwardSite(name, forward_of(node, *pass), backward);
    uint32_t former = pyaclAdoptCallSite(step);
    /* The engine's own thread goes on to the pass's last callbacks. */
    static _Thread_local uint32_t between_steps;
    if (thread == OF_ENGINE && former == between_steps) {
        former = between_steps = pyaclGetBackwardSite(NULL, 0, backward);
    }
    __attribute__((cleanup(adopt), unused)) uint32_t afterwards = former;
    original_evaluate(engine, pass, node, inputs, queue);
}

void lines_follow_autograd(void) {
    Redirection calls[] = {
        {.name = "_ZN2at15sequence_number17get_and_incrementEv",
         .replacement = (Function *)take_number},
        {.name = "_ZN5torch8autograd6Engine20compute_dependenciesEPNS0_4NodeERNS0_9GraphTaskEm",
         .replacement = (Function *)prepare},
        {.name = "_ZN5torch8autograd6Engine17evaluate_functionERSt10shared_ptrINS0_"
                 "9GraphTaskEEPNS0_4Node"
                 "ERNS0_11InputBufferERKS2_INS0_10ReadyQueueEE",
         .replacement = (Function *)evaluate},
    };
    size_t count = sizeof calls / sizeof *calls;
    current_thread =
        (uint64_t (*)(void))torch_function("_ZN2at14RecordFunction15currentThreadIdEv");
    for (size_t i = 0; i < count; i++) {
        calls[i].modules = TORCH_MODULES;
        calls[i].original = torch_function(calls[i].name);
        if (calls[i].original == NULL || current_thread == NULL) {
            return;
        }
    }
    original_take_number = (__typeof__(original_take_number))calls[0].original;
    original_prepare = (__typeof__(original_prepare))calls[1].original;
    original_evaluate = (__typeof__(original_evaluate))calls[2].original;
    /* A node counts its own references in one word, or in older releases has a weak_ptr of two. */
    bool counts = torch_function("_ZN5torch8autograd4Node17release_resourcesEv") != NULL;
    fields_offset = (counts ? 2 : 3) * sizeof(void *);
    find_name_method();
    imports_redirect(calls, count);
}
