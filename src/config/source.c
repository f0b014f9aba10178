#include "config/source.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utf8proc.h>

#include "base/text.h"
#include "os/file.h"

struct node *node_new(enum node_kind kind, const char *text, const char *where)
{
    struct node *node = xcalloc(1, sizeof *node);

    *node = (struct node){
        .kind = kind, .text = xstrdup(text ? text : ""), .where = xstrdup(where), .users = 1};
    node->weight = 1 + strlen(node->text) / 64;
    return node;
}

void node_add(struct node *parent, struct node *child)
{
    *APPEND(parent->children, parent->count) = child;
    parent->weight += child->weight;
    parent->height = MAX(parent->height, child->height + 1);
}

struct node *node_share(struct node *node)
{
    node->users++;
    return node;
}

void node_release(struct node **node)
{
    struct node *self = TAKE(*node);

    if (!self || --self->users)
        return;
    for (size_t i = 0; i < self->count; i++)
        node_release(&self->children[i]);
    free(self->children);
    free(self->text);
    free(self->where);
    free(self);
}

const struct node *node_get(const struct node *map, const char *key)
{
    for (size_t i = 0; map && map->kind == NODE_MAP && i + 1 < map->count; i += 2)
        if (text_equal(map->children[i]->text, key))
            return map->children[i + 1];
    return NULL;
}

int node_error(const struct node *node, struct error *err, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    AUTO_FREE char *text = xvformat(format, args);
    va_end(args);
    AUTO_FREE char *printable = text_printable(text);
    return error_usage(err, "%s: %s", node->where, printable);
}

/* PowerShell's > and Notepad's "Unicode" write this. */
static void convert_utf16(struct strbuf *text)
{
    AUTO_STRBUF wide = *text;
    const unsigned char *bytes = (const unsigned char *)wide.data;
    size_t high = bytes[0] == 0xff;
    unsigned lead = 0;

    *text = (struct strbuf){0};
    for (size_t i = 2; i + 1 < wide.length; i += 2) {
        unsigned unit = (unsigned)bytes[i + high] << 8 | bytes[i + 1 - high];
        bool is_lead = (unit & 0xfc00) == 0xd800;
        unsigned code = lead ? 0x10000 + ((lead & 0x3ff) << 10 | (unit & 0x3ff)) : unit;
        uint8_t utf8[4];
        if (!is_lead)
            strbuf_add(text, utf8, (size_t)utf8proc_encode_char((int32_t)code, utf8));
        lead = is_lead ? unit : 0;
    }
}

void source_normalize(struct strbuf *text)
{
    size_t kept = 0;

    if (text_after(strbuf_text(text), "\xff\xfe") || text_after(strbuf_text(text), "\xfe\xff"))
        convert_utf16(text);
    if (text_after(strbuf_text(text), "\xef\xbb\xbf"))
        strbuf_drop_front(text, 3);
    for (size_t i = 0; i < text->length; i++) {
        if (text->data[i] != '\r')
            text->data[kept++] = text->data[i];
        else if (text->data[i + 1] != '\n')
            text->data[kept++] = '\n';
    }
    strbuf_set_length(text, kept);
}

int source_read(const char *path, size_t most, struct strbuf *text, struct error *err)
{
    ssize_t got = 1;

    if (!text_equal(path, "-"))
        got = file_read_part(path, 0, most + 1, text, err);
    while (got > 0 && text->length <= most)
        if ((got = fd_read_some(STDIN_FILENO, text, 65536)) < 0)
            error_errno(err, "cannot read standard input");
    if (got < 0)
        return error_usage(err, "%s", err->message);
    if (text->length > most)
        return error_usage(err, "%s is larger than %zu MB", path, most >> 20);
    source_normalize(text);
    return 0;
}
