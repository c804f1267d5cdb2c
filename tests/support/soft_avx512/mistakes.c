/* `mistakes NAME NUMBER` does something that is wrong for some numbers. */
#include "cpu/simd/small_integers.h"

#include <stdlib.h>

int main(int count, char **arguments) {
    static _Alignas(VECTOR_BYTES) float data[2 * LANES];
    static float eight[8];
    if (count != 3) {
        return 2;
    }
    const char *name = arguments[1];
    const long number = strtol(arguments[2], NULL, 10);
    vf32 x = {0};
    if (strcmp(name, "load") == 0) {
        x = *(vf32 *)(data + number);
    } else if (strcmp(name, "stream") == 0) {
        v_stream(data + number, x);
    } else if (strcmp(name, "partial") == 0) {
        x = v_load_partial(data, number);
    } else if (strcmp(name, "index") == 0) {
        x[0] = eight[number];
    } else if (strcmp(name, "dot_i8") == 0 && number != 0) {
        x = (vf32)v_dot_i8((vu32)x, (vu32)x, (vu32)x);
    } else if (strcmp(name, "dot_pairs") == 0 && number != 0) {
        x = v_dot_pairs(x, x, x);
    }
    return v_any(x != 0);
}
