#include "call.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const Type types[TYPE_COUNT] = {
    {"float32", ACL_FLOAT, 4},
    {"float16", ACL_FLOAT16, 2},
    {"bfloat16", ACL_BF16, 2},
    {"float64", ACL_DOUBLE, 8},
    {"int64", ACL_INT64, 8},
    {"int32", ACL_INT32, 4},
    {"bool", ACL_BOOL, 1},
    {"uint8", ACL_UINT8, 1},
    {"int8", ACL_INT8, 1},
    {"int16", ACL_INT16, 2},
    {"complex64", ACL_COMPLEX64, 8},
    {"complex128", ACL_COMPLEX128, 16},
    {"uint16", ACL_UINT16, 2},
    {"uint32", ACL_UINT32, 4},
    {"uint64", ACL_UINT64, 8},
    {"complex32", ACL_COMPLEX32, 4},
    {"float8_e5m2", ACL_FLOAT8_E5M2, 1},
    {"float8_e4m3fn", ACL_FLOAT8_E4M3FN, 1},
    {"int4", ACL_INT4, 1},
};

int64_t integer_of(Number number) {
    if (isnan(number)) {
        return 0;
    }
    return number >= 0x1p63L ? INT64_MAX : number <= -0x1p63L ? INT64_MIN : (int64_t)number;
}

/* A tensor's options that are one integer, each after its sign. */
static const struct {
    char sign;
    size_t member;
    int64_t usual;
} options[] = {
    {'/', offsetof(Value, layout), 0},
    {'+', offsetof(Value, offset), 0},
    {'^', offsetof(Value, misalignment), 0},
    {'@', offsetof(Value, sharing), 0},
    {'#', offsetof(Value, format), ACL_FORMAT_ND},
    {'~', offsetof(Value, wildness), 0},
};

#define OPTION(value, i) (*(int64_t *)((char *)(value) + options[i].member))

/* Reading */

/* From the opening bracket on. Gives the rest of the text, or null. */
static char *read_numbers(char *text, char closing, Numbers *numbers) {
    numbers->count = 0;
    for (text++; *text != closing; text += *text == ',') {
        char *start = text;
        Number number = strtold(start, &text);
        if (text == start || numbers->count == MAX_NUMBERS) {
            return NULL;
        }
        numbers->at[numbers->count++] = number;
    }
    return text + 1;
}

static char *read_option(char *text, Value *value) {
    if (text[0] == '/' && text[1] == '[') {
        return read_numbers(text + 1, ']', &value->strides);
    }
    if (*text == '{' || *text == '<') {
        return *text == '{' ? read_numbers(text, '}', &value->data)
                            : read_numbers(text, '>', &value->range);
    }
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        if (*text == options[i].sign) {
            OPTION(value, i) = strtoll(text + 1, &text, 10);
            return text;
        }
    }
    return NULL;
}

static bool read_tensor(char *word, Value *value) {
    value->inference = *word == '?' ? INFER_ALL : *word == '!' ? INFER_SHAPE : STATED;
    word += value->inference != STATED;
    size_t length = strcspn(word, "[");
    for (const Type *type = types; type < types + TYPE_COUNT && word[length] == '['; type++) {
        if (strncmp(type->name, word, length) == 0 && type->name[length] == '\0') {
            value->type = type;
            word = read_numbers(word + length, ']', &value->numbers);
            while (word != NULL && *word != '\0') {
                word = read_option(word, value);
            }
            return word != NULL;
        }
    }
    return false;
}

static Form form_of(Kind kind, bool is_member) {
    switch (kind) {
    case TENSOR_LIST:
    case SCALAR_LIST:
        return is_member ? FORM_TENSOR : FORM_LIST;
    case TENSOR:
    case SCALAR:
        return FORM_TENSOR;
    case INT_ARRAY:
    case FLOAT_ARRAY:
    case BOOL_ARRAY:
        return FORM_ARRAY;
    case STRING:
        return FORM_TEXT;
    default:
        return FORM_NUMBER;
    }
}

void value_init(Value *value, const Parameter *parameter, bool is_member) {
    *value = (Value){.parameter = parameter,
                     .is_member = is_member,
                     .form = form_of(parameter->kind, is_member),
                     .type = types,
                     .format = ACL_FORMAT_ND};
    value->numbers.count = value->form == FORM_NUMBER;
}

static bool read_value(char *word, Value *value) {
    if (strcmp(word, "-") == 0) {
        value->form = FORM_NULL;
        return true;
    }
    char *rest = word;
    switch (value->form) {
    case FORM_TENSOR:
        return read_tensor(word, value);
    case FORM_ARRAY:
        return *word == '[' && read_numbers(word, ']', &value->numbers) != NULL;
    case FORM_TEXT:
        snprintf(value->text, sizeof value->text, "%.*s", (int)strcspn(word + 1, "\""), word + 1);
        return *word == '"';
    case FORM_LIST:
        return *word == '(';
    default:
        value->numbers.at[0] = strtold(word, &rest);
        return *rest == '\0';
    }
}

static int compare_name(const void *name, const void *op) {
    return strcmp(name, ((const Operator *)op)->name);
}

bool call_read(Call *call, const uint8_t *data, size_t size) {
    char text[8192], *rest = NULL;
    if (size >= sizeof text) {
        return false;
    }
    memcpy(text, data, size);
    text[size] = '\0';
    char *word = strtok_r(text, " \n", &rest);
    call->op = bsearch(word != NULL ? word : "", operators, (size_t)operator_count,
                       sizeof *operators, compare_name);
    call->count = 0;
    int done = 0;
    bool in_list = false;
    while (call->op != NULL && (word = strtok_r(NULL, " \n", &rest)) != NULL) {
        if (done == call->op->parameter_count || call->count == MAX_VALUES) {
            return false;
        }
        if (in_list && *word == ')') {
            in_list = false;
        } else {
            Value *value = &call->values[call->count++];
            value_init(value, &call->op->parameters[done], in_list);
            if (!read_value(word, value)) {
                return false;
            }
            in_list |= value->form == FORM_LIST;
        }
        done += !in_list;
    }
    return call->op != NULL && done == call->op->parameter_count;
}

/* Writing */

static void write_numbers(FILE *file, const char *opening, const Numbers *numbers,
                          const char *closing) {
    fputs(opening, file);
    for (int i = 0; i < numbers->count; i++) {
        Number number = numbers->at[i];
        fputs(i > 0 ? "," : "", file);
        if (number == (Number)integer_of(number) && !(number == 0 && signbit(number))) {
            fprintf(file, "%lld", (long long)number);
        } else {
            fprintf(file, "%.9g", (double)number);
        }
    }
    fputs(closing, file);
}

static void write_tensor(FILE *file, const Value *value) {
    fputs((const char *[]){"", "!", "?"}[value->inference], file);
    fputs(value->type->name, file);
    write_numbers(file, "[", &value->numbers, "]");
    if (value->strides.count > 0) {
        write_numbers(file, "/[", &value->strides, "]");
    }
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        if (OPTION(value, i) != options[i].usual) {
            fprintf(file, "%c%lld", options[i].sign, (long long)OPTION(value, i));
        }
    }
    if (value->data.count > 0) {
        write_numbers(file, "{", &value->data, "}");
    } else if (value->range.count > 0) {
        write_numbers(file, "<", &value->range, ">");
    }
}

size_t call_write(const Call *call, char *text, size_t capacity) {
    FILE *file = fmemopen(text, capacity, "w");
    fputs(call->op->name, file);
    for (const Value *value = call->values, *end = value + call->count; value < end; value++) {
        fputs(" ", file);
        if (value->form == FORM_TENSOR) {
            write_tensor(file, value);
        } else if (value->form == FORM_TEXT) {
            fprintf(file, "\"%s\"", value->text);
        } else if (value->form == FORM_NULL || value->form == FORM_LIST) {
            fputs(value->form == FORM_NULL ? "-" : "(", file);
        } else {
            bool is_array = value->form == FORM_ARRAY;
            write_numbers(file, is_array ? "[" : "", &value->numbers, is_array ? "]" : "");
        }
        bool ends_list = value + 1 == end || !value[1].is_member;
        fputs((value->is_member || value->form == FORM_LIST) && ends_list ? " )" : "", file);
    }
    size_t length = (size_t)ftell(file);
    return fclose(file) == 0 && length < capacity ? length : 0;
}
