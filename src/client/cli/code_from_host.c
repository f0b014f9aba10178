#include "client/cli/code_from_host.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "client/remote/call.h"
#include "client/remote/code.h"
#include "config/job_list.h"
#include "snapshot/objects.h"

int code_serve(const struct store *store, const char *snapshot, struct error *err)
{
    AUTO_STRBUF wanted = {0};
    AUTO_STRBUF answer = {0};

    if (source_read("-", JOB_LIST_MAX_BYTES, &wanted, err) < 0 ||
        (wanted.length ? code_supply(store, &wanted, &answer, err)
                       : snapshot_read(store, snapshot, &answer, err)) < 0)
        return -1;
    return fwrite(strbuf_text(&answer), 1, answer.length, stdout) == answer.length
               ? 0
               : error_errno(err, "cannot write the output");
}

/* An item below a link of the same list would be written wherever that leads. */
static bool stays_inside(const struct manifest *code)
{
    AUTO_JSON *links = json_object();

    for (size_t i = 0; i < code->count; i++) {
        const char *path = code->items[i].path;
        AUTO_FREE char *rooted = xformat("/%s/", path);
        if (text_contains_any(rooted, WORDS("//", "/./")))
            return false;
        if (code->items[i].kind == ITEM_SYMLINK)
            json_object_set_nocheck(links, path, json_true());
    }
    for (size_t i = 0; i < code->count; i++) {
        const char *path = code->items[i].path;
        for (const char *end = path; (end = strchr(end + 1, '/'));)
            if (json_object_getn(links, path, (size_t)(end - path)))
                return false;
    }
    return true;
}

struct arrival {
    const struct store *store;
    struct strbuf frames;
    struct error *err;
};

static bool take_objects(const struct strbuf *bytes, void *context)
{
    struct arrival *arrival = context;
    AUTO_STRBUF body = {0};
    struct hash hash;

    strbuf_add(&arrival->frames, bytes->data, bytes->length);
    for (int kind; (kind = frame_take(&arrival->frames, &body));)
        if (kind == FRAME_OBJECT && object_add(arrival->store, &body, &hash, arrival->err) < 0)
            return false;
    return true;
}

int code_bring(const struct invocation *call, const char *host, struct manifest *code,
               struct error *err)
{
    AUTO_REMOTE_CALL remote = remote_call_new(&call->store, host, call->argv);
    struct arrival arrival = {&call->store, .err = err};
    AUTO_STRBUF text = {0};
    AUTO_STRBUF wanted = {0};
    int status = remote_call_capture(&remote, &text, err);

    if (status)
        return status;
    if (!manifest_parse(code, strbuf_text(&text), text.length) || !stays_inside(code))
        return error_set(err, "%s sent a list of files that is damaged or leads outside the folder",
                         host);
    code_list_absent(&call->store, code, &wanted);
    if (!wanted.length)
        return 0;
    remote.request.input = wanted.data;
    remote.take = take_objects;
    remote.context = &arrival;
    status = store_create(&call->store, err) < 0 ? -1 : remote_call_run(&remote, err);
    strbuf_free(&arrival.frames);
    return status;
}
