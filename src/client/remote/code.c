#include "client/remote/code.h"

#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "client/remote/delta.h"
#include "os/pool.h"
#include "snapshot/objects.h"

enum {
    MOST_HELD_OBJECTS = 512,
    MOST_HELD_BYTES = 16 << 20,
    SMALLEST_PATCHED = 2048,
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

static const char *snapshot_of(const json_t *code, enum code_part part)
{
    return json_get_text(part == PART_GIT ? json_object_get(code, "git") : code, "snapshot");
}

/* False if the file is better sent whole. */
static bool add_patch(const struct store *store, const struct item *old, const struct item *item,
                      struct strbuf *frames)
{
    AUTO_STRBUF before = {0};
    AUTO_STRBUF content = {0};
    AUTO_STRBUF patch = {0};

    if (!old || !item_has_content(old) || item->size < SMALLEST_PATCHED ||
        object_read(store, &old->hash, &before, NULL) < 0 ||
        object_read(store, &item->hash, &content, NULL) < 0)
        return false;
    strbuf_add_text(&patch, old->hash.hex);
    delta_make(&before, &content, &patch);
    if (patch.length >= content.length)
        return false;
    frame_add(frames, FRAME_PATCH, patch.data, patch.length);
    return true;
}

/* `base` may be NULL. */
static int offer(const struct store *store, const char *snapshot, const char *base,
                 struct strbuf *frames, struct error *err)
{
    AUTO_STRBUF before = {0};
    AUTO_STRBUF text = {0};
    AUTO_STRBUF delta = {0};
    AUTO_STRBUF reverse = {0};
    AUTO_MANIFEST added = {0};
    AUTO_MANIFEST gone = {0};
    long bytes = 0;

    if (snapshot_read(store, snapshot, &text, err) < 0)
        return -1;
    if (base && snapshot_read(store, base, &before, NULL) < 0)
        strbuf_set_length(&before, 0);
    delta_make(&before, &text, &delta);
    if (before.length) {
        parse_added(&delta, &added);
        delta_make(&text, &before, &reverse);
        parse_added(&reverse, &gone);
    }
    for (const struct item *item = added.items; item && item < added.items + added.count; item++)
        if (item_has_content(item) &&
            !add_patch(store, manifest_find(&gone, item->path), item, frames) &&
            (bytes += item->size) <= MOST_GUESSED_BYTES &&
            add_object(store, &item->hash, frames, err) < 0)
            return -1;
    frame_add(frames, FRAME_MANIFEST, delta.data, delta.length);
    return 0;
}

int code_offer(const struct store *store, const struct request *request, struct strbuf *frames,
               struct error *err)
{
    for (enum code_part part = 0; part < PART_COUNT; part++) {
        const char *snapshot = snapshot_of(request->code, part);
        if (snapshot && offer(store, snapshot, snapshot_of(request->base, part), frames, err) < 0)
            return -1;
    }
    return 0;
}

int code_offer_again(const struct store *store, const struct request *request,
                     const struct strbuf *wanted, struct strbuf *frames, struct error *err)
{
    for (enum code_part part = 0; part < PART_COUNT; part++)
        if (text_equal(snapshot_of(request->code, part), strbuf_text(wanted)))
            return offer(store, wanted->data, NULL, frames, err);
    return error_set(err, "the host asked for a snapshot that was not offered");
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

/* One that cannot be applied is passed over, and its object then asked for. */
static int take_patch(const struct store *store, struct strbuf *patch, struct error *err)
{
    AUTO_FREE char *name = xstrndup(patch->data, MIN(HASH_LENGTH, patch->length));
    AUTO_STRBUF before = {0};
    AUTO_STRBUF content = {0};
    struct hash hash;

    strbuf_drop_front(patch, strlen(name));
    return hash_parse(&hash, name) && object_read(store, &hash, &before, NULL) == 0 &&
                   delta_apply(&before, patch, &content)
               ? object_add(store, &content, &hash, err)
               : 0;
}

/* Objects that have arrived, and are stored side by side. */
struct held {
    const struct store *store;
    struct strbuf contents[MOST_HELD_OBJECTS];
    size_t count;
    size_t bytes;
};

static void held_free(struct held *held)
{
    while (held->count)
        strbuf_free(&held->contents[--held->count]);
    held->bytes = 0;
}

static int store_held(size_t number, void *context, struct error *err)
{
    const struct held *held = context;
    struct hash hash;

    return object_add(held->store, &held->contents[number], &hash, err);
}

/* Stores objects up to the frame that ends them, whose bytes go to `body`. */
static int receive_batch(const struct store *store, struct strbuf *in, struct strbuf *body,
                         struct error *err)
{
    CLEANUP(held_free) struct held held = {.store = store};

    for (;;) {
        int kind = frame_await(STDIN_FILENO, in, body);
        bool is_last = kind != FRAME_OBJECT && kind != FRAME_PATCH;
        if (kind == FRAME_PATCH && take_patch(store, body, err) < 0)
            return -1;
        if (kind == FRAME_OBJECT) {
            held.bytes += body->length;
            held.contents[held.count++] = *body;
            *body = (struct strbuf){0};
        }
        if (is_last || held.count == MOST_HELD_OBJECTS || held.bytes > MOST_HELD_BYTES) {
            if (pool_try(held.count, OBJECT_WRITERS, store_held, &held, err) < 0)
                return -1;
            held_free(&held);
        }
        if (is_last)
            return kind == FRAME_MANIFEST ? 0 : error_set(err, "the code did not arrive whole");
    }
}

static bool rebuild(const struct strbuf *base, const struct strbuf *delta, const char *snapshot,
                    struct strbuf *text)
{
    strbuf_set_length(text, 0);
    return delta_apply(base, delta, text) &&
           text_equal(hash_bytes(strbuf_text(text), text->length).hex, snapshot);
}

void code_list_absent(const struct store *store, const struct manifest *manifest,
                      struct strbuf *wanted)
{
    AUTO_JSON *seen = json_object();

    strbuf_set_length(wanted, 0);
    for (size_t i = 0; i < manifest->count; i++) {
        const struct hash *hash = &manifest->items[i].hash;
        if (item_has_content(&manifest->items[i]) && !json_object_get(seen, hash->hex) &&
            !object_keep(store, hash))
            strbuf_add_text(wanted, hash->hex);
        json_set_bool(seen, hash->hex, true);
    }
}

/* Asks for what the offer, which ended in `delta`, has left out. */
static int complete(const struct store *store, const char *snapshot, const char *earlier,
                    struct strbuf *in, struct strbuf *delta, struct strbuf *text, struct error *err)
{
    AUTO_STRBUF base = {0};
    AUTO_STRBUF wanted = {0};
    AUTO_MANIFEST added = {0};
    struct hash hash;

    /* A manifest that exists has all its objects, and keeping it keeps them. */
    if (earlier && hash_parse(&hash, earlier) && snapshot_keep(store, &hash))
        snapshot_read(store, earlier, &base, NULL);
    if (!rebuild(&base, delta, snapshot, text)) {
        frame_send(STDOUT_FILENO, FRAME_WANT_MANIFEST, snapshot, strlen(snapshot));
        if (receive_batch(store, in, delta, err) < 0)
            return -1;
        if (!rebuild(&base, delta, snapshot, text))
            return error_set(err, "the list of files was damaged on its way");
    }
    parse_added(delta, &added);
    code_list_absent(store, &added, &wanted);
    if (wanted.length) {
        frame_send(STDOUT_FILENO, FRAME_WANT_OBJECTS, wanted.data, wanted.length);
        if (receive_batch(store, in, delta, err) < 0)
            return -1;
        code_list_absent(store, &added, &wanted);
    }
    return wanted.length ? error_set(err, "a file was damaged on its way")
                         : snapshot_add(store, &added, text, err);
}

int code_receive(const struct store *store, const struct request *request, struct strbuf *in,
                 struct strbuf texts[PART_COUNT], struct error *err)
{
    struct strbuf deltas[PART_COUNT] = {0};
    int result = store_create(store, err);

    /* Both offers are on their way before any answer. */
    for (enum code_part part = 0; result == 0 && part < PART_COUNT; part++)
        if (snapshot_of(request->code, part))
            result = receive_batch(store, in, &deltas[part], err);
    for (enum code_part part = 0; part < PART_COUNT; part++) {
        const char *snapshot = snapshot_of(request->code, part);
        if (result == 0 && snapshot)
            result = complete(store, snapshot, snapshot_of(request->base, part), in, &deltas[part],
                              &texts[part], err);
        strbuf_free(&deltas[part]);
    }
    return result;
}
