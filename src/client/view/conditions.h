/* What --where asks of a run: lr<1e-3,optimizer=adam,sgd. */
#pragma once

#include "client/view/row_value.h"

struct condition {
    char *name;
    bool takes_less;
    bool takes_equal;
    bool takes_more;
    struct strvec values; /* Several only after = and !=. */
    bool was_judged;      /* Some row has had a value that it could be compared with. */
    char *obstacle;       /* Why another could not. */
};

/* All of them must hold. Zeroed means none. */
struct conditions {
    struct condition *items;
    size_t count;
    json_t *names; /* Those of the rows that lacked one of theirs. */
};

int conditions_parse(struct conditions *conditions, const char *text, struct error *err);
void conditions_free(struct conditions *conditions);
/* A row that lacks a value meets no condition on it, not even !=. */
bool conditions_hold(struct conditions *conditions, struct row *row);
/* After the rows: refuses a condition that none of them could have met, as with a mistyped name. */
int conditions_check(const struct conditions *conditions, struct error *err);
