/* Making and setting attributes. */
#include "base/alloc.h"
#include "exec/aclop/attributes.h"
#include "exec/enums.h"
#include "runtime/entry.h"

#include <string.h>

static void destroy_attr(Object *object) {
    for (Attribute *attribute = ((AttrObject *)object)->first, *next; attribute != NULL;
         attribute = next) {
        next = attribute->next;
        alloc_free(attribute);
    }
    alloc_free(object);
}

static Status create_attr(void **handle) {
    AttrObject *attr = alloc_zeroed(1, sizeof *attr);
    if (attr == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    object_init(&attr->object, destroy_attr);
    return handle_publish(&attr->object, HANDLE_OP_ATTR, handle);
}

aclopAttr *aclopCreateAttr(void) {
    void *handle = NULL;
    bool made = enter_call(__func__) == ACL_SUCCESS && create_attr(&handle) == ACL_SUCCESS;
    return made ? handle : NULL;
}

void aclopDestroyAttr(const aclopAttr *attr) {
    set_current_call(__func__);
    handle_destroy(attr, HANDLE_OP_ATTR, "attr");
}

static Status begin(AttributeKind kind, const char *attrName, int count, const void *values) {
    TRY(enter_call(attribute_setters[kind]));
    REQUIRE(attrName);
    if (count < 0) {
        return FAIL(ACL_ERROR_INVALID_PARAM, "%s is %d; pass 0 or more",
                    kind == ATTRIBUTE_LIST_LIST_INT ? "numLists" : "numValues", count);
    }
    if (count > 0) {
        REQUIRE(values);
    }
    return ACL_SUCCESS;
}

/* With room for its value. */
static Status make(AttributeKind kind, const char *name, int count, size_t size, Attribute **made) {
    size_t name_size = strlen(name) + 1;
    *made = alloc_bytes(sizeof **made + size + name_size);
    if (*made == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    **made = (Attribute){.kind = kind, .count = count, .value_size = size};
    memcpy((*made)->value + size, name, name_size);
    return ACL_SUCCESS;
}

/* Takes `made`, even on failure. */
static Status store(const aclopAttr *attr, Attribute *made) {
    LOCK_HANDLES();
    Object *object = NULL;
    Status status = handle_peek(attr, HANDLE_OP_ATTR, "attr", &object);
    if (status != ACL_SUCCESS) {
        alloc_free(made);
        return status;
    }
    Attribute **link = &((AttrObject *)object)->first;
    while (*link != NULL && strcmp(attribute_name(*link), attribute_name(made)) != 0) {
        link = &(*link)->next;
    }
    made->next = *link != NULL ? (*link)->next : NULL;
    alloc_free(*link);
    *link = made;
    return ACL_SUCCESS;
}

static Status set(const aclopAttr *attr, const char *name, AttributeKind kind, int count,
                  const void *values, size_t item_size) {
    TRY(begin(kind, name, count, values));
    for (int i = 0; i < count && (kind == ATTRIBUTE_DATA_TYPE || kind == ATTRIBUTE_LIST_DATA_TYPE);
         i++) {
        TRY(require_data_type(((const aclDataType *)values)[i],
                              kind == ATTRIBUTE_DATA_TYPE ? "attrValue" : "a member of values"));
    }
    Attribute *made = NULL;
    TRY(make(kind, name, count, (size_t)count * item_size, &made));
    if (count > 0) {
        memcpy(made->value, values, made->value_size);
    }
    for (int i = 0; i < count && (kind == ATTRIBUTE_BOOL || kind == ATTRIBUTE_LIST_BOOL); i++) {
        made->value[i] = (char)(made->value[i] != 0);
    }
    return store(attr, made);
}

aclError aclopSetAttrBool(aclopAttr *attr, const char *attrName, uint8_t attrValue) {
    return set(attr, attrName, ATTRIBUTE_BOOL, 1, &attrValue, sizeof attrValue);
}

aclError aclopSetAttrInt(aclopAttr *attr, const char *attrName, int64_t attrValue) {
    return set(attr, attrName, ATTRIBUTE_INT, 1, &attrValue, sizeof attrValue);
}

aclError aclopSetAttrFloat(aclopAttr *attr, const char *attrName, float attrValue) {
    return set(attr, attrName, ATTRIBUTE_FLOAT, 1, &attrValue, sizeof attrValue);
}

aclError aclopSetAttrString(aclopAttr *attr, const char *attrName, const char *attrValue) {
    ENTER();
    REQUIRE(attrValue);
    return set(attr, attrName, ATTRIBUTE_STRING, 1, attrValue, strlen(attrValue) + 1);
}

aclError aclopSetAttrDataType(aclopAttr *attr, const char *attrName, aclDataType attrValue) {
    return set(attr, attrName, ATTRIBUTE_DATA_TYPE, 1, &attrValue, sizeof attrValue);
}

aclError aclopSetAttrListBool(aclopAttr *attr, const char *attrName, int numValues,
                              const uint8_t *values) {
    return set(attr, attrName, ATTRIBUTE_LIST_BOOL, numValues, values, sizeof *values);
}

aclError aclopSetAttrListInt(aclopAttr *attr, const char *attrName, int numValues,
                             const int64_t *values) {
    return set(attr, attrName, ATTRIBUTE_LIST_INT, numValues, values, sizeof *values);
}

aclError aclopSetAttrListFloat(aclopAttr *attr, const char *attrName, int numValues,
                               const float *values) {
    return set(attr, attrName, ATTRIBUTE_LIST_FLOAT, numValues, values, sizeof *values);
}

aclError aclopSetAttrListDataType(aclopAttr *attr, const char *attrName, int numValues,
                                  const aclDataType *values) {
    return set(attr, attrName, ATTRIBUTE_LIST_DATA_TYPE, numValues, values, sizeof *values);
}

aclError aclopSetAttrListString(aclopAttr *attr, const char *attrName, int numValues,
                                const char *const *values) {
    TRY(begin(ATTRIBUTE_LIST_STRING, attrName, numValues, (const void *)values));
    size_t size = 0;
    for (int i = 0; i < numValues; i++) {
        if (values[i] == NULL) {
            return FAIL(ACL_ERROR_INVALID_PARAM, "values[%d] is null; pass a string", i);
        }
        size += strlen(values[i]) + 1;
    }
    Attribute *made = NULL;
    TRY(make(ATTRIBUTE_LIST_STRING, attrName, numValues, size, &made));
    char *next = made->value;
    for (int i = 0; i < numValues; i++) {
        size_t length = strlen(values[i]) + 1;
        memcpy(next, values[i], length);
        next += length;
    }
    return store(attr, made);
}

aclError aclopSetAttrListListInt(aclopAttr *attr, const char *attrName, int numLists,
                                 const int *numValues, const int64_t *const *values) {
    TRY(begin(ATTRIBUTE_LIST_LIST_INT, attrName, numLists, (const void *)values));
    int64_t words = numLists;
    for (int i = 0; i < numLists; i++) {
        REQUIRE(numValues);
        if (numValues[i] < 0) {
            return FAIL(ACL_ERROR_INVALID_PARAM, "numValues[%d] is %d; pass 0 or more", i,
                        numValues[i]);
        }
        if (numValues[i] > 0 && values[i] == NULL) {
            return FAIL(ACL_ERROR_INVALID_PARAM, "values[%d] is null; pass an array of %d", i,
                        numValues[i]);
        }
        words += numValues[i];
    }
    Attribute *made = NULL;
    size_t size = (size_t)saturating_mul(words, sizeof(int64_t));
    TRY(make(ATTRIBUTE_LIST_LIST_INT, attrName, numLists, size, &made));
    int64_t *lengths = (int64_t *)made->value, *next = lengths + numLists;
    for (int i = 0; i < numLists; i++) {
        lengths[i] = numValues[i];
        for (int j = 0; j < numValues[i]; j++) {
            *next++ = values[i][j];
        }
    }
    return store(attr, made);
}
