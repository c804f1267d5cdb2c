/* Changes to a call. Most change all that is alike at once, such as every axis of size 5, so that
 * the call still passes its operator's checks. */
#include "call.h"

#include <math.h>
#include <string.h>

static Number small_size(Random *random) {
    static const int edges[] = {12, 13, 15,  16,  17,  24,  31,  32,  33,   48,   63,  64,
                                65, 96, 127, 128, 129, 255, 257, 513, 1025, 2049, 4097};
    return one_in(random, 3) ? ONE_OF(random, edges) : below(random, 10);
}

static Number huge_size(Random *random) {
    static const int bits[] = {15, 16, 20, 24, 27, 29, 30, 31, 31, 32, 32, 33, 40, 50, 53, 55, 56};
    return (Number)((INT64_C(1) << ONE_OF(random, bits)) + below(random, 3) - 1);
}

Number wild_integer(Random *random) {
    static const Number edges[] = {-1,        -2,       -9,           -1000,         1000,
                                   0x1p61L,   0x1p62L,  INT64_MAX,    INT64_MAX - 1, INT64_MIN,
                                   INT32_MIN, -0x1p62L, INT64_MIN + 1};
    return one_in(random, 3) ? huge_size(random) : ONE_OF(random, edges);
}

Number wild_real(Random *random) {
    static const double edges[] = {NAN, INFINITY, 0,   1e-320, 1e-45, 1e-30, 1e-9, 0.3,  0.5,
                                   1,   1.5,      2.5, 1e5,    3e9,   1e19,  3e38, 1e300};
    double number = ONE_OF(random, edges);
    return one_in(random, 3) ? -number : number;
}

static Number new_size(Random *random) {
    return one_in(random, 8) ? huge_size(random) : small_size(random);
}

static Number new_number(Number old, bool is_real, Random *random) {
    switch (below(random, 6)) {
    case 0:
        return old + (one_in(random, 2) ? 1 : -1);
    case 1:
        return below(random, 8) - 3;
    case 2:
        return small_size(random);
    default:
        return is_real ? wild_real(random) : wild_integer(random);
    }
}

#define EACH(value, call) \
    for (Value * (value) = (call)->values; (value) < (call)->values + (call)->count; (value)++)

static Value *some_tensor(Call *call, Random *random) {
    Value *chosen = NULL;
    int seen = 0;
    EACH(value, call) {
        chosen = is_tensor(value) && one_in(random, ++seen) ? value : chosen;
    }
    return chosen;
}

static void substitute(Numbers *numbers, Number old, Number size) {
    for (int i = 0; i < numbers->count; i++) {
        numbers->at[i] = numbers->at[i] == old ? size : numbers->at[i];
    }
}

/* Inserts a number, or removes one. */
static void change_length(Numbers *numbers, int at, bool grows, Number number) {
    if (grows && numbers->count < MAX_NUMBERS && at <= numbers->count) {
        memmove(&numbers->at[at + 1], &numbers->at[at], (numbers->count++ - at) * sizeof number);
        numbers->at[at] = number;
    } else if (!grows && at < numbers->count) {
        memmove(&numbers->at[at], &numbers->at[at + 1], (--numbers->count - at) * sizeof number);
    }
}

/* Changes to tensors. With `alone`, the chosen tensor is the only one. */

static void resize(Call *call, Value *chosen, bool alone, Number size, Random *random) {
    if (chosen->numbers.count == 0) {
        return;
    }
    int axis = below(random, chosen->numbers.count);
    Number old = chosen->numbers.at[axis];
    bool by_axis = one_in(random, 3), with_numbers = one_in(random, 2);
    chosen->numbers.at[axis] = size;
    for (Value *value = call->values; value < call->values + call->count && !alone; value++) {
        if (is_tensor(value) && by_axis) {
            bool is_alike = axis < value->numbers.count && value->numbers.at[axis] == old;
            value->numbers.at[axis] = is_alike ? size : value->numbers.at[axis];
        } else if (is_tensor(value) || with_numbers) {
            substitute(&value->numbers, old, size);
        }
        if (value->range.count == 2 && value->range.at[1] == old) {
            value->range.at[1] = size;
        }
    }
}

static void change_rank(Call *call, Value *chosen, bool alone, Random *random) {
    int rank = chosen->numbers.count, at = below(random, rank + 1);
    bool grows = at == rank || one_in(random, 2), with_arrays = one_in(random, 2);
    Number size = one_in(random, 2) ? 1 : below(random, 4);
    for (int times = one_in(random, 4) ? 1 + below(random, 7) : 1; times > 0; times--) {
        EACH(value, call) {
            bool has_axes = is_tensor(value) || (with_arrays && value->form == FORM_ARRAY);
            if (value == chosen || (!alone && has_axes && value->numbers.count == rank)) {
                change_length(&value->numbers, at, grows, size);
            }
        }
        rank = chosen->numbers.count;
    }
}

static void retype(Call *call, Value *chosen, bool alone, Random *random) {
    const Type *old = chosen->type, *type = &types[below(random, 1 + below(random, TYPE_COUNT))];
    type = one_in(random, 2) ? type : &ONE_OF(random, types);
    EACH(value, call) {
        if (value == chosen || (!alone && is_tensor(value) && value->type == old)) {
            value->type = type;
        } else if (!alone && value->parameter->kind == DTYPE && value->numbers.at[0] == old->acl) {
            value->numbers.at[0] = type->acl;
        }
    }
}

static void move(Value *tensor, Random *random) {
    switch (below(random, 8)) {
    case 0:
        tensor->strides = tensor->numbers;
        for (int i = 0; i < tensor->strides.count; i++) {
            tensor->strides.at[i] = new_number(0, false, random);
        }
        break;
    case 1:
        tensor->offset = integer_of(new_number(0, false, random));
        break;
    case 2:
        tensor->misalignment = below(random, 8);
        break;
    case 3:
        tensor->format = one_in(random, 2) ? below(random, 5) : below(random, 50) - 1;
        break;
    default:
        tensor->strides.count = 0;
        tensor->layout = one_in(random, 3) ? below(random, 2) : below(random, 1000);
    }
}

static void refill(Value *tensor, Random *random) {
    bool is_real = tensor->type < &types[4] || one_in(random, 8);
    int choice = below(random, 4);
    if (choice == 0) {
        tensor->wildness = one_in(random, 3) ? below(random, 2) : below(random, 1000);
    } else if (choice == 1) {
        tensor->data.count = 0;
        tensor->range = (Numbers){2, {below(random, 3) - 1, small_size(random)}};
    } else {
        tensor->data.count += tensor->data.count == 0 || (choice == 2 && tensor->data.count < 4);
        Number *number = &tensor->data.at[below(random, tensor->data.count)];
        *number = new_number(*number, is_real, random);
    }
}

static void share(Call *call, Value *tensor, Random *random) {
    const Value *other = some_tensor(call, random);
    if (one_in(random, 2)) {
        Value same = *other;
        same.parameter = tensor->parameter;
        same.is_member = tensor->is_member;
        *tensor = same;
    }
    tensor->sharing = other - call->values + 1;
}

static void change_tensors(Call *call, Random *random) {
    Value *chosen = some_tensor(call, random);
    bool alone = one_in(random, 4);
    int choice = chosen != NULL ? below(random, 16) : -1;
    if (choice >= 11) {
        resize(call, chosen, alone, new_size(random), random);
    } else if (choice == 10) {
        /* Empty, but huge along other axes. */
        for (int i = below(random, 3); i >= 0; i--) {
            resize(call, chosen, alone, huge_size(random), random);
        }
        resize(call, chosen, alone, 0, random);
    } else if (choice == 9) {
        change_rank(call, chosen, alone, random);
    } else if (choice >= 7) {
        retype(call, chosen, alone, random);
    } else if (choice >= 4) {
        EACH(value, call) {
            if (value == chosen || (choice == 4 && is_tensor(value))) {
                move(value, random);
            }
        }
    } else if (choice >= 2) {
        refill(chosen, random);
    } else if (choice == 1) {
        share(call, chosen, random);
    } else if (choice == 0) {
        Inference inference = below(random, 3);
        EACH(value, call) {
            value->inference = value->parameter->role == OUT ? inference : STATED;
        }
    }
}

/* Changes to other values. */

/* Repeats a list's last member, or removes it. */
static void change_list(Call *call, Value *list, bool grows) {
    Value *end = call->values + call->count, *last = list;
    while (last + 1 < end && last[1].is_member) {
        last++;
    }
    if (grows && last != list && call->count < MAX_VALUES) {
        memmove(last + 1, last, (size_t)(end - last) * sizeof *last);
        call->count++;
    } else if (!grows && last != list) {
        memmove(last, last + 1, (size_t)(end - last - 1) * sizeof *last);
        call->count--;
    }
}

static void change_array(Value *value, Random *random) {
    Numbers *numbers = &value->numbers;
    int at = below(random, numbers->count + 1), choice = below(random, 5);
    Number number = new_number(at < numbers->count ? numbers->at[at] : 0,
                               value->parameter->kind == FLOAT_ARRAY, random);
    if (choice == 0) {
        change_length(numbers, at, one_in(random, 2), number);
    }
    for (int i = 0; i < numbers->count && choice > 0; i++) {
        numbers->at[i] = choice == 1 || i == at % numbers->count ? number : numbers->at[i];
    }
}

static void revive(Call *call, Value *value, Random *random) {
    const Value *like = some_tensor(call, random);
    value_init(value, value->parameter, value->is_member);
    if (like != NULL && is_tensor(value)) {
        value->type = like->type;
        value->numbers = like->numbers;
    }
}

static void change_value(Call *call, Value *value, Random *random) {
    static const char *const words[] = {"BSH",  "BNSD", "BSND", "SBH",  "TND", "BNSD_BSND",
                                        "none", "tanh", "NCHW", "NHWC", "",    "%s%n"};
    Kind kind = value->parameter->kind;
    Number *number = &value->numbers.at[0];
    if (value->form == FORM_NULL) {
        revive(call, value, random);
    } else if (value->form == FORM_LIST) {
        bool grows = one_in(random, 2), alone = one_in(random, 4);
        EACH(list, call) {
            if (list->form == FORM_LIST && (!alone || list == value)) {
                change_list(call, list, grows);
            }
        }
    } else if (is_tensor(value) || one_in(random, 16)) {
        value->form = FORM_NULL;
    } else if (value->form == FORM_TENSOR) {
        value->type = one_in(random, 3) ? &ONE_OF(random, types) : value->type;
        value->data = (Numbers){1, {new_number(value->data.at[0], one_in(random, 2), random)}};
    } else if (value->form == FORM_ARRAY) {
        change_array(value, random);
    } else if (value->form == FORM_TEXT) {
        snprintf(value->text, sizeof value->text, "%s", ONE_OF(random, words));
    } else if (kind == DTYPE) {
        *number = one_in(random, 4) ? below(random, 40) - 1 : ONE_OF(random, types).acl;
    } else {
        *number = kind == BOOL ? *number == 0 : new_number(*number, kind == REAL, random);
    }
}

void call_mutate(Call *call, Random *random) {
    do {
        Value *value = &call->values[below(random, call->count)];
        if (is_tensor(value) ? one_in(random, 16) : !one_in(random, 4)) {
            change_value(call, value, random);
        } else {
            change_tensors(call, random);
        }
    } while (one_in(random, 3));
}
