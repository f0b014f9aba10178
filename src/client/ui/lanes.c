#include "client/ui/lanes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "os/clock.h"

enum {
    LONGEST_PAUSE = 30
};

static void take_output(void *context)
{
    struct lane *lane = context;
    struct strbuf *out = &lane->child.out;

    if (!memchr(out->data + lane->searched, '\n', out->length - lane->searched)) {
        lane->searched = out->length;
        return;
    }
    AUTO_FREE char *line = strbuf_take(out);
    *strchr(line, '\n') = '\0';
    lane->searched = 0;
    lane->pause = 0;
    string_replace(&lane->trouble, NULL);
    strbuf_set_length(&lane->child.err, 0);
    if (lane->asker)
        lane->lanes->on_answer(lane->lanes->context, TAKE(lane->asker), line);
}

static void fail(struct lane *lane, const char *why, bool for_good)
{
    lane->pause = MIN(1 + 1.5 * lane->pause, LONGEST_PAUSE);
    lane->searched = 0;
    /* Another try at a refused login would only count against the account. */
    for (struct lane *other = lane->lanes->first; other; other = other->next) {
        if (other != lane &&
            (!for_good || other->child.pid || !text_equal(other->host, lane->host)))
            continue;
        other->retry_at = for_good ? INFINITY : clock_steady() + lane->pause;
        string_replace(&other->trouble, xstrdup(why));
    }
}

static void take_exit(void *context, int exit_code)
{
    struct lane *lane = context;
    AUTO_FREE char *said = xstrdup(strbuf_text(&lane->child.err));
    char *text = text_trim(said);
    const char *last = strrchr(text, '\n') ? strrchr(text, '\n') + 1 : text;
    AUTO_FREE char *silent = xformat("stint on %s ended with status %d", lane->host, exit_code);

    fail(lane, *last ? text_after(last, "stint: ") ?: last : silent,
         exit_code == EXIT_LOGIN_REFUSED);
    lane->lanes->on_answer(lane->lanes->context, TAKE(lane->asker), NULL);
}

struct lane *lanes_find(struct lanes *lanes, const char *host, const char *what)
{
    const char *kind = text_equal(what, "curves")                    ? "curves"
                       : words_find(WORDS("log", "file"), what) >= 0 ? "files"
                                                                     : "runs";
    struct lane **at = &lanes->first;

    for (; *at; at = &(*at)->next)
        if (text_equal((*at)->host, host) && text_equal((*at)->kind, kind))
            return *at;
    struct lane *lane = *at = xcalloc(1, sizeof *lane);
    *lane = (struct lane){
        xstrdup(host), kind, {take_output, take_exit, .context = lane}, .lanes = lanes};
    return lane;
}

void lane_ask(struct lane *lane, json_t *question, void *asker)
{
    AUTO_STRBUF line = {0};
    AUTO_ERROR err = {0};

    if (!lane->child.pid && child_start(&lane->child, lane->lanes->events,
                                        WORDS("ui", "--answer", lane->host), &err) < 0) {
        fail(lane, err.message, false);
        return;
    }
    json_set_bool(question, "hurry", lane->should_hurry);
    lane->should_hurry = false;
    lane->asker = asker;
    json_write_line(&line, question);
    child_send(&lane->child, &line);
}

void lanes_free(struct lanes *lanes)
{
    while (lanes->first) {
        AUTO_FREE struct lane *lane = lanes->first;
        lanes->first = lane->next;
        child_free(&lane->child);
        free(lane->host);
        free(lane->trouble);
    }
}
