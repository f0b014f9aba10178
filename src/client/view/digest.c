#include "client/view/digest.h"

#include <stdio.h>
#include <stdlib.h>

void digest_free(struct digest *digest)
{
    char *texts[] = {digest->text,    digest->id,           digest->name, digest->profile,
                     digest->project, digest->command_line, digest->note};

    for (size_t i = 0; i < COUNT_OF(texts); i++)
        free(texts[i]);
    strvec_free(&digest->tags);
    strvec_free(&digest->run_tags);
    *digest = (struct digest){0};
}

static void read_counts(struct tally *tally, struct json_scan *scan)
{
    struct json_span key;

    for (json_scan_enter(scan, '{'); json_scan_key(scan, &key);) {
        long count = json_span_long(json_scan_value(scan));
        for (size_t state = 0; count && state < STATE_COUNT; state++)
            if (json_span_is(key, state_names[state]))
                tally->counts[state] = count;
    }
}

static void read_tags(struct strvec *tags, struct json_span list)
{
    for (struct json_scan scan = json_scan_inside(list, '['); json_scan_item(&scan);)
        strvec_add_owned(tags, json_span_text(json_scan_value(&scan)) ?: xstrdup(""));
}

static void read_member(struct digest *digest, struct json_span key, struct json_span value)
{
    char **text = json_span_is(key, "name")           ? &digest->name
                  : json_span_is(key, "profile")      ? &digest->profile
                  : json_span_is(key, "project")      ? &digest->project
                  : json_span_is(key, "command_line") ? &digest->command_line
                  : json_span_is(key, "note")         ? &digest->note
                                                      : NULL;

    if (text) {
        string_replace(text, json_span_text(value));
    } else if (json_span_is(key, "id") && value.length) {
        string_replace(&digest->id, json_span_text(value) ?: xstrndup(value.start, value.length));
    } else if (json_span_is(key, "submitted")) {
        digest->submitted = json_span_double(value);
    } else if (json_span_is(key, "stale")) {
        digest->tally.stale = json_span_is(value, "true");
    } else if (json_span_is(key, "tags")) {
        read_tags(&digest->tags, value);
    } else if (json_span_is(key, "run_tags") && value.length > strlen("{}")) {
        AUTO_JSON *runs = json_span_parse(value);
        json_get_keys(runs, &digest->run_tags);
    }
}

bool digest_read(struct digest *digest, struct json_span text)
{
    struct json_scan scan = json_scan_inside(text, '{');
    struct json_span key;

    while (json_scan_key(&scan, &key)) {
        if (json_span_is(key, "counts"))
            read_counts(&digest->tally, &scan);
        else
            read_member(digest, key, json_scan_value(&scan));
    }
    if (scan.failed || !digest->id)
        return digest_free(digest), false;
    digest->text = xstrndup(text.start, (size_t)(scan.at - text.start));
    return true;
}

struct digest digest_of(const json_t *description)
{
    struct digest digest = {0};
    AUTO_STRBUF text = {0};

    json_write(&text, description);
    digest_read(&digest, (struct json_span){text.data, text.length});
    return digest;
}

json_t *digests_parse(const struct digests *digests)
{
    json_t *rows = json_array();

    for (size_t i = 0; i < digests->count; i++)
        json_array_append_new(rows,
                              json_read(digests->items[i].text, strlen(digests->items[i].text)));
    return rows;
}

void digests_print_json(const struct digests *digests)
{
    putchar('[');
    for (size_t i = 0; i < digests->count; i++) {
        const char *text = digests->items[i].text;
        AUTO_JSON *with_stray_bytes = strstr(text, "\\uf7") ? json_read(text, strlen(text)) : NULL;
        AUTO_STRBUF public = {0};
        if (with_stray_bytes)
            json_write_public(&public, with_stray_bytes);
        fputs(i ? "," : "", stdout);
        fputs(public.data ?: text, stdout);
    }
    puts("]");
}

void digests_free(struct digests *digests)
{
    for (size_t i = 0; i < digests->count; i++)
        digest_free(&digests->items[i]);
    free(digests->items);
    *digests = (struct digests){0};
}
