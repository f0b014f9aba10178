/*
 * JSON lines between a supervisor and its agents, over pipes or a launcher's standard streams.
 * A launcher may keep a line whole only up to 1 KB, so an agent's messages are short.
 */
#pragma once

#include "protocol/message.h"

struct channel {
    int in; /* -1 once the other end has closed it. */
    int out;
    struct strbuf received;
};

void channel_close(struct channel *channel);
/* A peer that has gone shows at the next read, so sending does not fail. */
void channel_send(struct channel *channel, const json_t *message);
/* Reads once; call it when `in` is readable. */
void channel_fill(struct channel *channel);
/* The same, as a loop's handler. */
void channel_on_readable(void *channel);
/* The next message that has been read, or NULL. Other lines, such as a banner, are dropped. */
json_t *channel_next(struct channel *channel);

/* For a private exchange, whose other end uses channel_next and record_read. */
void channel_send_record(struct channel *channel, const struct field *fields, const void *record);
void channel_tell(struct channel *channel, const struct message *message);
/* Replaces `message`, which is zeroed at first, with the next that has been read. False if none. */
bool channel_hear(struct channel *channel, struct message *message);
