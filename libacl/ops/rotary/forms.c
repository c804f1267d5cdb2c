/* The forms of rotary position embedding that serving uses: queries and keys in one call. */
#include "engines/map/stage.h"
#include "ops/indexing/lookup.h"
#include "ops/rotary/rotary.h"
#include "plan/arguments.h"
#include "plans_rotary.h"
#include "tensor/view.h"

#include <string.h>

enum { LAYOUT_BSND = 1, LAYOUT_TND = 4 };
enum { SECTIONS_IN_TURN, SECTIONS_INTERLEAVED };

Status plan_apply_rotary_pos_emb(Plan *plan, const ApplyRotaryPosEmbArguments *args) {
    const char *mode = args->rotary_mode != NULL ? args->rotary_mode : "half";
    Pairing pairing = strcmp(mode, "half") == 0 ? PAIR_HALVES : PAIR_NEIGHBOURS;
    if (pairing == PAIR_NEIGHBOURS && strcmp(mode, "interleave") != 0) {
        return INVALID("rotaryMode is \"%.40s\"; use \"half\" or \"interleave\"", mode);
    }
    if (args->layout < LAYOUT_BSND || args->layout > LAYOUT_TND) {
        return INVALID("layout is %" PRId64 "; use 1 for BSND, 2 for SBND, 3 for BNSD or 4 for TND",
                       args->layout);
    }
    int rank = args->layout == LAYOUT_TND ? 3 : 4;
    const Tensor *operands[] = {args->query, args->key, args->cos, args->sin};
    for (size_t i = 0; i < COUNT_OF(operands); i++) {
        TRY(require_rank(operands[i], rank, rank));
    }
    TRY(plan_rope(plan, args->query, args->cos, args->sin, pairing, args->query));
    return plan_rope(plan, args->key, args->cos, args->sin, pairing, args->key);
}

Status plan_rope_of_heads(Plan *plan, const Tensor *x, int64_t head_size, const Tensor *cos,
                          const Tensor *sin, Pairing pairing, Tensor *out) {
    TRY(require_rank(x, 2, 2));
    if (head_size < 1 || head_size > INT32_MAX || x->dims[1] % head_size != 0) {
        return INVALID("the head size is %" PRId64 "; use one that divides the rows of %s, %s",
                       head_size, x->name, SHAPE_TEXT(&x->shape));
    }
    TRY(plan_output(plan, out, x->dtype, &x->shape));
    Tensor views[] = {*x, *out};
    for (int i = 0; i < 2; i++) {
        views[i] = view_unsqueeze(&views[i], 1);
        views[i].shape = *SHAPE(x->dims[0], x->dims[1] / head_size, head_size);
        views[i].strides[1] = views[i].dims[1] > 1 ? views[i].strides[2] * head_size : 0;
    }
    return plan_rope(plan, &views[0], cos, sin, pairing, &views[1]);
}

static Status require_sections(const RopeWithSinCosCacheArguments *args, int64_t pairs) {
    IntArray sections = args->mrope_section;
    const Tensor *positions = args->positions;
    int64_t sum = 0;
    for (int64_t i = 0; i < sections.count; i++) {
        sum = saturating_add(sum, sections.values[i] < 0 ? INT64_MAX : sections.values[i]);
    }
    if (sum != pairs || sections.count != positions->dims[0] || sum == 0) {
        return INVALID("mropeSection is %s, and positions has the shape %s; give each row of "
                       "positions a section, so that they add up to %" PRId64,
                       DIMS_TEXT(sections.values, sections.count), SHAPE_TEXT(&positions->shape),
                       pairs);
    }
    /* Clients disagree on whether the second section or the third bounds the third's pairs. */
    if (args->cache_mode == SECTIONS_INTERLEAVED &&
        (sections.count != 3 ||
         min_i64(sections.values[1], pairs / 3) != min_i64(sections.values[2], pairs / 3))) {
        return INVALID("mropeSection is %s; to interleave, use three, of which the last two agree",
                       DIMS_TEXT(sections.values, sections.count));
    }
    return ACL_SUCCESS;
}

/* `angles` is [tokens, cos or sin, pairs], with each pair from the position of its section. */
static Status plan_angles(Plan *plan, const RopeWithSinCosCacheArguments *args, int64_t pairs,
                          Tensor *angles) {
    const Tensor *positions = args->positions;
    int64_t count = positions->rank == 2 ? positions->dims[0] : 1;
    Tensor flat, rows = TEMPORARY;
    Lookup lookup;
    TRY(stage_reshaped(plan, positions, SHAPE(tensor_count(positions)), &flat));
    TRY(lookup_slices(plan, args->cos_sin_cache, 0, &flat, NEGATIVES_FAULT, &lookup));
    TRY(plan_pick(plan, &lookup, &rows));
    tensor_set_shape(&rows, SHAPE(count, positions->dims[positions->rank - 1], 2, pairs));
    *angles = view_select(&rows, 0, 0);
    const int64_t *sections = args->mrope_section.values;
    for (int64_t i = 1, first = 0; i < count; i++) {
        bool alternates = args->cache_mode == SECTIONS_INTERLEAVED;
        first = alternates ? i : first + sections[i - 1];
        int64_t taken = alternates ? min_i64(sections[i], (pairs - i + 2) / 3) : sections[i];
        Tensor own = view_select(&rows, 0, i);
        Tensor from = view_slice(&own, 2, first, taken, alternates ? 3 : 1);
        Tensor to = view_slice(angles, 2, first, taken, alternates ? 3 : 1);
        TRY(plan_copy(plan, &from, &to));
    }
    return ACL_SUCCESS;
}

Status plan_rope_with_sin_cos_cache(Plan *plan, const RopeWithSinCosCacheArguments *args) {
    const Tensor *cache = args->cos_sin_cache;
    if (args->cache_mode != SECTIONS_IN_TURN && args->cache_mode != SECTIONS_INTERLEAVED) {
        return INVALID("cacheMode is %" PRId64 "; use 0, or 1 to interleave the sections",
                       args->cache_mode);
    }
    TRY(require_rank(args->positions, 1, 2));
    TRY(require_rank(cache, 2, 2));
    int64_t width = cache->dims[1], pairs = width / 2;
    if (width % 2 != 0 || width > args->head_size) {
        return INVALID("cosSinCache has the shape %s; make its rows even, and no longer than "
                       "headSize, %" PRId64,
                       SHAPE_TEXT(&cache->shape), args->head_size);
    }
    TRY(args->positions->rank == 2 ? require_sections(args, pairs) : ACL_SUCCESS);
    Tensor angles, tables;
    TRY(plan_angles(plan, args, pairs, &angles));
    /* Both members of a pair get its angle. */
    int64_t tokens = angles.dims[0];
    Pairing pairing = args->is_neox_style ? PAIR_HALVES : PAIR_NEIGHBOURS;
    TRY(plan_temporary(plan, &tables, cache->dtype,
                       pairing == PAIR_HALVES ? SHAPE(tokens, 2, 2, pairs)
                                              : SHAPE(tokens, 2, pairs, 2)));
    for (int member = 0; member < 2; member++) {
        Tensor own = view_select(&tables, pairing == PAIR_HALVES ? 2 : 3, member);
        TRY(plan_copy(plan, &angles, &own));
    }
    tensor_set_shape(&tables, SHAPE(tokens, 2, width));
    tables.name = "the table that positions gives";
    Tensor cos = view_slice(&tables, 1, 0, 1, 1), sin = view_slice(&tables, 1, 1, 1, 1);
    const Tensor *inputs[] = {args->query, args->key};
    Tensor *outs[] = {args->query_out, args->key_out};
    for (int i = 0; i < 2; i++) {
        TRY(require_rank(inputs[i], 2, 2));
        TRY(require_shape(inputs[i], SHAPE(tokens, inputs[i]->dims[1])));
        TRY(plan_rope_of_heads(plan, inputs[i], args->head_size, &cos, &sin, pairing, outs[i]));
    }
    return ACL_SUCCESS;
}
