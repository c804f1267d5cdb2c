/* The cures for onnxruntime's CANN provider. docs/onnxruntime.md lists them. */
#pragma once

#include "check/host/imports.h"

#define PROVIDER "libonnxruntime_providers_cann"

/* Sends the provider's calls of a function, and no other module's, to a replacement. */
#define IN_PROVIDER(function, replacement) \
    {#function, (void (*)(void))(function), (void (*)(void))(replacement), PROVIDER}

/* `release` is 24 for onnxruntime 1.24, and 0 if it is not known. */
void cures_install(long release);

/* The cures follow each thread's calls, and must be told of these. */
void cures_begin_run(void);
void cures_end_node(void);
