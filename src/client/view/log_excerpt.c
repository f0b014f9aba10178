#include "client/view/log_excerpt.h"

#include <stdio.h>
#include <string.h>

#include "client/view/log_view.h"

enum {
    LONGEST_LINE = 4000
};

struct excerpt {
    const char *wanted;
    long most;
    long lines;
    struct strbuf line;
    struct strbuf text;
};

static void end_line(struct excerpt *self)
{
    if (strcasestr(strbuf_text(&self->line), self->wanted) && self->lines++ < self->most) {
        strbuf_add(&self->text, strbuf_text(&self->line), MIN(self->line.length, LONGEST_LINE));
        strbuf_add_text(&self->text, self->line.length > LONGEST_LINE ? " ...\n" : "\n");
    }
    strbuf_set_length(&self->line, 0);
}

static ssize_t take_bytes(void *context, const char *data, size_t length)
{
    struct excerpt *self = context;

    for (const char *end = data + length, *stop; data < end; data = stop + 1) {
        stop = memchr(data, '\n', (size_t)(end - data)) ?: end;
        strbuf_add(&self->line, data, (size_t)(stop - data));
        /* A NUL would end the text. */
        for (char *nul; (nul = memchr(self->line.data, '\0', self->line.length));)
            *nul = ' ';
        if (stop < end)
            end_line(self);
    }
    return (ssize_t)length;
}

json_t *log_excerpt(const struct submission *sub, const struct run *run, long most,
                    const char *wanted)
{
    struct excerpt self = {wanted, .most = most};
    struct log_options options = {
        .rank = ALL_RANKS,
        .tail = {!*wanted, most},
        .out = fopencookie(&self, "w", (cookie_io_functions_t){.write = take_bytes})};
    struct log_view *view = log_view_open(sub, run, &options);

    log_view_update(view);
    log_view_close(view);
    fclose(options.out);
    json_t *excerpt = json_pack("{sosb}", "text", json_text(strbuf_text(&self.text)), "is_cut",
                                self.lines >= most);
    strbuf_free(&self.line);
    strbuf_free(&self.text);
    return excerpt;
}
