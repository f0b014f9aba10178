#include "config/value.h"

#include <ctype.h>
#include <signal.h>
#include <string.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "base/units.h"
#include "config/container_value.h"
#include "config/forms_value.h"
#include "config/metrics_value.h"
#include "config/params.h"
#include "core/search.h"
#include "core/settings.h"
#include "os/signals.h"

enum {
    LARGEST_NUMBER = 10000000
};

static json_t *refuse(const struct setting *setting, const struct node *node, const char *wanted,
                      struct error *err)
{
    if (node->kind == NODE_TEXT)
        node_error(node, err, "%s takes %s, not '%s'", setting->name, wanted, node->text);
    else
        node_error(node, err, "%s takes %s, not a %s", setting->name, wanted,
                   node->kind == NODE_MAP ? "map" : "list");
    return NULL;
}

static char *change_case(const char *text, int (*change)(int))
{
    char *changed = xstrdup(text);

    for (char *c = changed; *c; c++)
        *c = (char)change((unsigned char)*c);
    return changed;
}

static json_t *read_switch(const char *text)
{
    AUTO_FREE char *lower = change_case(text, tolower);
    int at = words_find(WORDS("false", "true", "no", "yes", "off", "on", "0", "1"), lower);

    return at < 0 ? NULL : json_boolean(at % 2);
}

static json_t *read_number(const char *text, long least)
{
    long number;

    return number_parse(text, &number) && number >= least && number <= LARGEST_NUMBER
               ? json_integer(number)
               : NULL;
}

static json_t *text_if(bool valid, const char *text)
{
    return valid ? json_text(text) : NULL;
}

static bool is_one_line(const char *text)
{
    for (const char *c = text; *c; c++)
        if ((unsigned char)*c < ' ' || *c == 0x7f)
            return false;
    return *text;
}

static bool is_choice(const char *choices, const char *text)
{
    AUTO_STRVEC names = {0};

    strvec_split(&names, choices, '|');
    return strvec_has(&names, text);
}

static bool is_catchable(const char *text)
{
    int number = signal_parse(text);

    return text_equal(text, "none") || (number && number != SIGKILL && number != SIGSTOP);
}

static json_t *read_mail(const char *text)
{
    AUTO_FREE char *upper = change_case(text, toupper);
    AUTO_STRVEC events = {0};

    strvec_split(&events, upper, ',');
    for (size_t i = 0; i < events.count; i++)
        if (!is_choice("NONE|BEGIN|END|FAIL|REQUEUE|ALL|INVALID_DEPEND|STAGE_OUT|TIME_LIMIT|TIME_"
                       "LIMIT_90|TIME_LIMIT_80|TIME_LIMIT_50|ARRAY_TASKS",
                       text_trim(events.items[i])))
            return NULL;
    AUTO_FREE char *joined = strvec_join(&events, ",");
    return text_if(events.count, joined);
}

/* NULL if `text` will not do; `wanted` then says what would. */
static json_t *read_scalar(const struct setting *setting, const char *text, const char **wanted)
{
    AUTO_STRVEC hosts = {0};
    long amount;

    switch (setting->type) {
    case VALUE_SWITCH:
        *wanted = "true or false";
        return read_switch(text);
    case VALUE_NUMBER:
        *wanted = "a whole number";
        return read_number(text, 0);
    case VALUE_POSITIVE:
        *wanted = "a whole number from 1 up";
        return read_number(text, 1);
    case VALUE_LARGE:
        *wanted = "a whole number";
        return number_parse(text, &amount) ? json_integer(amount) : NULL;
    case VALUE_STEP:
        *wanted = "a step from 1 up, such as 500 or epoch:5, or rising ones such as 3,9,...";
        return !rungs_parse(text).count      ? NULL
               : number_parse(text, &amount) ? json_integer(amount)
                                             : text_if(is_one_line(text), text);
    case VALUE_HOURS:
        *wanted = "a number of hours above 0, or a time such as 90m";
        return text_if(budget_hours(text) > 0, text);
    case VALUE_RANKS:
        *wanted = "a whole number from 1 up, or gpu";
        return text_equal(text, "gpu") ? json_text(text) : read_number(text, 1);
    case VALUE_DURATION:
        *wanted = "a time such as 90s, 30m, 24h, 1d12h or 1-12:00:00";
        return text_if(duration_parse(text, &amount), text);
    case VALUE_SIZE:
        *wanted = "a size such as 500M or 16G";
        return text_if(size_parse(text, &amount), text);
    case VALUE_CHOICE:
        *wanted = setting->placeholder;
        return text_if(is_choice(setting->placeholder, text), text);
    case VALUE_GPUS:
        *wanted = "a count such as 2, or a type and a count such as a100:2, or a share of one such "
                  "as 0.25";
        amount = gpu_request_count(text);
        return text_if(amount >= 0 && amount <= LARGEST_NUMBER && is_one_line(text), text);
    case VALUE_SIGNAL:
        *wanted = "a signal that a program can catch, such as USR1, or none";
        return text_if(is_catchable(text), text);
    case VALUE_HOSTS:
        *wanted = "a host list such as gpu[01-08],big1";
        return text_if(hostlist_expand(&hosts, text), text);
    case VALUE_MAIL:
        *wanted = "events such as BEGIN, END, FAIL, REQUEUE or ALL";
        return read_mail(text);
    default:
        *wanted = "one line of text";
        return text_if(is_one_line(text), text);
    }
}

static int split_arguments(const struct setting *setting, const struct node *node,
                           struct strvec *items, struct error *err)
{
    static const char blanks[] = " \t\n";

    if (strpbrk(node->text, "\"'"))
        return node_error(node, err,
                          "no shell reads %s, so quotes would reach the program; leave them out, "
                          "or write a list",
                          setting->name);
    for (const char *word = node->text; *(word += strspn(word, blanks));
         word += strcspn(word, blanks))
        strvec_add_owned(items, xstrndup(word, strcspn(word, blanks)));
    return 0;
}

static int read_items(const struct setting *setting, const struct node *node, struct strvec *items,
                      struct error *err)
{
    bool are_words = setting->type == VALUE_WORDS || setting->type == VALUE_OBJECTIVES;

    if (node->kind == NODE_MAP)
        return refuse(setting, node, "a list", err), -1;
    if (node->kind == NODE_TEXT && are_words)
        strvec_split(items, node->text, ',');
    else if (node->kind == NODE_TEXT && setting->type == VALUE_ARGUMENTS)
        return split_arguments(setting, node, items, err);
    else if (node->kind == NODE_TEXT)
        strvec_add(items, node->text);
    for (size_t i = 0; i < node->count; i++) {
        const struct node *item = node->children[i];
        if (item->kind == NODE_LIST || item->kind == NODE_MAP)
            return node_error(
                item, err,
                "each item of %s is plain text; quote one that holds braces, brackets or ': '",
                setting->name);
        strvec_add(items, item->text);
    }
    for (size_t i = 0; are_words && i < items->count; i++)
        text_trim(items->items[i]);
    return 0;
}

static json_t *read_list(const struct setting *setting, const struct node *node, struct error *err)
{
    AUTO_STRVEC items = {0};

    if (read_items(setting, node, &items, err) < 0)
        return NULL;
    EACH_PLATFORM (platform) {
        bool are_its_options =
            platform->check_option && text_equal(platform->submit_command, setting->name);
        for (size_t i = 0; are_its_options && i < items.count; i++)
            if (platform->check_option(items.items[i], err) < 0)
                return node_error(node->count ? node->children[i] : node, err, "%s",
                                  err ? err->message : ""),
                       NULL;
    }
    return json_words(strvec_words(&items));
}

static json_t *read_objectives(const struct setting *setting, const struct node *node,
                               struct error *err)
{
    AUTO_STRVEC names = {0};

    if (read_items(setting, node, &names, err) < 0)
        return NULL;
    for (size_t i = 0; i < MAX(names.count, 1); i++) {
        const char *name = names.count ? names.items[i] : "";
        if (!is_one_line(text_after(name, "min:") ?: text_after(name, "max:") ?: name))
            return refuse(setting, node, "a metric such as loss or min:loss, or several", err);
    }
    return names.count == 1 ? json_text(names.items[0]) : json_words(strvec_words(&names));
}

static json_t *read_command(const struct setting *setting, const struct node *node,
                            struct error *err)
{
    if (node->kind == NODE_TEXT && node->text[strspn(node->text, " \t\n")])
        return json_text(node->text);
    if (node->kind == NODE_LIST && node->count)
        return read_list(setting, node, err);
    return refuse(setting, node, "a shell command or a list of words", err);
}

static json_t *read_env(const struct setting *setting, const struct node *node, struct error *err)
{
    AUTO_JSON *env = json_object();

    if (node->kind != NODE_MAP)
        return refuse(setting, node, "names and values, as in {NAME: value}", err);
    for (size_t i = 0; i < node->count; i += 2) {
        const struct node *name = node->children[i];
        const struct node *value = node->children[i + 1];
        if (!is_identifier(name->text))
            return node_error(name, err, "'%s' is not a variable name; use letters, digits and _",
                              name->text),
                   NULL;
        if (value->kind == NODE_LIST || value->kind == NODE_MAP)
            return node_error(value, err, "%s takes plain text; quote it", name->text), NULL;
        json_set_text(env, name->text, value->text);
    }
    return TAKE(env);
}

bool value_joins_lists(const struct setting *setting)
{
    return is_choice("partition|gres|exclude|mail_type", setting->name);
}

json_t *value_read(const struct setting *setting, const struct node *node, struct error *err)
{
    AUTO_STRVEC items = {0};
    const char *wanted;

    switch (setting->type) {
    case VALUE_WORDS:
    case VALUE_LINES:
    case VALUE_ARGUMENTS:
    case VALUE_OPTIONS:
        return read_list(setting, node, err);
    case VALUE_OBJECTIVES:
        return read_objectives(setting, node, err);
    case VALUE_COMMAND:
        return read_command(setting, node, err);
    case VALUE_ENV:
        return read_env(setting, node, err);
    case VALUE_CONTAINER:
        return container_value_read(node, err);
    case VALUE_FORMS:
        return forms_value_read(node, err);
    case VALUE_METRICS:
        return metrics_value_read(node, err);
    case VALUE_PARAMS:
        return params_read(node, err);
    default:
        break;
    }
    bool joins = node->kind == NODE_LIST && value_joins_lists(setting);
    if (joins && read_items(setting, node, &items, err) < 0)
        return NULL;
    AUTO_FREE char *text = joins ? strvec_join(&items, ",") : text_trim(xstrdup(node->text));
    json_t *value = read_scalar(setting, text, &wanted);
    if (value && (joins || node->kind == NODE_TEXT))
        return value;
    json_decref(value);
    return refuse(setting, node, wanted, err);
}

char *value_format(const json_t *value)
{
    struct strbuf text = {0};

    if (json_is_string(value))
        return xstrdup(json_string_value(value));
    json_write_public(&text, value);
    return strbuf_take(&text);
}
