/* What the build makes of chips/limits/, chips/known/ and the types that profiles lack. */
#pragma once

#include "chips/given.h"

#include <math.h>

/* A bit for each Chip of settings/soc.h. */
typedef unsigned ChipSet;

/* One row. */
typedef struct Limit {
    ChipSet chips, inferred_chips; /* the evidence implies the second, and does not name them */
    bool is_accepted;              /* the chip takes the call, and computes a wrong result */
    Status status;                 /* 0 if the evidence gives none */
    const char *code, *toolkit, *evidence; /* the first two may be empty */
    const char *note, *fix;
} Limit;

/* A row, for one operator. */
typedef struct Rule {
    const Limit *limit;
    bool (*holds)(const GivenCall *call);
    int shown_count;
    const int8_t *shown; /* the parameters that it asks about, or ANY_TENSOR */
} Rule;

typedef struct ChipOperator {
    const char *name;
    ChipSet with_evidence;
    int rule_count;
    const Rule *rules;
} ChipOperator;

/* Every built-in operator, sorted by name. */
extern const ChipOperator chip_operators[];
extern const size_t chip_operator_count;

typedef struct AbsentCall {
    const char *name;
    const Limit *limit;
} AbsentCall;

/* The runtime's calls that some chip lacks. It ends with nulls. */
extern const AbsentCall absent_calls[];

/* Python's arithmetic, for conditions. A result that is not known is NaN. */

static inline double remainder_of(double a, double b) {
    double rest = fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static inline double quotient_of(double a, double b) {
    return round((a - remainder_of(a, b)) / b);
}

static inline double min_of(double a, double b) {
    return isunordered(a, b) ? NAN : fmin(a, b);
}

static inline double max_of(double a, double b) {
    return isunordered(a, b) ? NAN : fmax(a, b);
}
