/* Reads "x: input float32, alpha: float, y: output". */
#include "exec/custom/custom.h"

#include <string.h>
#include <strings.h>

#define SPACES " \t\r\n"
#define BAD_SIGNATURE(...) FAIL(ACL_ERROR_INVALID_PARAM, "signature: " __VA_ARGS__)

static const struct {
    const char *word;
    ParameterKind kind;
    Role role;
} kinds[] = {
    {"input", PARAMETER_TENSOR, ROLE_IN},       {"inout", PARAMETER_TENSOR, ROLE_INOUT},
    {"output", PARAMETER_TENSOR, ROLE_OUT},     {"int", PARAMETER_INT, ROLE_IN},
    {"bool", PARAMETER_INT, ROLE_IN},           {"float", PARAMETER_REAL, ROLE_IN},
    {"string", PARAMETER_STRING, ROLE_IN},      {"ints", PARAMETER_INT_ARRAY, ROLE_IN},
    {"floats", PARAMETER_FLOAT_ARRAY, ROLE_IN}, {"bools", PARAMETER_BOOL_ARRAY, ROLE_IN},
};

bool is_identifier(const char *text) {
    for (const char *at = text; *at != '\0'; at++) {
        bool is_letter = ((*at | 0x20) >= 'a' && (*at | 0x20) <= 'z') || (*at & 0x80) != 0;
        if (!is_letter && *at != '_' && (at == text || *at < '0' || *at > '9')) {
            return false;
        }
    }
    return *text != '\0';
}

int signature_find(const Signature *signature, const char *name) {
    for (int i = 0; name != NULL && i < signature->count; i++) {
        if (strcmp(signature->parameters[i].name, name) == 0) {
            return i;
        }
    }
    return -1;
}

static Status read_kind(const char *word, Parameter *parameter) {
    for (size_t i = 0; word != NULL && i < COUNT_OF(kinds); i++) {
        if (strcasecmp(word, kinds[i].word) == 0) {
            parameter->kind = kinds[i].kind;
            parameter->role = kinds[i].role;
            return ACL_SUCCESS;
        }
    }
    return BAD_SIGNATURE("%s has the kind \"%s\"; use input, inout, output, int, float, bool, "
                         "string, ints, floats or bools",
                         parameter->name, word != NULL ? word : "");
}

static Status read_word(const char *word, Parameter *parameter, bool *is_strided) {
    if (strcasecmp(word, "optional") == 0) {
        parameter->optional = true;
        return ACL_SUCCESS;
    }
    if (parameter->kind != PARAMETER_TENSOR) {
        return BAD_SIGNATURE("%s is followed by \"%s\"; an attribute can only be optional",
                             parameter->name, word);
    }
    if (strcasecmp(word, "strided") == 0) {
        *is_strided = true;
        return ACL_SUCCESS;
    }
    for (DType dtype = 0; dtype < DT_COUNT; dtype++) {
        if (!dtype_is_packed(dtype) && strcasecmp(word, dtype_name(dtype)) == 0) {
            parameter->dtypes |= DTYPE_BIT(dtype);
            return ACL_SUCCESS;
        }
    }
    return BAD_SIGNATURE("%s is followed by \"%s\"; use optional, strided, or element types such "
                         "as float32 and int64, with spaces between them",
                         parameter->name, word);
}

static Status read_argument(char *text, Signature *signature) {
    char *rest = NULL;
    const char *name = strtok_r(text, ":" SPACES, &rest);
    if (name == NULL) {
        return ACL_SUCCESS;
    }
    int index = signature->count;
    if (index == CUSTOM_MAX_ARGUMENTS) {
        return BAD_SIGNATURE("%s is argument %d; declare at most %d", name, index + 1, index);
    }
    if (!is_identifier(name) || signature_find(signature, name) >= 0) {
        return BAD_SIGNATURE("an argument is named \"%s\"; give each a C identifier of its own",
                             name);
    }
    Parameter *parameter = &signature->parameters[index];
    parameter->name = name;
    const char *word = strtok_r(NULL, ":" SPACES, &rest);
    TRY(read_kind(word, parameter));
    parameter->dtypes = strcasecmp(word, "bool") == 0 ? DTYPE_BIT(DT_BOOL) : 0;
    while ((word = strtok_r(NULL, SPACES, &rest)) != NULL) {
        TRY(read_word(word, parameter, &signature->is_strided[index]));
    }
    if (parameter->dtypes == 0) {
        parameter->dtypes = UNPACKED_DTYPES;
    }
    signature->count++;
    return ACL_SUCCESS;
}

/* aclSetTensorAddr and aclopExecuteV2 both count inputs first. */
static Status require_outputs_last(const Signature *signature) {
    const char *output = NULL;
    for (int i = 0; i < signature->count; i++) {
        const Parameter *parameter = &signature->parameters[i];
        if (parameter->role == ROLE_OUT) {
            output = parameter->name;
        } else if (parameter->kind == PARAMETER_TENSOR && output != NULL) {
            return BAD_SIGNATURE("%s comes after the output %s; put the outputs last",
                                 parameter->name, output);
        }
    }
    return ACL_SUCCESS;
}

Status signature_parse(char *text, Signature *signature) {
    *signature = (Signature){0};
    while (text != NULL) {
        TRY(read_argument(strsep(&text, ","), signature));
    }
    signature->parameters[signature->count] = (Parameter){.name = "", .kind = PARAMETER_INT};
    return require_outputs_last(signature);
}
