/* ATB's parameter structs, and the entry of ops/atb/atb.toml that each setting stands for. */
#pragma once

#include "exec/atb/structures.h"
#include "plan/operator.h"

typedef struct AtbKind AtbKind;

extern const AtbKind atb_linear, atb_rope, atb_reshape_and_cache, atb_elewise, atb_rms_norm,
    atb_group_topk, atb_paged_attention, atb_self_attention;

enum { ATB_MAX_PARAMETER_BYTES = 80 };

/* A copy of the caller's struct. */
typedef struct AtbSetting {
    const AtbKind *kind;
    char bytes[ATB_MAX_PARAMETER_BYTES];
} AtbSetting;

const char *atb_kind_name(const AtbKind *kind);

Status atb_setting_copy(const AtbKind *kind, const void *param, AtbSetting *setting);

/* Gives what atb_plan takes, or refuses a setting that is not implemented. */
Status atb_unpack(const AtbSetting *setting, const AtbPack *pack, const Operator **op,
                  Argument *arguments);
