#include "client/ui/actions.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "client/ui/child.h"

enum {
    LONGEST_TEXT = 2 << 20
};

struct action {
    struct child child;
    struct questions *questions; /* NULL if it changes nothing. */
    struct caller caller;
};

static void tell(struct caller caller, int status, const char *text)
{
    AUTO_JSON *result = json_pack("{siso}", "status", status, "text", json_text(text));
    AUTO_STRBUF line = {0};

    json_write_public(&line, result);
    caller.reply(caller.context, line.data);
}

static void conclude(void *context, int exit_code)
{
    AUTO_FREE struct action *action = context;
    struct strbuf *out = &action->child.out;

    if (out->length > LONGEST_TEXT) {
        strbuf_set_length(out, LONGEST_TEXT);
        strbuf_add_text(out, "\nstint: the rest is left out; the command prints it all\n");
    }
    strbuf_add_text(out, strbuf_text(&action->child.err));
    tell(action->caller, exit_code, out->data);
    if (action->questions)
        questions_hurry(action->questions);
    child_free(&action->child);
}

/* So that none can be taken for an option, a setting or a tag. */
static int add_ids(struct strvec *words, const struct questions *questions, const json_t *ids,
                   struct error *err)
{
    for (size_t i = 0; i < MAX(json_array_size(ids), 1); i++) {
        const char *id = json_text_at(ids, i);
        const char *colon = strchr(id, ':');
        const char *number = colon ? colon + 1 : id;
        AUTO_FREE char *host = colon ? xstrndup(id, (size_t)(colon - id)) : NULL;
        if (!isdigit((unsigned char)*number) || number[strspn(number, "0123456789.,-")] ||
            (host && !questions_know_host(questions, host)))
            return error_usage(err, "'%s' is not an id", id);
        strvec_add(words, id);
    }
    return 0;
}

int action_start(struct event_base *events, struct questions *questions, const json_t *action,
                 struct caller caller, struct error *err)
{
    const char *command = json_get_text_or(action, "command", "");
    AUTO_STRVEC words = {0};

    if (text_equal(command, "retry"))
        return questions_retry(questions), tell(caller, 0, ""), 0;
    if (words_find(WORDS("cancel", "resume", "hold", "release", "tag", "diff"), command) < 0)
        return error_usage(err, "the page has no command '%s'", command);
    strvec_add(&words, command);
    if (add_ids(&words, questions, json_object_get(action, "ids"), err) < 0)
        return -1;
    if (json_get_text(action, "tags"))
        strvec_format(&words, "--tag=%s", json_get_text(action, "tags"));
    if (json_get_text(action, "note"))
        strvec_format(&words, "--note=%s", json_get_text(action, "note"));
    if (json_get_bool(action, "remove"))
        strvec_add(&words, "--remove");

    struct action *started = xcalloc(1, sizeof *started);
    *started = (struct action){{.on_exit = conclude, .context = started},
                               text_equal(command, "diff") ? NULL : questions,
                               caller};
    if (child_start(&started->child, events, strvec_words(&words), err) < 0)
        return free(started), -1;
    return 0;
}
