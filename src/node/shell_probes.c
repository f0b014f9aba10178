#include "node/shell_probes.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "node/shell_status.h"

enum {
    LONGEST_ARGUMENT = 128 * 1024 - 1
};

/* The variable is not exported, so a function that is reports nothing from another shell. */
#define TO_REPORTS ">>\"${stint_reports-}\""

struct insertion {
    size_t at;
    size_t order;
    char *text;
};

struct probing {
    const char *script;
    const struct shell_outline *outline;
    enum shell_mode mode;
    bool pipes_only;
    bool background_too;
    struct insertion *insertions;
    size_t count;
};

/* Puts the text from `start` to `end` in a group. Takes `after` over. */
static void wrap(struct probing *work, size_t start, size_t end, const char *before, char *after)
{
    size_t order = work->count;

    *APPEND(work->insertions, work->count) =
        (struct insertion){start, order, xformat("{ %s", before)};
    *APPEND(work->insertions, work->count) =
        (struct insertion){end, SIZE_MAX - order, xformat("%s; } ", after)};
    free(after);
}

/* By `||`, which needs no bash, but switches `set -e` off inside the command. */
static void probe_on_failure(struct probing *work, size_t index, size_t place)
{
    const struct shell_pipeline *pipeline = &work->outline->pipelines[index];
    const struct shell_command *command = &pipeline->members[place];
    struct strbuf probe = {0};

    if (command_runs_shell_code(work->outline, command))
        return;
    strbuf_format(&probe, " || (set -- \"$?\"; echo \"$$\" %zu", index);
    for (size_t i = 0; i < pipeline->count; i++)
        strbuf_add_text(&probe, i == place ? " \"$1\"" : " 0");
    strbuf_add_text(&probe, " " TO_REPORTS " || :; exit \"$1\") 2>/dev/null");
    wrap(work, pipeline->count > 1 ? command->start : pipeline->start, command->end, "",
         strbuf_take(&probe));
}

static void add_exit_at_failed_member(struct strbuf *probe, const struct probing *work,
                                      size_t index)
{
    for (size_t place = work->outline->pipelines[index].count; place-- > 0;) {
        AUTO_STRVEC harmless = {0};
        strvec_add(&harmless, "0");
        command_harmless_statuses(work->outline, work->script, index, place, &harmless);
        for (size_t i = 0; i < harmless.count; i++)
            strbuf_format(probe, "[ \"${%zu}\" = %s ] || ", place + 1, harmless.items[i]);
        strbuf_format(probe, "exit \"${%zu}\"; ", place + 1);
    }
}

/*
 * `case` alone changes no variable. After a failure, a pipe of subshells gives the statuses back.
 */
static void probe_afterwards(struct probing *work, size_t index)
{
    const struct shell_pipeline *pipeline = &work->outline->pipelines[index];
    const char *statuses = pipeline->count > 1 ? "\"${PIPESTATUS[@]}\"" : "\"$?\"";
    bool is_strict = work->mode == SHELL_STRICT;
    /* Only its last round decides, so the good ones must be heard of too. */
    bool always =
        pipeline->count > 1 && pipeline->in_loop && pipeline_decides(work->outline, index);
    bool holds_off_exit = is_strict;
    struct strbuf probe = {0};

    strbuf_add_text(&probe, "; ");
    /* Inside $(...), bash before 5.2 loses count of the parentheses in a `case`. */
    if (!pipeline->in_substitution)
        strbuf_format(&probe, "case %s in (%s) ", statuses, always ? "*" : "*[1-9]*");
    for (size_t i = 0; i < pipeline->count; i++) {
        if (i + 1 < pipeline->count)
            strbuf_format(&probe, "(exit \"${PIPESTATUS[%zu]-0}\") 2>/dev/null | ", i);
        if (command_runs_shell_code(work->outline, &pipeline->members[i]))
            holds_off_exit = false;
    }
    strbuf_format(&probe, "(set -- %s; echo \"$$\" %zu \"$@\" " TO_REPORTS " || :; ", statuses,
                  index);
    if (is_strict)
        add_exit_at_failed_member(&probe, work, index);
    strbuf_add_text(&probe, "exit \"${@: -1}\")");
    strbuf_add_text(&probe, is_strict ? " 2>/dev/null" : "");
    /* The && keeps an ERR trap from firing twice, and the redirection hides it all from set -x. */
    if (!pipeline->in_substitution)
        strbuf_add_text(&probe,
                        is_strict ? ";; esac" : " && case 0 in (1) ;; esac;; esac 2>/dev/null");
    wrap(work, pipeline->start, pipeline->end, holds_off_exit ? "! " : "", strbuf_take(&probe));
}

/* `set -e` lets `a && b` pass when `a` fails. That is kept only where `a` is a question. */
static void stop_after_failed_list(struct probing *work, size_t last)
{
    const struct shell_pipeline *pipelines = work->outline->pipelines;
    size_t first = pipelines[last].statement;

    if (first == last || pipelines[last].in_substitution || pipelines[last].ends_process ||
        pipelines[last].in_background)
        return;
    for (size_t i = first; i < last; i++)
        if (pipelines[i].statement == first &&
            (pipelines[i].is_tested ||
             command_is_question(work->outline, i, pipelines[i].count - 1)))
            return;
    wrap(work, pipelines[first].start, pipelines[last].end, "",
         xstrdup("; case $? in (0) ;; (*) (exit \"$?\");; esac"));
}

static void probe_command(struct probing *work, size_t index)
{
    const struct shell_pipeline *pipeline = &work->outline->pipelines[index];
    const struct shell_command *command = &pipeline->members[0];
    bool is_worth_it =
        (command->form == COMMAND_SIMPLE || command->form == COMMAND_SUBSHELL) &&
        words_find(WORDS("exit", "return", "break", "continue", ":", "true"), command->name) < 0;
    /* bash must stay free to exec this one, so that signals and the status are the program's. */
    bool is_last = pipeline->ends_process && !pipeline->in_background;

    if (!is_worth_it || is_last || work->pipes_only || pipeline->is_tested ||
        pipeline->in_substitution)
        return;
    if (work->mode != SHELL_BASH)
        probe_on_failure(work, index, 0);
    else if (!command_is_question(work->outline, index, 0))
        probe_afterwards(work, index);
}

static void probe_pipeline(struct probing *work, size_t index)
{
    const struct shell_pipeline *pipeline = &work->outline->pipelines[index];

    /* bash prints a function or a substitution and reads it again, and misprints these. */
    bool is_fragile = pipeline->has_here_document &&
                      (pipeline->in_substitution ||
                       (pipeline->in_loop && text_contains_any(work->script, WORDS("-f ", "-a"))));
    if (pipeline->is_negated || is_fragile || (pipeline->in_background && !work->background_too))
        return;
    if (pipeline->count == 1)
        probe_command(work, index);
    else if (work->mode != SHELL_STRICT && (pipeline->is_tested || pipeline->in_substitution))
        return;
    else if (work->mode != SHELL_POSIX)
        probe_afterwards(work, index);
    else
        for (size_t place = 0; place + 1 < pipeline->count; place++)
            probe_on_failure(work, index, place);
}

static int compare_insertions(const void *left, const void *right)
{
    const struct insertion *a = left;
    const struct insertion *b = right;

    return a->at != b->at ? (a->at > b->at) - (a->at < b->at)
                          : (a->order > b->order) - (a->order < b->order);
}

static char *rewrite(struct probing work, const char *reports)
{
    AUTO_STRBUF text = {0};
    size_t copied = 0;

    for (size_t i = 0; work.mode == SHELL_STRICT && i < work.outline->count; i++)
        if (work.outline->pipelines[i].ends_statement)
            stop_after_failed_list(&work, i);
    for (size_t i = 0; i < work.outline->count; i++)
        probe_pipeline(&work, i);
    if (!work.count)
        return NULL;
    qsort(work.insertions, work.count, sizeof *work.insertions, compare_insertions);
    strbuf_format(&text, "stint_reports=%s; ", reports);
    for (size_t i = 0; i < work.count; i++) {
        strbuf_add(&text, work.script + copied, work.insertions[i].at - copied);
        strbuf_add_text(&text, work.insertions[i].text);
        copied = work.insertions[i].at;
        free(work.insertions[i].text);
    }
    free(work.insertions);
    strbuf_add_text(&text, work.script + copied);
    return text.length > LONGEST_ARGUMENT ? NULL : strbuf_take(&text);
}

/* Whether the script has such a command, with `word` in it or, for NULL, with no argument. */
static bool calls(const struct probing *work, const char *name, const char *word)
{
    for (size_t i = 0; i < work->outline->count; i++) {
        const struct shell_command *command = &work->outline->pipelines[i].members[0];
        AUTO_FREE char *text =
            xstrndup(work->script + command->start, command->end - command->start);
        if (text_equal(command->name, name) &&
            (word ? !!strstr(text, word) : text_equal(text, name)))
            return true;
    }
    return false;
}

char *shell_probes_add(const char *script, const struct shell_outline *outline,
                       enum shell_mode mode, const char *reports)
{
    struct probing work = {.script = script, .outline = outline, .mode = mode};

    /* These would show the probes. */
    work.pipes_only = calls(&work, "trap", "DEBUG") ||
                      text_contains_any(script, WORDS("BASH_COMMAND", "BASH_XTRACEFD"));
    /* A probe puts a shell above the job, which a script that names its jobs would notice. */
    work.background_too = calls(&work, "wait", NULL) && !calls(&work, "kill", "") &&
                          !calls(&work, "jobs", "") &&
                          !text_contains_any(script, WORDS("$!", "{!}"));
    char *probed = rewrite(work, reports);
    work.pipes_only = true;
    return probed ? probed : rewrite(work, reports);
}
