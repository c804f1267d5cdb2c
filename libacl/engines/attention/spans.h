/* Turns a call's lengths into the rows of each sequence, and checks that its operands have them. */
#pragma once

#include "engines/attention/serving_call.h"

/* `first_run` counts the runs of queries in earlier sequences. */
typedef struct __attribute__((packed, may_alias)) SequenceSpan {
    int64_t first_query, queries, first_key, keys, first_run;
} SequenceSpan;

typedef struct Spans {
    Place table; /* a SequenceSpan for each sequence */
    int64_t count;
    int64_t runs; /* in all sequences; at most, if the lengths are on the device */
    int64_t keys; /* likewise */
    bool cover_queries;
} Spans;

int64_t count_sequences(const ServingCall *call);

/* The most keys that a sequence can have, without its prefix. */
int64_t key_capacity(const ServingCall *call);

/* Adds the step that fills the table, for runs of up to `run` queries. */
Status plan_spans(Plan *plan, const ServingCall *call, int64_t run, Spans *spans);
