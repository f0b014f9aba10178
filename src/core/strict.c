#include "core/strict.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "core/shell_outline.h"
#include "os/path.h"

extern const char asset_wait_sh[];

/* Debian's sh had no pipefail before 2023. bash can stand in for that one. */
#define RESTART_WITH_PIPEFAIL                                                                      \
    "(set -o pipefail) 2>/dev/null && exec \"$0\" -o pipefail \"$@\"; "                            \
    "command -v bash >/dev/null && exec bash --posix -O xpg_echo -o pipefail \"$@\"; "             \
    "exec \"$0\" \"$@\""
/*
 * A report is the shell's pid, the line, the number of commands in the pipe, and the command.
 * Older shells count lines from 0. The trap exits by itself, since bash 5.2 prints a complaint of
 * its own when -e ends it in a trap that has interrupted a function.
 */
#define REPORT_FAILURES                                                                            \
    "stint_first=$LINENO; stint_at() { [[ $- != *e* || $BASHPID != \"$$\" ]] || printf "           \
    "'%%s %%s %%s %%.200s\\0' $$ $(($1 - stint_first + 1)) \"${@:2}\" >>%s || :; } 2>/dev/null; "  \
    "set -E; trap 'stint_exit=$? stint_members=${#PIPESTATUS[@]}; "                                \
    "stint_at $LINENO $stint_members \"$BASH_COMMAND\"; [[ $- != *e* ]] || exit $stint_exit' "     \
    "ERR; "

/* The words that give pipefail to a shell which the command names, and before which word they go.
 */
static size_t words_for_shell(const struct strvec *words, struct strvec *added)
{
    size_t at;
    size_t script = shell_call_find(words, &at);
    AUTO_OUTLINE outline = shell_outline_read(script ? words->items[script] : "");

    if (!outline.has_pipe)
        return 0;
    const char *shell = words->items[at++];
    bool may_lack_it = words_find(WORDS("sh", "dash"), path_name(shell)) >= 0;
    strvec_add_all(added, may_lack_it ? WORDS("-c", RESTART_WITH_PIPEFAIL, shell)
                                      : WORDS("-o", "pipefail"));
    while (!may_lack_it && text_after(words->items[at], "--"))
        at++;
    return at;
}

static void insert_words(struct strvec *words, size_t at, const char *const *added)
{
    struct strvec all = {0};

    for (size_t i = 0; i < words->count; i++) {
        if (i == at)
            strvec_add_all(&all, added);
        strvec_add(&all, words->items[i]);
    }
    strvec_free(words);
    *words = all;
}

static void add_wait(struct strbuf *text)
{
    AUTO_STRVEC lines = {0};

    strvec_split(&lines, asset_wait_sh, '\n');
    for (size_t i = 0; i < lines.count; i++)
        if (*text_trim(lines.items[i]) != '#')
            strbuf_format(text, "%s ", lines.items[i]);
}

/*
 * bash forgets an ended job unless it is asked by pid, and then remembers only the last member of a
 * pipe. So each job is noted, and a pipe becomes one process.
 */
static void note_jobs(const struct shell_outline *outline, struct strbuf *insertions)
{
    for (size_t i = 0; i < outline->statement_count; i++) {
        const struct shell_statement *job = &outline->statements[i];
        if (!job->after_ampersand)
            continue;
        if (job->ends_in_pipe) {
            strbuf_add_text(&insertions[job->start], "{ ");
            strbuf_add_text(&insertions[job->end], "; }");
        }
        strbuf_add_text(&insertions[job->after_ampersand], " stint_jobs[$!]=$BASHPID; ");
    }
}

/*
 * bash gives its place to its last command, which then has its own signals and status, but only
 * while it has no trap. So ours goes before that, unless the script would notice.
 */
static void report_failures(const char *script, const struct shell_outline *outline,
                            const char *reports, struct strbuf *text, struct strbuf *insertions)
{
    const struct shell_statement *last = shell_outline_last(outline);
    bool can_exec = last && last->ends_simply && !last->ends_in_pipe && !last->after_ampersand;

    if (can_exec && last->start == outline->statements[0].start)
        return;
    strbuf_format(text, REPORT_FAILURES, reports);
    if (can_exec && !text_after(script + last->start, "exit") &&
        !text_after(script + last->start, "wait") &&
        !text_contains_any(script, WORDS("$?", "${?", "$_", "PIPESTATUS", "ERR")))
        strbuf_format(&insertions[last->start], "stint_at $LINENO 1 '' && trap - ERR%s ",
                      last->start == last->last_start ? ";" : " &&");
}

static char *rewrite(const char *script, const char *reports)
{
    size_t length = strlen(script);
    AUTO_OUTLINE outline = shell_outline_read(script);
    AUTO_FREE struct strbuf *insertions = xcalloc(length + 1, sizeof *insertions);
    struct strbuf text = {0};

    for (size_t i = 0; outline.statement_count && i < outline.count; i++) {
        const struct shell_command *command = &outline.commands[i];
        AUTO_STRVEC added = {0};
        size_t at = words_for_shell(&command->words, &added);
        AUTO_FREE char *words = shell_join(strvec_words(&added));
        if (at)
            strbuf_format(&insertions[command->word_starts[at]], "%s ", words);
    }
    if (strstr(script, "wait"))
        add_wait(&text);
    note_jobs(&outline, insertions);
    if (reports)
        report_failures(script, &outline, reports, &text, insertions);
    for (size_t i = 0; i <= length; i++) {
        strbuf_add_text(&text, strbuf_text(&insertions[i]));
        strbuf_add(&text, script + i, i < length);
        strbuf_free(&insertions[i]);
    }
    return strbuf_take(&text);
}

char *strict_script(const char *script)
{
    return rewrite(script, NULL);
}

void strict_command(struct strvec *argv, bool is_string, const char *reports)
{
    AUTO_STRVEC added = {0};
    size_t at = is_string ? 1 : words_for_shell(argv, &added);

    if (is_string) {
        string_replace(&argv->items[2], rewrite(argv->items[2], reports));
        strvec_add_all(&added, WORDS("-e", "-o", "pipefail"));
    }
    if (at)
        insert_words(argv, at, strvec_words(&added));
}

/* The program and what it runs. Assignments and options may hold secrets. */
static char *name_of(const char *command)
{
    AUTO_OUTLINE outline = shell_outline_read(command);
    const char *const *word =
        outline.count ? strvec_words(&outline.commands[outline.count - 1].words) : WORDS(NULL);

    while (*word && strchr(*word, '='))
        word++;
    if (!*word || text_equal(*word, "return"))
        return xstrdup("");
    bool has_file = word[1] && *word[1] != '-' && !strchr(word[1], '=');
    AUTO_FREE char *name =
        xformat(" (%.40s%s%.40s)", *word, has_file ? " " : "", has_file ? word[1] : "");
    return text_printable(name);
}

static char *find_report(const struct strbuf *reports, long pid, int exit_code)
{
    for (size_t at = 0; at < reports->length; at += strlen(reports->data + at) + 1) {
        char *rest;
        if (strtol(reports->data + at, &rest, 10) != pid)
            continue;
        long line = strtol(rest, &rest, 10);
        bool is_pipe = strtol(rest, &rest, 10) > 1;
        AUTO_FREE char *name = name_of(is_pipe ? "" : rest);
        return xformat("line %ld%s exited %d%s", line, name, exit_code,
                       is_pipe ? " in a pipe" : "");
    }
    return NULL;
}

char *strict_explain(const struct strbuf *reports, long pid, int exit_code)
{
    AUTO_FREE char *place = exit_code ? find_report(reports, pid, exit_code) : NULL;

    if (exit_code != 128 + SIGPIPE)
        return TAKE(place);
    return xformat("%s%sa command wrote to a pipe whose reader had left; if that is meant, as "
                   "with head, add '|| true' to the pipe",
                   place ? place : "", place ? ": " : "");
}
