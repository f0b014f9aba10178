/* What the user wrote, as a tree of text in which every node knows where it stands. */
#pragma once

#include "base/error.h"
#include "base/json.h"

enum {
    SOURCE_MAX_BYTES = 16 << 20,
    SOURCE_MAX_DEPTH = 32,
    SOURCE_MAX_NODES = 1000000, /* With aliases expanded. */
};

enum node_kind {
    NODE_NULL,
    NODE_TEXT,
    NODE_LIST,
    NODE_MAP
};

struct node {
    enum node_kind kind;
    char *text;
    bool quoted;
    char *where;            /* "stint.yaml:14:5" or "--time". */
    struct node **children; /* A map's keys and values take turns. */
    size_t count;
    size_t weight; /* The nodes and text below it, with aliases expanded. */
    size_t height;
    size_t users; /* An alias shares its node. */
};

#define AUTO_NODE CLEANUP(node_release) struct node

struct node *node_new(enum node_kind kind, const char *text, const char *where);
/* Takes `child` over. */
void node_add(struct node *parent, struct node *child);
struct node *node_share(struct node *node);
void node_release(struct node **node);
/* A map's value for `key`, or NULL. */
const struct node *node_get(const struct node *map, const char *key);
int node_error(const struct node *node, struct error *err, const char *format, ...) PRINTF(3, 4);
/* The same, for a function that fails with NULL. */
#define node_refuse(...) (node_error(__VA_ARGS__), NULL)

/* Makes a text file's bytes plain: UTF-8 from UTF-16, no byte-order mark, LF for CRLF and CR. */
void source_normalize(struct strbuf *text);
/* "-" is standard input. */
int source_read(const char *path, size_t most, struct strbuf *text, struct error *err);
