/* One call of an operator, and its text: the operator's name, and a word for each argument.
 *
 *     aclnnAdd float32[2,3]/1 int64[3]<0,9> float64[]{0.5} ?float32[2,3]
 *
 * An argument is `-` (null), a number, `[1,2]`, `"text"`, a tensor or scalar, or a list of those
 * between the words `(` and `)`. A tensor is a type and a shape, with any of:
 *
 *     ?  !     in front: the operator infers its type and shape, or only its shape, if it can
 *     /N /[..] layout number N (0 is row-major, and 1 is all strides 0), or these strides
 *     +N ^N    starts N elements, or N bytes, into its storage
 *     @N       shares the storage of the call's Nth value, counting `(` and from 1
 *     #N       has the aclFormat N
 *     {..}     has these values, repeated
 *     <A,B>    has random values from A up to B
 *     ~N       has wild values among them, from the seed N; with 1, every byte is random */
#pragma once

#include "aclnn/acl_meta.h"
#include "target.h"

/* The table, which table.py makes from the spec. */

typedef enum Kind {
    TENSOR,
    TENSOR_LIST,
    SCALAR,
    SCALAR_LIST,
    INT_ARRAY,
    FLOAT_ARRAY,
    BOOL_ARRAY,
    DTYPE,
    STRING,
    INT,
    BOOL,
    REAL,
} Kind;

/* UPDATED is INOUT for a single operator that does not list it among its outputs. */
typedef enum Role { IN, OUT, INOUT, UPDATED, ATTRIBUTE } Role;

typedef struct Parameter {
    const char *name;
    Kind kind;
    Role role;
} Parameter;

typedef union Given {
    void *handle;
    const char *string;
    int64_t integer;
    double real;
} Given;

typedef struct Operator {
    const char *name;
    const Parameter *parameters;
    int parameter_count;
    /* Both are null for a single operator. */
    aclnnStatus (*plan)(const Given *given, uint64_t *size, aclOpExecutor **executor);
    aclnnStatus (*launch)(void *workspace, uint64_t size, aclOpExecutor *executor, void *stream);
} Operator;

extern const Operator operators[]; /* sorted by name */
extern const int operator_count;

/* A call. */

typedef struct Type {
    const char *name;
    aclDataType acl;
    int size;
} Type;

enum { TYPE_COUNT = 19, MAX_NUMBERS = 20, MAX_VALUES = 80 };

extern const Type types[TYPE_COUNT];

/* Holds every int64_t and every double. */
typedef long double Number;

typedef struct Numbers {
    int count;
    Number at[MAX_NUMBERS];
} Numbers;

typedef enum Form { FORM_NULL, FORM_NUMBER, FORM_ARRAY, FORM_TEXT, FORM_TENSOR, FORM_LIST } Form;
typedef enum Inference { STATED, INFER_SHAPE, INFER_ALL } Inference;

typedef struct Value {
    const Parameter *parameter;
    bool is_member; /* of the last list before it */
    Form form;
    Numbers numbers; /* the number, the array or the shape */
    char text[24];
    const Type *type;
    Inference inference;
    int64_t layout, offset, misalignment, sharing, format, wildness;
    Numbers strides, data, range;
} Value;

static inline bool is_tensor(const Value *value) {
    return value->form == FORM_TENSOR && value->parameter->kind <= TENSOR_LIST;
}

typedef struct Call {
    const Operator *op;
    int count;
    Value values[MAX_VALUES];
} Call;

/* Zero, or empty, in the form that the parameter takes. */
void value_init(Value *value, const Parameter *parameter, bool is_member);

/* The nearest value; 0 for NaN. */
int64_t integer_of(Number number);

/* False if the text is no call, or does not suit its operator's parameters. */
bool call_read(Call *call, const uint8_t *data, size_t size);

/* Gives the text's length, or 0 if it does not fit. */
size_t call_write(const Call *call, char *text, size_t capacity);

void call_mutate(Call *call, Random *random);

/* A number at which something tends to go wrong. */
Number wild_integer(Random *random);
Number wild_real(Random *random);
