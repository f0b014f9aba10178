/* A node's check before an attempt: what was asked for, and what the node reports of it. */
#pragma once

#include "base/record.h"

/* The key of a node's report, among its facts. */
#define HEALTH_FACT "health"

enum health_kind {
    HEALTH_NONE,
    HEALTH_BUILT_IN,
    HEALTH_COMMAND
};

struct health_report {
    bool passed;
    bool failed;
    bool may_be_shared; /* What failed may be a service that every node uses. */
    long milliseconds;
    long ports; /* Of InfiniBand, and those of them that are active. */
    long links;
};

enum health_kind health_kind_of(const json_t *settings);
/* The seconds that each check may take. */
double health_limit(const json_t *settings);
json_t *health_report_write(const struct health_report *report);
/* From an attempt's `nodes`. All zero if that node has made none. */
struct health_report health_report_of(const json_t *nodes, size_t node);
bool health_passed_anywhere(const json_t *nodes);
