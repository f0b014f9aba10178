#include "client/remote/wire.h"

#include <endian.h>
#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "os/file.h"
#include "os/path.h"
#include "store/store.h"

enum {
    HEADER = 1 + sizeof(uint64_t)
};

const struct field request_fields[] = {
    FIELD(request, version),
    FIELD(request, host),
    FIELD(request, token),
    FIELD(request, argv),
    FIELD(request, options),
    FIELD(request, id),
    FIELD(request, profile),
    FIELD(request, input),
    FIELD(request, env),
    FIELD(request, unsettled),
    FIELD(request, files),
    FIELD(request, own_config),
    FIELD(request, project_config),
    FIELD(request, project),
    FIELD(request, subfolder),
    FIELD(request, code),
    FIELD(request, base),
    FIELD(request, links),
    FIELD(request, submits),
    FIELD(request, only_to_compare),
    FIELD(request, of_commit),
    FIELD(request, terminals),
    FIELD(request, rows),
    FIELD(request, columns),
    FIELD(request, interactive),
    FIELD(request, port),
    {0},
};

const struct field receipt_fields[] = {
    FIELD(receipt, token),
    FIELD(receipt, id),
    FIELD(receipt, submission),
    FIELD(receipt, runs),
    {0},
};

void request_free(struct request *request)
{
    record_release(request_fields, request);
}

void frame_add(struct strbuf *out, enum frame_kind kind, const void *data, size_t length)
{
    uint64_t size = htole64(length);

    strbuf_add_char(out, (char)kind);
    strbuf_add(out, &size, sizeof size);
    strbuf_add(out, data, length);
}

void frame_add_record(struct strbuf *out, enum frame_kind kind, const struct field *fields,
                      const void *record)
{
    AUTO_JSON *object = record_write(fields, record, json_object());
    AUTO_STRBUF text = {0};

    json_write(&text, object);
    frame_add(out, kind, text.data, text.length);
}

int frame_take(struct strbuf *in, struct strbuf *body)
{
    uint64_t size;

    if (in->length < HEADER)
        return 0;
    memcpy(&size, in->data + 1, sizeof size);
    size = le64toh(size);
    if (in->length - HEADER < size)
        return 0;
    int kind = (unsigned char)*in->data;
    strbuf_set_length(body, 0);
    strbuf_add(body, in->data + HEADER, size);
    strbuf_drop_front(in, HEADER + size);
    return kind;
}

int frame_await(int fd, struct strbuf *in, struct strbuf *body)
{
    int kind;

    while (!(kind = frame_take(in, body)) && fd_read_some(fd, in, 1 << 16) > 0)
        continue;
    return kind;
}

int frame_send(int fd, enum frame_kind kind, const void *data, size_t length)
{
    AUTO_STRBUF frame = {0};

    frame_add(&frame, kind, data, length);
    return fd_write_all(fd, frame.data, frame.length);
}

void outbox_flush(void *outbox)
{
    struct outbox *box = outbox;
    size_t left = box->bytes.length - box->sent;
    ssize_t sent = left ? write(box->fd, box->bytes.data + box->sent, left) : 0;

    box->sent += sent >= 0 ? (size_t)sent : errno == EAGAIN || errno == EINTR ? 0 : left;
    box->waiting = box->sent < box->bytes.length ? box->fd : -1;
    if (box->waiting < 0) {
        strbuf_set_length(&box->bytes, 0);
        box->sent = 0;
    }
}

char *mirror_path(const struct store *store, const struct request *request)
{
    const char *name = path_name(request->project);

    return store_path(store, STORE_PROJECT, hash_text(request->project).hex, *name ? name : "root");
}
