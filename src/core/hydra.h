/* The grammar of Hydra's overrides, such as +model.lr=1e-3,3e-4: their names and their values. */
#pragma once

#include "base/memory.h"

/* A dotted path or group/name, perhaps with @package, and perhaps behind +, ++ or ~. */
bool hydra_is_name(const char *name);
/* One that would make no sense to any other program. */
bool hydra_alone_allows(const char *name);

enum hydra_kind {
    HYDRA_PLAIN,
    HYDRA_QUOTED,
    HYDRA_LIST,
    HYDRA_DICT,
    HYDRA_CALL,
    HYDRA_COMMAS, /* a,b,c, which is only ever a whole value. */
};

struct hydra_value {
    enum hydra_kind kind;
    char *text;     /* As written, with its quotes and escapes. */
    char *function; /* Of a call. */
    char *keyword;  /* Of an argument that was given by name. */
    struct hydra_value *parts;
    size_t count;
};

#define AUTO_HYDRA_VALUE CLEANUP(hydra_value_free) struct hydra_value

/* False if Hydra would not read `text`. The value is to be freed either way. */
bool hydra_parse(struct hydra_value *value, const char *text);
void hydra_value_free(struct hydra_value *value);

/* `text` itself if Hydra reads that as one value, or else quoted. The caller frees it. */
char *hydra_one_value(const char *text);
