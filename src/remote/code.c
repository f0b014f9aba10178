#include "remote/code.h"

#include <unistd.h>

#include "base/text.h"
#include "remote/delta.h"
#include "snapshot/objects.h"

enum {
    MOST_GUESSED_BYTES = 1 << 20 /* Beyond this, asking first is cheaper than a wrong guess. */
};

static int add_object(const struct store *store, const struct hash *hash, struct strbuf *frames,
                      struct error *err)
{
    AUTO_STRBUF content = {0};

    if (object_read(store, hash, &content, err) < 0)
        return -1;
    frame_add(frames, FRAME_OBJECT, content.data, content.length);
    return 0;
}

static void parse_added(const struct strbuf *delta, struct manifest *added)
{
    AUTO_STRVEC lines = {0};
    AUTO_STRBUF text = {0};

    strvec_split(&lines, strbuf_text(delta), '\n');
    for (size_t i = 0; i < lines.count; i++)
        if (*lines.items[i] == '+')
            strbuf_format(&text, "%s\n", lines.items[i] + 1);
    manifest_parse(added, strbuf_text(&text), text.length);
}

int code_offer(const struct store *store, const char *snapshot, const char *base,
               struct strbuf *frames, struct error *err)
{
    AUTO_STRBUF before = {0};
    AUTO_STRBUF text = {0};
    AUTO_STRBUF delta = {0};
    AUTO_MANIFEST added = {0};
    long bytes = 0;

    if (snapshot_read(store, snapshot, &text, err) < 0)
        return -1;
    if (base && snapshot_read(store, base, &before, NULL) < 0)
        strbuf_set_length(&before, 0);
    delta_make(&before, &text, &delta);
    if (before.length)
        parse_added(&delta, &added);
    for (size_t i = 0; i < added.count; i++)
        if (item_has_content(&added.items[i]) &&
            (bytes += added.items[i].size) <= MOST_GUESSED_BYTES &&
            add_object(store, &added.items[i].hash, frames, err) < 0)
            return -1;
    frame_add(frames, FRAME_MANIFEST, delta.data, delta.length);
    return 0;
}

int code_supply(const struct store *store, const struct strbuf *wanted, struct strbuf *frames,
                struct error *err)
{
    for (size_t at = 0; at < wanted->length; at += HASH_LENGTH) {
        AUTO_FREE char *name = xstrndup(wanted->data + at, MIN(HASH_LENGTH, wanted->length - at));
        struct hash hash;
        if (!hash_parse(&hash, name))
            return error_set(err, "the host asked for something that is no file of the snapshot");
        if (add_object(store, &hash, frames, err) < 0)
            return -1;
    }
    frame_add(frames, FRAME_MANIFEST, NULL, 0);
    return 0;
}

/* Stores objects up to the frame that ends them, whose bytes go to `delta`. */
static int receive_batch(const struct store *store, struct strbuf *in, struct strbuf *delta,
                         struct error *err)
{
    struct hash hash;
    int kind;

    while ((kind = frame_await(STDIN_FILENO, in, delta)) == FRAME_OBJECT)
        if (object_add(store, delta, &hash, err) < 0)
            return -1;
    return kind == FRAME_MANIFEST ? 0 : error_set(err, "the code did not arrive whole");
}

static bool rebuild(const struct strbuf *base, const struct strbuf *delta, const char *snapshot,
                    struct strbuf *text)
{
    strbuf_set_length(text, 0);
    return delta_apply(base, delta, text) &&
           text_equal(hash_bytes(strbuf_text(text), text->length).hex, snapshot);
}

static void list_absent(const struct store *store, const struct manifest *added,
                        struct strbuf *wanted)
{
    AUTO_JSON *seen = json_object();

    strbuf_set_length(wanted, 0);
    for (size_t i = 0; i < added->count; i++) {
        const struct hash *hash = &added->items[i].hash;
        if (item_has_content(&added->items[i]) && !json_object_get(seen, hash->hex) &&
            !object_keep(store, hash))
            strbuf_add_text(wanted, hash->hex);
        json_set_bool(seen, hash->hex, true);
    }
}

int code_receive(const struct store *store, const struct request *request, struct strbuf *in,
                 struct strbuf *text, struct error *err)
{
    const char *snapshot = json_get_text(request->code, "snapshot");
    AUTO_STRBUF base = {0};
    AUTO_STRBUF delta = {0};
    AUTO_STRBUF wanted = {0};
    AUTO_MANIFEST added = {0};
    struct hash hash;

    if (store_create(store, err) < 0 || receive_batch(store, in, &delta, err) < 0)
        return -1;
    /* A manifest that exists has all its objects, and keeping it keeps them. */
    if (request->base && hash_parse(&hash, request->base) && snapshot_keep(store, &hash))
        snapshot_read(store, request->base, &base, NULL);
    if (!rebuild(&base, &delta, snapshot, text)) {
        frame_send(STDOUT_FILENO, FRAME_WANT_MANIFEST, NULL, 0);
        if (receive_batch(store, in, &delta, err) < 0)
            return -1;
        if (!rebuild(&base, &delta, snapshot, text))
            return error_set(err, "the list of files was damaged on its way");
    }
    parse_added(&delta, &added);
    list_absent(store, &added, &wanted);
    if (wanted.length) {
        frame_send(STDOUT_FILENO, FRAME_WANT_OBJECTS, wanted.data, wanted.length);
        if (receive_batch(store, in, &delta, err) < 0)
            return -1;
        list_absent(store, &added, &wanted);
    }
    return wanted.length ? error_set(err, "a file was damaged on its way")
                         : snapshot_add(store, &added, text, err);
}
