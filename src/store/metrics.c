#include "store/metrics.h"

#include <string.h>

#include "base/text.h"
#include "os/file.h"
#include "os/path.h"

/* A metric that was last written before this much other text is not "latest". */
enum {
    TAIL_BYTES = 256 << 10
};

char *metrics_path(const char *records)
{
    return path_join(records, "metrics.jsonl");
}

/* Python writes these three bare, which is not JSON. */
static void quote_non_numbers(const char *text, struct strbuf *out)
{
    for (bool in_string = false; *text; text++) {
        size_t length = 0;
        for (const char *const *word = WORDS("NaN", "Infinity", "-Infinity"); *word && !in_string;
             word++)
            length = text_after(text, *word) ? strlen(*word) : length;
        if (length) {
            strbuf_format(out, "\"%.*s\"", (int)length, text);
            text += length - 1;
            continue;
        }
        in_string = *text != '\n' && in_string != (*text == '"');
        if (*text == '\\' && text[1])
            strbuf_add_char(out, *text++);
        strbuf_add_char(out, *text);
    }
}

json_t *metrics_latest(const char *records, const json_t *settings, const struct attempts *attempts)
{
    (void)settings;
    (void)attempts;
    AUTO_FREE char *path = metrics_path(records);
    AUTO_FREE char *tail = file_read_tail(path, TAIL_BYTES);
    AUTO_STRBUF text = {0};
    json_t *latest = json_object();

    quote_non_numbers(tail, &text);
    const char *cursor = strbuf_text(&text);
    const char *end = cursor + text.length;
    for (json_t *line; (line = json_read_next(&cursor, end)); json_decref(line)) {
        const char *name;
        json_t *value;
        json_object_foreach (line, name, value)
            if (json_is_number(value) || json_is_string(value))
                json_object_set(latest, name, value);
    }
    return latest;
}
