#include "node/shell_status.h"

#include <string.h>

#include "base/text.h"

enum {
    MOST_CALLS = 4 /* From function to function. */
};

static const char *const questions[] = {
    "grep", "egrep", "fgrep", "zgrep", "rg",    "pgrep", "diff", "cmp", "test", "[",     "[[",
    "((",   "let",   "expr",  "read",  "which", "type",  "hash", "-v",  "kill", "pkill", NULL};

static long find_function(const struct shell_outline *outline, const struct shell_command *call)
{
    for (size_t i = 0; call->form == COMMAND_SIMPLE && i < outline->count; i++) {
        const struct shell_command *command = &outline->pipelines[i].members[0];
        if (command->form == COMMAND_DEFINITION && text_equal(command->name, call->name))
            return (long)i;
    }
    return -1;
}

static bool is_question(const struct shell_outline *outline, size_t pipeline, size_t place,
                        int calls_left)
{
    const struct shell_command *command = &outline->pipelines[pipeline].members[place];
    long function = find_function(outline, command);

    if (function >= 0)
        return calls_left && is_question(outline, (size_t)function, 0, calls_left - 1);
    if (command->form == COMMAND_SIMPLE)
        return words_find(questions, command->name) >= 0;
    for (size_t i = pipeline + 1; i < outline->count; i++) {
        const struct shell_pipeline *inner = &outline->pipelines[i];
        if (inner->parent == (long)pipeline && inner->parent_place == place &&
            inner->gives_status && is_question(outline, i, inner->count - 1, calls_left))
            return true;
    }
    return false;
}

bool command_is_question(const struct shell_outline *outline, size_t pipeline, size_t place)
{
    return is_question(outline, pipeline, place, MOST_CALLS);
}

bool command_runs_shell_code(const struct shell_outline *outline,
                             const struct shell_command *command)
{
    return command->form != COMMAND_SIMPLE || find_function(outline, command) >= 0 ||
           words_find(WORDS("source", ".", "eval"), command->name) >= 0;
}

bool command_is_cut_short(const struct shell_pipeline *pipeline, size_t place)
{
    while (++place < pipeline->count) {
        const struct shell_command *reader = &pipeline->members[place];
        AUTO_FREE char *words = strvec_join(&reader->words, " ");
        if (text_equal(reader->name, "head") ||
            (text_equal(reader->name, "sed") && text_ends_with(words, "q")) ||
            (text_equal(reader->name, "grep") && text_contains_any(words, WORDS(" -q", " -m"))))
            return true;
    }
    return false;
}

static bool may_lose_reader(const struct shell_pipeline *pipeline, size_t place)
{
    while (++place < pipeline->count)
        if (words_find(WORDS("tee", "cat", "ts"), pipeline->members[place].name) < 0)
            return true;
    return false;
}

void command_harmless_statuses(const struct shell_outline *outline, const char *script,
                               size_t pipeline, size_t place, struct strvec *statuses)
{
    const struct shell_command *command = &outline->pipelines[pipeline].members[place];
    AUTO_FREE char *text = xstrndup(script + command->start, command->end - command->start);
    bool lists = words_find(WORDS("ls", "find", "du", "cat"), command->name) >= 0;
    const struct shell_pipeline *whole = &outline->pipelines[pipeline];
    bool is_counted =
        text_equal(command->name, "ls") && text_equal(whole->members[whole->count - 1].name, "wc");

    if (command_is_question(outline, pipeline, place))
        strvec_add(statuses, "1");
    /* Whoever silences or counts these expects that there may be nothing. */
    if (is_counted || (lists && text_contains_any(text, WORDS("2>/dev/null", "2> /dev/null"))))
        strvec_add_all(statuses, WORDS("1", "2"));
    if (text_equal(command->name, "xargs") && strstr(text, " grep "))
        strvec_add(statuses, "123");
    if (may_lose_reader(&outline->pipelines[pipeline], place))
        strvec_add(statuses, "141");
    /* For a helper that the script has just ended. */
    if (text_equal(command->name, "wait"))
        strvec_add(statuses, "143");
}

static bool decides(const struct shell_outline *outline, size_t pipeline, int calls_left);

static bool is_called_to_decide(const struct shell_outline *outline, const char *function,
                                int calls_left)
{
    for (size_t i = 0; calls_left && i < outline->count; i++)
        for (size_t j = 0; j < outline->pipelines[i].count; j++) {
            const struct shell_command *call = &outline->pipelines[i].members[j];
            if (call->form == COMMAND_SIMPLE && text_equal(call->name, function) &&
                decides(outline, i, calls_left - 1))
                return true;
        }
    return false;
}

static bool decides(const struct shell_outline *outline, size_t pipeline, int calls_left)
{
    const struct shell_pipeline *own = &outline->pipelines[pipeline];

    if (!own->gives_status || own->parent < 0)
        return own->gives_status;
    const struct shell_command *outer = &outline->pipelines[own->parent].members[own->parent_place];
    return outer->form == COMMAND_DEFINITION ? is_called_to_decide(outline, outer->name, calls_left)
                                             : decides(outline, (size_t)own->parent, calls_left);
}

bool pipeline_decides(const struct shell_outline *outline, size_t pipeline)
{
    return decides(outline, pipeline, MOST_CALLS);
}
