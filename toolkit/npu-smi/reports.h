/* What npu-smi prints. Scripts parse it by line numbers, columns and words: see docs/npu-smi.md. */
#pragma once

#include "survey.h"

/* Of the devices from `first` to before `end`. */
void report_table(const Survey *survey, int first, int end);

void report_list(void);
void report_mapping(void);
void report_version(void);

/* A word for -t. */
typedef struct Topic {
    const char *name;
    bool needs_survey;
    void (*report)(const Survey *survey, int device);
} Topic;

/* Ends with a null name. */
extern const Topic topics[];

void report_topic(const Topic *topic, const Survey *survey, int device);
