#include "protocol/channel.h"

#include <string.h>

#include "os/file.h"

void channel_close(struct channel *channel)
{
    fd_close(&channel->in);
    fd_close(&channel->out);
    strbuf_free(&channel->received);
}

void channel_send(struct channel *channel, const json_t *message)
{
    AUTO_STRBUF line = {0};

    json_write_line(&line, message);
    fd_write_all(channel->out, line.data, line.length);
}

void channel_fill(struct channel *channel)
{
    if (fd_read_some(channel->in, &channel->received, 4000) <= 0)
        fd_close(&channel->in);
}

void channel_on_readable(void *channel)
{
    channel_fill(channel);
}

json_t *channel_next(struct channel *channel)
{
    for (;;) {
        AUTO_FREE char *line = strbuf_shift_line(&channel->received);
        if (!line)
            return NULL;
        const char *start = strstr(line, "{\"stint\":");
        json_t *message = start ? json_read(start, strlen(start)) : NULL;
        if (message)
            return message;
    }
}

void channel_send_record(struct channel *channel, const struct field *fields, const void *record)
{
    AUTO_JSON *object = record_write(fields, record, json_pack("{sn}", "stint"));

    channel_send(channel, object);
}

void channel_tell(struct channel *channel, const struct message *message)
{
    AUTO_JSON *object = message_encode(message);

    channel_send(channel, object);
}

bool channel_hear(struct channel *channel, struct message *message)
{
    AUTO_JSON *object = channel_next(channel);

    message_free(message);
    *message = message_decode(object);
    return object;
}
