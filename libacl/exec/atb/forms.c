/* The offsets are those at which the torch_npu wheel's values were seen to arrive. */
#include "exec/atb/forms.h"

#include "base/host_range.h"
#include "exec/atb/capture.h"

#include <stdio.h>
#include <string.h>

enum { MAX_SELECTORS = 4, NOT_ZERO = INT32_MIN };

typedef struct Field {
    const char *name; /* an entry's argument of this name gets its value */
    int offset;
    enum { BYTE, UINT16, INT32, FLOAT32 } type;
    bool is_fixed; /* only `value` is implemented */
    double value;
} Field;

#define FREE(name, offset, type) {name, offset, type, false, 0}
#define FIXED(name, offset, type, value) {name, offset, type, true, value}

/* A field that the wheel always leaves at zero, so that its name or its very place is not known. */
#define ZERO(offset, type) FIXED("the field at byte " #offset, offset, type, 0)

typedef struct Form {
    const Operator *op;
    int32_t selectors[MAX_SELECTORS];
} Form;

struct AtbKind {
    const char *name;
    int selector_count; /* so many of the first fields choose the form */
    const Field *fields;
    const Form *forms;
};

#define FIELDS(...) ((const Field[]){__VA_ARGS__, {0}})
#define FORMS(...) ((const Form[]){__VA_ARGS__, {0}})

extern const Operator atb_operator_Linear, atb_operator_Rope, atb_operator_ReshapeAndCache,
    atb_operator_ReshapeAndCacheSiso, atb_operator_ReshapeAndCacheNz, atb_operator_Quantize,
    atb_operator_RmsNormQuant, atb_operator_GroupTopk, atb_operator_GroupTopkOfSums,
    atb_operator_PagedAttention, atb_operator_PagedAttentionAlibi, atb_operator_PagedAttentionMla,
    atb_operator_PagedAttentionQuant, atb_operator_PagedAttentionSplitfuse,
    atb_operator_PagedAttentionCausal, atb_operator_SelfAttention, atb_operator_SelfAttentionMasked,
    atb_operator_SelfAttentionAlibi, atb_operator_SelfAttentionCausal,
    atb_operator_SelfAttentionPrefix;

const AtbKind atb_linear = {"LinearOperation", 0,
                            FIELDS(FREE("transposeA", 0, BYTE), FREE("transposeB", 1, BYTE),
                                   FIXED("hasBias", 2, BYTE, 0), FIXED("outDataType", 4, INT32, -1),
                                   FIXED("enAccum", 8, BYTE, 1)),
                            FORMS({&atb_operator_Linear, {0}})};

const AtbKind atb_rope = {"RopeOperation", 0, FIELDS(FREE("rotaryCoeff", 0, INT32), ZERO(4, INT32)),
                          FORMS({&atb_operator_Rope, {0}})};

const AtbKind atb_reshape_and_cache = {
    "ReshapeAndCacheOperation", 1,
    FIELDS(FREE("kvCacheCfg", 4, INT32), FIXED("compressType", 0, INT32, 0)),
    FORMS({&atb_operator_ReshapeAndCache, {0}}, {&atb_operator_ReshapeAndCacheSiso, {1}},
          {&atb_operator_ReshapeAndCacheNz, {2}})};

const AtbKind atb_elewise = {"ElewiseOperation", 1,
                             FIELDS(FREE("elewiseType", 0, INT32),
                                    FIXED("inputScale", 4, FLOAT32, 1), ZERO(8, BYTE),
                                    ZERO(12, INT32)),
                             FORMS({&atb_operator_Quantize, {17}})};

const AtbKind atb_rms_norm = {"RmsNormOperation", 2,
                              FIELDS(FREE("layerType", 0, INT32), FREE("quantType", 8, INT32),
                                     FREE("epsilon", 12, FLOAT32), ZERO(24, BYTE), ZERO(28, INT32),
                                     ZERO(32, INT32), ZERO(36, INT32)),
                              FORMS({&atb_operator_RmsNormQuant, {1, 2}})};

const AtbKind atb_group_topk = {
    "GroupTopkOperation", 1,
    FIELDS(FREE("groupMultiFlag", 8, UINT16), FREE("groupNum", 0, INT32), FREE("k", 4, INT32),
           FREE("n", 10, UINT16)),
    FORMS({&atb_operator_GroupTopk, {0}}, {&atb_operator_GroupTopkOfSums, {1}})};

const AtbKind atb_paged_attention = {
    "PagedAttentionOperation", 4,
    FIELDS(FREE("calcType", 36, INT32), FREE("maskType", 12, INT32), FREE("quantType", 20, INT32),
           FREE("mlaVHeadSize", 48, INT32), FREE("headNum", 0, INT32), FREE("qkScale", 4, FLOAT32),
           FREE("kvHeadNum", 8, INT32), FREE("outDataType", 24, INT32), ZERO(16, BYTE),
           ZERO(28, BYTE), ZERO(32, INT32), ZERO(40, INT32), ZERO(44, INT32)),
    FORMS({&atb_operator_PagedAttention, {0, 0, 0, 0}},
          {&atb_operator_PagedAttentionAlibi, {0, 2, 0, 0}},
          {&atb_operator_PagedAttentionQuant, {0, 0, 3, 0}},
          {&atb_operator_PagedAttentionMla, {0, 0, 0, NOT_ZERO}},
          {&atb_operator_PagedAttentionSplitfuse, {1, 3, 0, 0}},
          {&atb_operator_PagedAttentionCausal, {1, 5, 0, 0}})};

const AtbKind atb_self_attention = {
    "SelfAttentionOperation", 3,
    FIELDS(FREE("calcType", 32, INT32), FREE("maskType", 52, INT32), FREE("isTriuMask", 28, INT32),
           FREE("headNum", 8, INT32), FREE("kvHeadNum", 12, INT32), FREE("qkScale", 20, FLOAT32),
           FREE("kernelType", 36, INT32), FIXED("outDataType", 4, INT32, -1),
           FIXED("qScale", 16, FLOAT32, 1), ZERO(0, INT32), ZERO(24, BYTE), ZERO(40, INT32),
           ZERO(44, INT32), ZERO(48, INT32), ZERO(56, INT32), ZERO(60, INT32), ZERO(64, INT32),
           ZERO(68, INT32), ZERO(72, BYTE), ZERO(76, INT32)),
    FORMS({&atb_operator_SelfAttention, {3, 0, 0}}, {&atb_operator_SelfAttentionMasked, {3, 1, 0}},
          {&atb_operator_SelfAttentionAlibi, {3, 2, 1}},
          {&atb_operator_SelfAttentionCausal, {3, 3, 1}},
          {&atb_operator_SelfAttentionPrefix, {4, 3, 1}})};

const char *atb_kind_name(const AtbKind *kind) {
    return kind->name;
}

static size_t field_size(const Field *field) {
    return field->type == BYTE ? 1 : field->type == UINT16 ? 2 : 4;
}

Status atb_setting_copy(const AtbKind *kind, const void *param, AtbSetting *setting) {
    size_t size = 0;
    for (const Field *field = kind->fields; field->name != NULL; field++) {
        size = (size_t)max_i64((int64_t)size, field->offset + (int64_t)field_size(field));
    }
    TRY(host_range_require("param", param, size));
    setting->kind = kind;
    memcpy(setting->bytes, param, size);
    return ACL_SUCCESS;
}

static double value_of(const AtbSetting *setting, const Field *field) {
    union {
        int32_t integer;
        float real;
    } value = {0};
    memcpy(&value, &setting->bytes[field->offset], field_size(field));
    return field->type == FLOAT32 ? (double)value.real : (double)value.integer;
}

static Status choose_form(const AtbSetting *setting, const Operator **op) {
    const AtbKind *kind = setting->kind;
    for (const Field *field = kind->fields; field->name != NULL; field++) {
        if (field->is_fixed && value_of(setting, field) != field->value) {
            return INVALID("%s is %.10g, which is not implemented; use %g", field->name,
                           value_of(setting, field), field->value);
        }
    }
    for (const Form *form = kind->forms; form->op != NULL; form++) {
        bool fits = true;
        for (int i = 0; i < kind->selector_count; i++) {
            double value = value_of(setting, &kind->fields[i]);
            fits &= form->selectors[i] == NOT_ZERO ? value != 0 : value == form->selectors[i];
        }
        if (fits) {
            *op = form->op;
            return ACL_SUCCESS;
        }
    }
    char text[MAX_SELECTORS * 48] = "";
    for (int i = 0, at = 0; i < kind->selector_count; i++) {
        at += snprintf(&text[at], sizeof text - (size_t)at, "%s is %.0f, ", kind->fields[i].name,
                       value_of(setting, &kind->fields[i]));
    }
    return INVALID("%swhich is not implemented; use a form that pyacl's manual lists for ATB",
                   text);
}

static Status read_number(const AtbSetting *setting, const Parameter *parameter,
                          Argument *argument) {
    for (const Field *field = setting->kind->fields; field->name != NULL; field++) {
        if (strcmp(field->name, parameter->name) == 0) {
            double value = value_of(setting, field);
            *argument = field->type == FLOAT32 ? (Argument){.real = value}
                                               : (Argument){.integer = (int64_t)value};
            return ACL_SUCCESS;
        }
    }
    return FAIL(ACL_ERROR_INTERNAL_ERROR, "no field is called %s; please report this",
                parameter->name);
}

static Status check_counts(const Operator *op, const AtbPack *pack) {
    uint64_t inputs = 0, outputs = 0;
    for (int i = 0; i < op->parameter_count; i++) {
        inputs += atb_is_tensor(&op->parameters[i]) && op->parameters[i].role != ROLE_OUT;
        outputs += op->parameters[i].role != ROLE_IN;
    }
    if (pack->inputs.count != inputs || pack->outputs.count != outputs) {
        return INVALID("the variant pack has %" PRIu64 " inputs and %" PRIu64 " outputs; pass "
                       "%" PRIu64 " and %" PRIu64,
                       pack->inputs.count, pack->outputs.count, inputs, outputs);
    }
    return ACL_SUCCESS;
}

static bool is_same(const AtbTensor *a, const AtbTensor *b) {
    return a->device == b->device && a->dtype == b->dtype && a->rank == b->rank &&
           (a->rank > MAX_RANK || memcmp(a->dims, b->dims, a->rank * sizeof *a->dims) == 0);
}

Status atb_unpack(const AtbSetting *setting, const AtbPack *pack, const Operator **op,
                  Argument *arguments) {
    TRY(choose_form(setting, op));
    TRY(check_counts(*op, pack));
    const AtbTensor *input = pack->inputs.items, *output = pack->outputs.items;
    for (int i = 0; i < (*op)->parameter_count; i++) {
        const Parameter *parameter = &(*op)->parameters[i];
        if (!atb_is_tensor(parameter)) {
            TRY(read_number(setting, parameter, &arguments[i]));
        } else if (parameter->role == ROLE_INOUT && !is_same(input, output++)) {
            return INVALID("%s is updated in place, but its output is another tensor; pass the "
                           "same one, contiguous and in the base format",
                           parameter->name);
        } else {
            arguments[i].handle = parameter->role == ROLE_OUT ? output++ : input++;
        }
    }
    return ACL_SUCCESS;
}
