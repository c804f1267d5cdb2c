/* An operator that is called by name, with numbered inputs and outputs and named attributes. */
#pragma once

#include "plan/operator.h"

/* Where a parameter's argument comes from. Inputs, and outputs, are in their parameters' order. */
typedef enum Source {
    /* The next input or output, by its role; with ROLE_INOUT one of each, at one address. A list
     * takes all that the others leave. An input that is not a tensor is read when planning. */
    FROM_OPERAND,
    FROM_INPUT,   /* with ROLE_INOUT, an input for which no output stands */
    FROM_STORAGE, /* an operand, as one axis of all the elements of its storage */
    FROM_ATTRIBUTE,
    FROM_ALL_ATTRIBUTES, /* `handle` is the first Attribute or null, and lasts as the plan does */
} Source;

// NOLINTNEXTLINE(bugprone-tagged-union-member-count): the parameter's kind is the tag
typedef struct Origin {
    Source source;
    Argument fallback; /* for an optional parameter that is left out */
} Origin;

typedef struct SingleType {
    Operator op;           /* its name is the type's */
    const Origin *origins; /* one a parameter; null if all are FROM_OPERAND */

    /* If set, it first narrows storages to the views that the plan uses, so that bounds and
     * overlaps are judged on those. */
    Status (*narrow)(const Argument *arguments);

    bool is_pointwise; /* it does the same wherever an element lies */
    bool converts;     /* it copies its one input to its one output, in another format */
} SingleType;

enum { SINGLE_MAX_PARAMETERS = 40 };

typedef enum AttributeKind {
    ATTRIBUTE_BOOL,      /* bool */
    ATTRIBUTE_INT,       /* int64_t */
    ATTRIBUTE_FLOAT,     /* float */
    ATTRIBUTE_STRING,    /* characters and a null */
    ATTRIBUTE_DATA_TYPE, /* aclDataType */
    ATTRIBUTE_LIST_BOOL, /* `count` of the same, as are the next four */
    ATTRIBUTE_LIST_INT,
    ATTRIBUTE_LIST_FLOAT,
    ATTRIBUTE_LIST_STRING,
    ATTRIBUTE_LIST_DATA_TYPE,
    ATTRIBUTE_LIST_LIST_INT, /* `count` lengths and then all the entries, each an int64_t */
} AttributeKind;

typedef struct Attribute {
    struct Attribute *next;
    AttributeKind kind;
    int64_t count;
    size_t value_size;
    _Alignas(8) char value[]; /* the name follows */
} Attribute;

static inline const char *attribute_name(const Attribute *attribute) {
    return attribute->value + attribute->value_size;
}
