#include "client/remote/repeats.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/text.h"

struct line_count {
    uint64_t hash; /* 0 for a free place. */
    uint32_t shown;
    uint32_t expected;
};

void repeats_free(struct repeats *repeats)
{
    free(repeats->lines);
    strbuf_free(&repeats->line);
    strbuf_free(&repeats->torn);
}

static struct line_count *place_of(const struct repeats *repeats, uint64_t hash)
{
    size_t at = hash % repeats->capacity;

    while (repeats->lines[at].hash && repeats->lines[at].hash != hash)
        at = (at + 1) % repeats->capacity;
    return &repeats->lines[at];
}

static void grow(struct repeats *repeats)
{
    AUTO_FREE struct line_count *old = repeats->lines;
    size_t size = repeats->capacity;

    repeats->capacity = 2 * size + 1021;
    repeats->lines = xcalloc(repeats->capacity, sizeof *old);
    for (size_t i = 0; i < size; i++)
        if (old[i].hash)
            *place_of(repeats, old[i].hash) = old[i];
}

static struct line_count *count_of(struct repeats *repeats, const struct strbuf *line)
{
    /* On a terminal a line may follow the erasing of a progress bar, or not. */
    const char *text = text_after(line->data, "\033[K") ?: line->data;
    uint64_t hash = XXH3_64bits(text, line->length - (size_t)(text - line->data)) | 1;

    if (4 * repeats->count >= 3 * repeats->capacity)
        grow(repeats);
    struct line_count *count = place_of(repeats, hash);
    repeats->count += !count->hash;
    count->hash = hash;
    return count;
}

void repeats_flush(struct repeats *repeats, struct strbuf *fresh)
{
    const struct strbuf *line = &repeats->line;
    struct strbuf *torn = &repeats->torn;

    if (repeats->is_array || repeats->shown == line->length)
        return;
    if (torn->length) {
        bool continues = memcmp(line->data, torn->data, MIN(line->length, torn->length)) == 0;
        if (continues && line->length < torn->length)
            return;
        if (continues)
            repeats->shown = torn->length;
        else
            strbuf_add_char(fresh, '\n');
        strbuf_set_length(torn, 0);
    }
    strbuf_add(fresh, line->data + repeats->shown, line->length - repeats->shown);
    repeats->shown = line->length;
}

static void end_line(struct repeats *repeats, struct strbuf *fresh)
{
    struct line_count *count = count_of(repeats, &repeats->line);

    if (count->expected && !repeats->shown) {
        count->expected--;
        repeats->expected--;
    } else {
        repeats_flush(repeats, fresh);
        count->shown++;
    }
    strbuf_set_length(&repeats->line, 0);
    repeats->shown = 0;
}

static void end_object(struct repeats *repeats, struct strbuf *fresh)
{
    bool is_first = !repeats->count;
    struct line_count *count = count_of(repeats, &repeats->line);

    if (count->expected) {
        count->expected--;
    } else {
        strbuf_format(fresh, "%s\n%s", is_first ? "" : ",", repeats->line.data);
        count->shown++;
    }
    strbuf_set_length(&repeats->line, 0);
}

/* What stands between the objects is written anew, since a comma belongs to none of them. */
static void take_array_byte(struct repeats *repeats, char byte, struct strbuf *fresh)
{
    if (repeats->line.length || byte == '{') {
        strbuf_add_char(&repeats->line, byte);
        repeats->in_string ^= byte == '"' && !repeats->is_escaped;
        repeats->is_escaped = byte == '\\' && !repeats->is_escaped;
        if (byte == '}' && !repeats->in_string)
            end_object(repeats, fresh);
    } else if (byte == '[' && !repeats->is_open) {
        strbuf_add_char(fresh, byte);
        repeats->is_open = true;
    } else if (byte == ']' && !repeats->is_closed) {
        strbuf_add_text(fresh, "]\n");
        repeats->is_closed = true;
    }
}

void repeats_filter(struct repeats *repeats, const struct strbuf *bytes, struct strbuf *fresh)
{
    if (repeats->is_array) {
        for (size_t at = 0; at < bytes->length; at++)
            take_array_byte(repeats, bytes->data[at], fresh);
        return;
    }
    for (size_t start = 0, at = 0; at < bytes->length; at++) {
        bool ends = bytes->data[at] == '\n' || bytes->data[at] == '\r';
        if (!ends && at + 1 < bytes->length)
            continue;
        strbuf_add(&repeats->line, bytes->data + start, at + 1 - start);
        start = at + 1;
        if (ends)
            end_line(repeats, fresh);
    }
    if (!repeats->expected)
        repeats_flush(repeats, fresh);
}

void repeats_restart(struct repeats *repeats)
{
    repeats->expected = 0;
    repeats->in_string = repeats->is_escaped = false;
    for (struct line_count *count = repeats->lines;
         count && count < repeats->lines + repeats->capacity; count++)
        repeats->expected += count->expected = count->shown;
    strbuf_add(&repeats->torn, repeats->line.data, repeats->shown);
    strbuf_set_length(&repeats->line, 0);
    repeats->shown = 0;
}
