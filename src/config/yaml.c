#include "config/yaml.h"

#include <string.h>
#include <yaml.h>

#include "base/text.h"

struct reader {
    yaml_parser_t parser;
    const char *name;
    const char *text;
    size_t first_line;
    json_t *anchor_positions;
    struct node *anchored; /* A node joins this list once complete, so no alias forms a cycle. */
    struct error *err;
};

#define AUTO_EVENT CLEANUP(yaml_event_delete) yaml_event_t

static char *position(const struct reader *reader, yaml_mark_t mark)
{
    return xformat("%s:%zu:%zu", reader->name, mark.line + reader->first_line, mark.column + 1);
}

static yaml_mark_t mark_at_offset(const char *text, size_t offset)
{
    yaml_mark_t mark = {0};

    for (size_t i = 0; i < offset && text[i]; i++) {
        mark.line += text[i] == '\n';
        mark.column = text[i] == '\n' ? 0 : mark.column + 1;
    }
    return mark;
}

static const char *likely_fix(const yaml_parser_t *parser, const char *text)
{
    const char *context = parser->context ? parser->context : "";

    if (parser->error == YAML_READER_ERROR)
        return "save the file as plain UTF-8 text";
    if (text_after(text, "```") || strstr(text, "\n```"))
        return "remove the ``` lines that came with the pasted text";
    if (strstr(text, ":\u00a0") || strstr(text, "\n\u00a0"))
        return "the file has no-break spaces, as from a web page; change them to plain ones";
    if (strstr(parser->problem, "tab") || strstr(parser->problem, "cannot start any token"))
        return "indent with spaces, not tabs, and quote a value that starts with a symbol";
    if (strstr(parser->problem, "mapping values"))
        return "check the indentation, and quote a value that holds ': '";
    if (strstr(context, "quoted"))
        return "close the quote; single quotes keep backslashes as they are";
    if (strstr(context, "flow"))
        return "close the bracket, and quote an item that holds braces or commas";
    return "check the indentation and the quotes";
}

static int next_event(struct reader *reader, yaml_event_t *event)
{
    const yaml_parser_t *parser = &reader->parser;

    if (yaml_parser_parse(&reader->parser, event))
        return 0;
    if (!parser->problem)
        return error_set(reader->err, "cannot read %s", reader->name);
    bool in_bytes = parser->error == YAML_READER_ERROR;
    AUTO_FREE char *where =
        position(reader, in_bytes ? mark_at_offset(reader->text, parser->problem_offset)
                                  : parser->problem_mark);
    return error_usage(reader->err, "%s: %s; %s", where, parser->problem,
                       likely_fix(parser, reader->text));
}

/* Adds the pairs of `<<: *other` or `<<: [*one, *two]` that the map does not have itself. */
static int merge_into(struct node *map, const struct node *other, json_t *keys, struct error *err)
{
    if (other->kind != NODE_MAP && other->kind != NODE_LIST)
        return node_error(other, err, "'<<' takes a map, as in '<<: *common'");
    for (size_t i = 0; i < other->count; i += other->kind == NODE_MAP ? 2 : 1) {
        struct node *child = other->children[i];
        if (other->kind == NODE_LIST) {
            if (merge_into(map, child, keys, err) < 0)
                return -1;
        } else if (!json_object_get(keys, child->text)) {
            json_set_text(keys, child->text, child->where);
            node_add(map, node_share(child));
            node_add(map, node_share(other->children[i + 1]));
        }
    }
    return 0;
}

static struct node *finish_map(const struct node *pairs, struct error *err)
{
    AUTO_NODE *map = node_new(NODE_MAP, NULL, pairs->where);
    AUTO_JSON *keys = json_object();

    for (size_t i = 0; i + 1 < pairs->count; i += 2) {
        struct node *key = pairs->children[i];
        const char *earlier = json_get_text(keys, key->text);
        if (key->kind == NODE_LIST || key->kind == NODE_MAP)
            return node_refuse(key, err,
                               "a key must be plain text; quote a value that starts with a brace");
        if (earlier)
            return node_refuse(key, err, "'%s' is given twice, first at %s; remove one", key->text,
                               earlier);
        json_set_text(keys, key->text, key->where);
        if (!text_equal(key->text, "<<")) {
            node_add(map, node_share(key));
            node_add(map, node_share(pairs->children[i + 1]));
        }
    }
    const struct node *merged = node_get(pairs, "<<");
    return merged && merge_into(map, merged, keys, err) < 0 ? NULL : TAKE(map);
}

static struct node *read_node(struct reader *reader, const yaml_event_t *event, size_t depth);

static struct node *read_collection(struct reader *reader, enum node_kind kind, const char *where,
                                    size_t depth)
{
    AUTO_NODE *node = node_new(kind, NULL, where);

    for (;;) {
        AUTO_EVENT event = {0};
        if (depth + node->height > SOURCE_MAX_DEPTH || depth == SOURCE_MAX_DEPTH)
            return node_refuse(node, reader->err, "nested more than %d deep", SOURCE_MAX_DEPTH);
        if (node->weight > SOURCE_MAX_NODES)
            return node_refuse(node, reader->err, "more than %d values, with aliases expanded",
                               SOURCE_MAX_NODES);
        if (next_event(reader, &event) < 0)
            return NULL;
        if (event.type == YAML_SEQUENCE_END_EVENT)
            return TAKE(node);
        if (event.type == YAML_MAPPING_END_EVENT)
            return finish_map(node, reader->err);
        struct node *child = read_node(reader, &event, depth + 1);
        if (!child)
            return NULL;
        node_add(node, child);
    }
}

static struct node *read_scalar(struct reader *reader, const yaml_event_t *event, const char *where)
{
    const char *text = (const char *)event->data.scalar.value;
    bool plain = event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;

    if (strlen(text) != event->data.scalar.length) {
        error_usage(reader->err, "%s: a value cannot hold a NUL character", where);
        return NULL;
    }
    bool is_null = plain && words_find(WORDS("", "~", "null"), text) >= 0;
    struct node *node = node_new(is_null ? NODE_NULL : NODE_TEXT, text, where);
    node->quoted = !plain;
    return node;
}

static struct node *read_node(struct reader *reader, const yaml_event_t *event, size_t depth)
{
    AUTO_FREE char *where = position(reader, event->start_mark);
    const char *anchor;
    struct node *node;

    if (event->type == YAML_ALIAS_EVENT) {
        anchor = (const char *)event->data.alias.anchor;
        if (json_object_get(reader->anchor_positions, anchor))
            return node_share(
                reader->anchored->children[json_get_long(reader->anchor_positions, anchor)]);
        error_usage(
            reader->err,
            "%s: '*%s' names no anchor that ends above it; quote a value that starts with '*'",
            where, anchor);
        return NULL;
    }
    if (event->type == YAML_SCALAR_EVENT) {
        anchor = (const char *)event->data.scalar.anchor;
        node = read_scalar(reader, event, where);
    } else {
        bool is_map = event->type == YAML_MAPPING_START_EVENT;
        anchor = (const char *)(is_map ? event->data.mapping_start.anchor
                                       : event->data.sequence_start.anchor);
        node = read_collection(reader, is_map ? NODE_MAP : NODE_LIST, where, depth);
    }
    if (node && anchor) {
        json_set_long(reader->anchor_positions, anchor, (long)reader->anchored->count);
        node_add(reader->anchored, node_share(node));
    }
    return node;
}

static struct node *read_stream(struct reader *reader)
{
    AUTO_NODE *root = node_new(NODE_NULL, NULL, reader->name);

    for (;;) {
        AUTO_EVENT event = {0};
        if (next_event(reader, &event) < 0)
            return NULL;
        if (event.type == YAML_STREAM_END_EVENT)
            return TAKE(root);
        if (event.type == YAML_STREAM_START_EVENT || event.type == YAML_DOCUMENT_START_EVENT ||
            event.type == YAML_DOCUMENT_END_EVENT)
            continue;
        AUTO_NODE *document = read_node(reader, &event, 0);
        if (!document)
            return NULL;
        if (document->kind == NODE_NULL)
            continue;
        if (root->kind != NODE_NULL)
            return node_refuse(document, reader->err,
                               "a second document starts here; remove the '---' above");
        node_release(&root);
        root = TAKE(document);
    }
}

struct node *yaml_read(const char *name, size_t first_line, const char *text, size_t length,
                       struct error *err)
{
    AUTO_JSON *positions = json_object();
    AUTO_NODE *anchored = node_new(NODE_LIST, NULL, name);
    struct reader reader = {.name = name,
                            .text = text,
                            .first_line = first_line,
                            .anchor_positions = positions,
                            .anchored = anchored,
                            .err = err};

    yaml_parser_initialize(&reader.parser);
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)text, length);
    struct node *root = read_stream(&reader);
    yaml_parser_delete(&reader.parser);
    return root;
}
