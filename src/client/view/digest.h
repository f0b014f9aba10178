/* A submission as a row of `ls`: its description, and what filters and tables need of that. */
#pragma once

#include "store/results.h"

struct digest {
    char *text; /* The description, as json_write gives it. */
    char *id;
    char *name;
    char *profile;
    char *project;
    char *command_line;
    char *note;
    double submitted;
    struct tally tally;
    struct strvec tags;
    struct strvec run_tags; /* Those that only some of its runs have. */
};

struct digests {
    struct digest *items;
    size_t count;
};

#define AUTO_DIGEST CLEANUP(digest_free) struct digest
#define AUTO_DIGESTS CLEANUP(digests_free) struct digests

/* False if the text is damaged. */
bool digest_read(struct digest *digest, struct json_span text);
struct digest digest_of(const json_t *description);
void digest_free(struct digest *digest);

/* The descriptions. */
json_t *digests_parse(const struct digests *digests);
void digests_print_json(const struct digests *digests);
void digests_free(struct digests *digests);
