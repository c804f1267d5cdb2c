/* A microkernel that packs several values in a word is used only once it has given the sums of
 * plain loops on this CPU, in each layout. */
#pragma once

#include "engines/gemm/microkernel.h"

typedef enum SelfTest { SELF_TEST_NOT_RUN, SELF_TEST_PASSED, SELF_TEST_FAILED } SelfTest;

/* Other microkernels pass at once. It is not run if there is no memory for it. */
SelfTest self_test(const Microkernel *kernel);
