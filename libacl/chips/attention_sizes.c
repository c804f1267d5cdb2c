#include "chips/attention_sizes.h"

#include <math.h>
#include <string.h>

static int find(const GivenCall *call, const char *name) {
    for (int i = 0; i < call->op->parameter_count; i++) {
        if (strcmp(call->op->parameters[i].name, name) == 0) {
            return i;
        }
    }
    return -1;
}

static const GivenTensor *tensor_named(const GivenCall *call, const char *name) {
    int parameter = find(call, name);
    return parameter >= 0 ? given_tensor(call, parameter, 0) : NULL;
}

static double count_named(const GivenCall *call, const char *name) {
    int parameter = find(call, name);
    return parameter >= 0 && given_value(call, parameter) > 0 ? given_value(call, parameter) : NAN;
}

static double either(double first, double second) {
    return isfinite(first) ? first : isfinite(second) ? second : NAN;
}

/* A layout has a letter for each axis. After an underscore comes that of the output. */
static double axis(const GivenTensor *tensor, const char *layout, char letter) {
    size_t rank = strcspn(layout, "_");
    const char *found = memchr(layout, letter, rank);
    return found != NULL && given_rank(tensor) == (double)rank ? given_shape(tensor, found - layout)
                                                               : NAN;
}

/* Pages are [blocks, tokens, heads * size], [blocks, heads, tokens, size], or in NZ form
 * [blocks, heads, size / run, tokens, run]. */
static double page_head_size(const GivenTensor *pages, double heads) {
    double last = given_shape(pages, -1), rank = given_rank(pages);
    return rank == 3 ? last / heads : rank == 5 ? last * given_shape(pages, 2) : last;
}

AttentionSizes given_attention(const GivenCall *call) {
    const Given *text = &call->arguments[find(call, "inputLayout")];
    const char *layout = text->count > 0 ? text->text : "";
    const GivenTensor *query = tensor_named(call, "query"), *key = tensor_named(call, "key");
    const GivenTensor *value = tensor_named(call, "value");
    AttentionSizes sizes = {
        .batch = axis(query, layout, 'B'),
        .heads = either(axis(query, layout, 'N'), count_named(call, "headNum")),
        .kv_heads = count_named(call, "numKeyValueHeads"),
        .query_length = axis(query, layout, 'S'),
        .key_length = NAN,
    };
    sizes.head_size = either(axis(query, layout, 'D'), axis(query, layout, 'H') / sizes.heads);
    if (tensor_named(call, "blockTable") != NULL) {
        sizes.kv_heads = either(sizes.kv_heads, sizes.heads);
        sizes.value_head_size = page_head_size(value, sizes.kv_heads);
        return sizes;
    }
    sizes.key_length = axis(key, layout, 'S');
    sizes.kv_heads = either(either(sizes.kv_heads, axis(key, layout, 'N')),
                            axis(key, layout, 'H') / sizes.head_size);
    sizes.value_head_size =
        either(axis(value, layout, 'D'), axis(value, layout, 'H') / sizes.kv_heads);
    return sizes;
}
