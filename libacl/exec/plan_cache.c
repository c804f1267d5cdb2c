#include "exec/plan_cache.h"

#include "exec/aclnn/descriptors.h"

bool plan_key_of(const Operator *op, const Argument *arguments, PlanKey *key) {
    for (int i = 0; op->cache != NULL && i < op->parameter_count; i++) {
        key->words[i] = arguments[i].integer;
    }
    return op->cache != NULL;
}

static bool is_unchanged(const TensorObject *tensor, const Binding *binding) {
    return !binding->is_pending && !tensor->was_resized && tensor->data == binding->address;
}

/* Descriptors may have been destroyed, or given another address or shape. */
static bool still_describes(const Executor *executor, const PlanKey *key) {
    const Operator *op = executor->op;
    const Binding *binding = executor->bindings;
    for (int i = 0; i < op->parameter_count; i++) {
        ParameterKind kind = op->parameters[i].kind;
        const void *handle = (const void *)(uintptr_t)key->words[i];
        if ((kind == PARAMETER_TENSOR || kind == PARAMETER_SCALAR) && handle != NULL) {
            const Object *object = handle_find(handle);
            if (object == NULL || (kind == PARAMETER_TENSOR &&
                                   !is_unchanged((const TensorObject *)object, binding))) {
                return false;
            }
        }
        binding += kind == PARAMETER_TENSOR;
    }
    return true;
}

Executor *plan_cache_find(const Operator *op, const PlanKey *key) {
    handles_lock();
    Executor *executor = op->cache->executor;
    bool usable = executor != NULL && atomic_load(&executor->is_spent);
    for (int i = 0; usable && i < op->parameter_count; i++) {
        usable = op->cache->key.words[i] == key->words[i];
    }
    usable = usable && still_describes(executor, key);
    if (usable) {
        atomic_store_explicit(&executor->is_spent, false, memory_order_relaxed);
        object_retain(&executor->object);
    }
    handles_unlock();
    return usable ? executor : NULL;
}

void plan_cache_keep(Executor *executor, const PlanKey *key) {
    PlanCache *cache = executor->op->cache;
    object_retain(&executor->object);
    handles_lock();
    Executor *previous = cache->executor;
    *cache = (PlanCache){executor, *key};
    handles_unlock();
    if (previous != NULL) {
        object_release(&previous->object);
    }
}
