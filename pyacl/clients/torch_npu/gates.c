/* Keeps the calls that a cure would only pass on out of Python. gates.py has the other half.
 *
 * A gate takes the place of the cure's function in the dispatcher's table. Whenever PyTorch writes
 * that entry again the gate is gone, and the cure gets every call, which is slower but as right.
 *
 * For kernels.py, a gate with no conditions also stands before a kernel that has been replaced. */
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define EXPORTED __attribute__((visibility("default")))

/* A c10::IValue. A tensor lies in the payload, whose address is therefore a handle to it. */
typedef struct Value {
    int64_t payload, tag;
} Value;

/* A std::vector, which ends with the call's arguments. */
typedef struct Stack {
    Value *begin, *end;
} Stack;

typedef void Boxed(void *functor, const void *op, uint64_t keys, Stack *stack);

/* The start of a c10::KernelFunction. */
typedef struct Kernel {
    void *functor;
    Boxed *function;
} Kernel;

/* A c10::OperatorHandle, padded so that C too returns it in memory. */
typedef struct OperatorHandle {
    void *entry, *unused[3];
} OperatorHandle;

/* As in gates.py. */
typedef enum Subject { INTEGER, DTYPE, DEVICE_TYPE, GRAD_MODE } Subject;
typedef struct Condition {
    int32_t subject, position, value;
} Condition;

enum { MAX_GATES = 1024, MAX_CONDITIONS = 8 };

/* An operator's table has an entry for each of some 140 keys, and begins near its start. */
enum { SEARCHED_WORDS = 1024 };

typedef struct Gate {
    Kernel cure, wheel;
    OperatorHandle op; /* of `wheel` */
    int arguments, count;
    Condition conditions[MAX_CONDITIONS];
} Gate;

/* By the cure's functor. Gates are only added, and one place stays empty. */
static Gate gates[MAX_GATES];
static int gate_count;

/* From PyTorch's stable C interface. The first two return 0 if they succeed. */
static int32_t (*get_dtype)(const Value *tensor, int32_t *dtype);
static int32_t (*get_device_type)(const Value *tensor, int32_t *type);
static bool (*is_grad_enabled)(void);

/* Methods of c10::Dispatcher, and of an operator's entry in it. */
static void *(*dispatcher)(void);
static OperatorHandle (*find_operator)(void *dispatcher, const char *name, const char *overload);
static Kernel *(*registered_kernel)(void *entry, void *dispatcher, uint16_t key);
static void (*rewrite_table)(void *entry, void *dispatcher);

static Gate *gate_of(const void *functor) {
    size_t at = (uintptr_t)functor / 16 % MAX_GATES;
    while (gates[at].cure.functor != functor && gates[at].cure.functor != NULL) {
        at = (at + 1) % MAX_GATES;
    }
    return &gates[at];
}

static bool may_hold(const Condition *condition, const Value *arguments) {
    const Value *argument = &arguments[condition->position];
    int32_t found = 0;
    switch (condition->subject) {
    case INTEGER:
        return argument->payload == condition->value;
    case DTYPE:
        return get_dtype(argument, &found) != 0 || found == condition->value;
    case DEVICE_TYPE:
        return get_device_type(argument, &found) != 0 || found == condition->value;
    default:
        return is_grad_enabled();
    }
}

static void pass_gate(void *functor, const void *op, uint64_t keys, Stack *stack) {
    const Gate *gate = gate_of(functor);
    for (int i = 0; i < gate->count; i++) {
        if (may_hold(&gate->conditions[i], stack->end - gate->arguments)) {
            gate->cure.function(functor, op, keys, stack);
            return;
        }
    }
    gate->wheel.function(gate->wheel.functor, &gate->op, keys, stack);
}

static bool find(void *library, const char *name, void *function) {
    void *address = dlsym(library, name);
    memcpy(function, (const void *)&address, sizeof address);
    return address != NULL;
}

static bool find_functions(void *torch) {
    return find(torch, "aoti_torch_get_dtype", (void *)&get_dtype) &&
           find(torch, "aoti_torch_get_device_type", (void *)&get_device_type) &&
           find(torch, "aoti_torch_grad_mode_is_enabled", (void *)&is_grad_enabled) &&
           find(torch, "_ZN3c1010Dispatcher13realSingletonEv", (void *)&dispatcher) &&
           find(torch, "_ZN3c1010Dispatcher17findSchemaOrThrowEPKcS2_", (void *)&find_operator) &&
           find(torch,
                "_ZNK3c104impl13OperatorEntry25computeDispatchTableEntryERKNS_10DispatcherENS_"
                "11DispatchKeyE",
                (void *)&registered_kernel) &&
           find(torch, "_ZN3c104impl13OperatorEntry24updateDispatchTableFull_ERKNS_10DispatcherE",
                (void *)&rewrite_table);
}

static Kernel *find_entry(OperatorHandle op, const Kernel *cure) {
    void **words = (void **)op.entry;
    for (int i = 0; i < SEARCHED_WORDS; i++) {
        Kernel *entry = (Kernel *)&words[i];
        if (entry->functor == cure->functor &&
            (entry->function == cure->function || entry->function == pass_gate)) {
            return entry;
        }
    }
    return NULL;
}

/* Gives `entry`, or null if there is no room. */
static Kernel *put(Kernel *entry, const Gate *wanted) {
    Gate *gate = gate_of(wanted->cure.functor);
    if (entry == NULL || gate_count == MAX_GATES - 1) {
        return NULL;
    }
    if (gate->cure.functor == NULL) {
        *gate = *wanted;
        gate_count++;
    }
    atomic_thread_fence(memory_order_release);
    entry->function = pass_gate;
    return entry;
}

/* Each of these is about an operator that exists, and gives null if it fails. Callers hold the GIL,
 * and free no kernel. */

/* The registration that the table's entry for `key` is a copy of. */
EXPORTED Kernel *pyacl_private_find_kernel(void *torch, const char *name, const char *overload,
                                           uint16_t key) {
    if (!find_functions(torch)) {
        return NULL;
    }
    return registered_kernel(find_operator(dispatcher(), name, overload).entry, dispatcher(), key);
}

/* `cure` is in the operator's table. From now on it gets a call only if a condition holds. */
EXPORTED Kernel *pyacl_private_put_gate(void *torch, const char *name, const char *overload,
                                        const Kernel *cure, const Kernel *wheel, int arguments,
                                        const Condition *conditions, int count) {
    if (count > MAX_CONDITIONS || !find_functions(torch)) {
        return NULL;
    }
    OperatorHandle op = find_operator(dispatcher(), name, overload);
    Gate gate = {.cure = *cure, .wheel = *wheel, .op = op, .arguments = arguments, .count = count};
    memcpy(gate.conditions, conditions, (size_t)count * sizeof *conditions);
    return put(find_entry(op, cure), &gate);
}

/* From now on `kept` gets the calls of the operator `alias`, whose only kernel is `placeholder`. */
EXPORTED Kernel *pyacl_private_keep_kernel(void *torch, const char *name, const char *overload,
                                           const Kernel *kept, const char *alias,
                                           Kernel *placeholder) {
    if (!find_functions(torch)) {
        return NULL;
    }
    OperatorHandle op = find_operator(dispatcher(), name, overload);
    Kernel *result = put(placeholder, &(Gate){.cure = *placeholder, .wheel = *kept, .op = op});
    rewrite_table(find_operator(dispatcher(), alias, "").entry, dispatcher());
    return result;
}
