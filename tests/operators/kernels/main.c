#include "check.h"

int main(void) {
    test_primitives();
    test_kernels();
    puts("ok");
    return 0;
}
