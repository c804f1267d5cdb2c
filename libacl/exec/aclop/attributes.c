#include "exec/aclop/attributes.h"

#include <string.h>

const char *const attribute_setters[] = {
    [ATTRIBUTE_BOOL] = "aclopSetAttrBool",
    [ATTRIBUTE_INT] = "aclopSetAttrInt",
    [ATTRIBUTE_FLOAT] = "aclopSetAttrFloat",
    [ATTRIBUTE_STRING] = "aclopSetAttrString",
    [ATTRIBUTE_DATA_TYPE] = "aclopSetAttrDataType",
    [ATTRIBUTE_LIST_BOOL] = "aclopSetAttrListBool",
    [ATTRIBUTE_LIST_INT] = "aclopSetAttrListInt",
    [ATTRIBUTE_LIST_FLOAT] = "aclopSetAttrListFloat",
    [ATTRIBUTE_LIST_STRING] = "aclopSetAttrListString",
    [ATTRIBUTE_LIST_DATA_TYPE] = "aclopSetAttrListDataType",
    [ATTRIBUTE_LIST_LIST_INT] = "aclopSetAttrListListInt",
};

Status attributes_clone(Arena *arena, const Attribute *first, const Attribute **copy) {
    Attribute *head = NULL, **link = &head;
    for (const Attribute *attribute = first; attribute != NULL; attribute = attribute->next) {
        size_t size =
            sizeof *attribute + attribute->value_size + strlen(attribute_name(attribute)) + 1;
        char *bytes;
        ARENA_NEW(arena, bytes, size);
        *link = memcpy(bytes, attribute, size);
        link = &(*link)->next;
    }
    *copy = head;
    return ACL_SUCCESS;
}

Status attributes_copy(Arena *arena, const aclopAttr *handle, const char *argument,
                       const Attribute **first) {
    *first = NULL;
    if (handle == NULL) {
        return ACL_SUCCESS;
    }
    LOCK_HANDLES();
    Object *object = NULL;
    TRY(handle_peek(handle, HANDLE_OP_ATTR, argument, &object));
    return attributes_clone(arena, ((AttrObject *)object)->first, first);
}

static AttributeKind kind_for(const Parameter *parameter) {
    switch (parameter->kind) {
    case PARAMETER_INT:
        return parameter->dtypes == DTYPE_BIT(DT_BOOL) ? ATTRIBUTE_BOOL : ATTRIBUTE_INT;
    case PARAMETER_REAL:
        return ATTRIBUTE_FLOAT;
    case PARAMETER_DTYPE:
        return ATTRIBUTE_DATA_TYPE;
    case PARAMETER_BOOL_ARRAY:
        return ATTRIBUTE_LIST_BOOL;
    case PARAMETER_INT_ARRAY:
        return ATTRIBUTE_LIST_INT;
    case PARAMETER_FLOAT_ARRAY:
        return ATTRIBUTE_LIST_FLOAT;
    default:
        return ATTRIBUTE_STRING;
    }
}

static Status read_dtype(const Parameter *parameter, int64_t given, DType *dtype) {
    *dtype = given == (int)given ? dtype_from_acl((aclDataType)given) : DT_NONE;
    if (*dtype == DT_NONE) {
        return INVALID_ARGUMENT(parameter->name,
                                "is %" PRId64 "; use an aclDataType such as ACL_FLOAT", given);
    }
    return dtype_require(*dtype, parameter->dtypes, parameter->name);
}

Status attribute_read(Arena *arena, const Attribute *first, const Parameter *parameter,
                      Argument *argument) {
    const Attribute *found = first;
    while (found != NULL && strcmp(attribute_name(found), parameter->name) != 0) {
        found = found->next;
    }
    AttributeKind wanted = kind_for(parameter);
    if (found == NULL) {
        return parameter->optional ? ACL_SUCCESS
                                   : FAIL(ACL_ERROR_OP_ATTR_NOT_MATCH,
                                          "the attribute %s is missing; set it with %s",
                                          parameter->name, attribute_setters[wanted]);
    }
    const void *value = found->value;
    /* Clients also give an element type by its number. */
    if (wanted == ATTRIBUTE_DATA_TYPE && found->kind == ATTRIBUTE_INT) {
        return read_dtype(parameter, *(const int64_t *)value, &argument->dtype);
    }
    if (found->kind != wanted) {
        return FAIL(ACL_ERROR_OP_ATTR_NOT_MATCH, "the attribute %s was set with %s; use %s",
                    parameter->name, attribute_setters[found->kind], attribute_setters[wanted]);
    }
    switch (wanted) {
    case ATTRIBUTE_BOOL:
        argument->integer = *(const bool *)value;
        return ACL_SUCCESS;
    case ATTRIBUTE_INT:
        argument->integer = *(const int64_t *)value;
        return ACL_SUCCESS;
    case ATTRIBUTE_FLOAT:
        argument->real = *(const float *)value;
        return ACL_SUCCESS;
    case ATTRIBUTE_DATA_TYPE:
        return read_dtype(parameter, *(const aclDataType *)value, &argument->dtype);
    default:
        break;
    }
    char *copy;
    ARENA_NEW(arena, copy, found->value_size);
    memcpy(copy, value, found->value_size);
    /* The three kinds of array are laid out alike. */
    *argument = wanted == ATTRIBUTE_STRING ? (Argument){.string = copy}
                                           : (Argument){.ints = {(void *)copy, found->count}};
    return ACL_SUCCESS;
}
