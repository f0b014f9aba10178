#include "node/run_string.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "node/shell_probes.h"
#include "node/shell_status.h"
#include "os/file.h"
#include "os/path.h"

enum {
    MOST_QUOTED = 80
};

/* The latest failure of one pipeline in one shell. */
struct lapse {
    long pid;
    size_t pipeline;
    size_t place;
    int status;
    int shell_status; /* What the shell took for the pipeline's. */
    bool was_mended;  /* By a later round of its loop. */
};

void run_string_free(struct run_string *watch)
{
    fd_close(&watch->reports);
    fd_close(&watch->writer);
    free(watch->script);
    shell_outline_free(&watch->outline);
    strbuf_free(&watch->unread);
    free(watch->lapses);
    *watch = RUN_STRING_NONE;
}

/* Past the commands that become their arguments, such as `env A=1`. */
static size_t find_shell(const struct strvec *argv)
{
    size_t at = 0;

    while (at < argv->count &&
           (words_find(WORDS("env", "nice", "nohup"), path_name(argv->items[at])) >= 0 ||
            (at && strchr(argv->items[at], '='))))
        at++;
    return at;
}

size_t run_string_find(const struct strvec *argv)
{
    size_t shell = find_shell(argv);

    if (shell == argv->count || words_find(WORDS("bash", "sh"), path_name(argv->items[shell])) < 0)
        return 0;
    for (size_t i = shell + 1; i + 1 < argv->count && argv->items[i][0] == '-'; i++) {
        const char *letters = argv->items[i] + 1;
        if (letters[strspn(letters, "celuxo")] || (strchr(letters, 'c') && strchr(letters, 'o')))
            return 0;
        if (strchr(letters, 'c'))
            return argv->items[i + 1][0] == '-' ? 0 : i + 1;
        i += strchr(letters, 'o') != NULL;
    }
    return 0;
}

/* The shell opens the pipe by name when it has something to say, so no program inherits it. */
static char *add_probes(struct run_string *watch, enum shell_mode mode)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return NULL;
    watch->reports = ends[0];
    watch->writer = ends[1];
    AUTO_FREE char *path = xformat("/proc/%d/fd/%d", getpid(), watch->writer);
    return shell_probes_add(watch->script, &watch->outline, mode, path);
}

static bool has_pipe(const struct shell_outline *outline)
{
    for (size_t i = 0; i < outline->count; i++)
        if (outline->pipelines[i].count > 1)
            return true;
    return false;
}

void run_string_watch(struct run_string *watch, struct strvec *argv, bool is_strict)
{
    size_t at = run_string_find(argv);

    run_string_free(watch);
    if (!at)
        return;
    watch->script = xstrdup(argv->items[at]);
    watch->is_strict = is_strict;
    bool is_bash = text_equal(path_name(argv->items[find_shell(argv)]), "bash");
    bool is_understood = shell_outline_read(&watch->outline, watch->script);
    char *probed = add_probes(watch, is_strict ? SHELL_STRICT : is_bash ? SHELL_BASH : SHELL_POSIX);
    if (is_strict)
        string_replace(&argv->items[at - 1], xstrdup("-ec"));
    if (!probed && is_strict && (!is_understood || has_pipe(&watch->outline)))
        probed = xformat("set -o pipefail; %s", watch->script);
    watch->hides_pipes = !probed && !is_understood && strchr(watch->script, '|');
    if (probed)
        string_replace(&argv->items[at], probed);
}

static void take_report(struct run_string *watch, const struct strvec *fields)
{
    long pid;
    long index;

    if (fields->count < 3 || !number_parse(fields->items[0], &pid) ||
        !number_parse(fields->items[1], &index) || (size_t)index >= watch->outline.count)
        return;
    const struct shell_pipeline *pipeline = &watch->outline.pipelines[index];
    if (pipeline->is_tested || fields->count - 2 != pipeline->count)
        return;
    struct lapse found = {.pid = pid, .pipeline = (size_t)index};
    for (size_t place = 0; place < pipeline->count; place++) {
        AUTO_STRVEC harmless = {0};
        long status = 0;
        number_parse(fields->items[2 + place], &status);
        command_harmless_statuses(&watch->outline, watch->script, found.pipeline, place, &harmless);
        found.shell_status = (int)status;
        if (status && !strvec_has(&harmless, fields->items[2 + place])) {
            found.place = place;
            found.status = (int)status;
        }
    }
    /* Under `set -e`, a last "no" ends the script too. */
    if (watch->is_strict && !found.status && pipeline->ends_statement) {
        found.place = pipeline->count - 1;
        found.status = found.shell_status;
    }
    for (struct lapse *old = watch->lapses; old && old < watch->lapses + watch->lapse_count;
         old++) {
        if (old->pid == pid && old->pipeline == found.pipeline) {
            *old = found.status ? found : *old;
            old->was_mended = !found.status && pipeline->in_loop;
            return;
        }
    }
    if (found.status)
        *APPEND(watch->lapses, watch->lapse_count) = found;
}

void run_string_read(void *context)
{
    struct run_string *watch = context;

    if (watch->reports >= 0)
        fd_read_some(watch->reports, &watch->unread, 1 << 16);
    for (char *line; (line = strbuf_shift_line(&watch->unread)); free(line)) {
        AUTO_STRVEC fields = {0};
        strvec_split(&fields, line, ' ');
        take_report(watch, &fields);
    }
}

/* "line 2 (python a.py ...) exited 3". Long options and assignments may hold secrets. */
static char *describe(const struct run_string *watch, const struct lapse *lapse)
{
    const struct shell_command *command =
        &watch->outline.pipelines[lapse->pipeline].members[lapse->place];
    const char *start = watch->script + command->start + command->prefix_length;
    size_t length = (size_t)(watch->script + command->end - start);
    AUTO_FREE char *text = xstrndup(start, MIN(length, MOST_QUOTED));
    long line = 1;

    for (const char *const *stop = WORDS("\\\n", "\n", " --"); *stop; stop++)
        if (strstr(text, *stop))
            *strstr(text, *stop) = '\0';
    if (command->form == COMMAND_SIMPLE && !*command->name && strchr(text, '='))
        strchr(text, '=')[1] = '\0';
    for (const char *c = watch->script; c < start; c++)
        line += *c == '\n';
    const char *rest = strlen(text) < length ? " ..." : "";
    AUTO_FREE char *printable = text_printable(text_trim(text));
    return xformat("line %ld (%s%s) exited %d", line, printable, rest, lapse->status);
}

/* Python and others ignore SIGPIPE, and raise instead. */
static bool may_have_lost_its_reader(const struct run_string *watch, const struct lapse *lapse)
{
    return command_is_cut_short(&watch->outline.pipelines[lapse->pipeline], lapse->place) &&
           !lapse->shell_status && (lapse->status == 1 || lapse->status == 120);
}

static bool hides_its_errors(const struct run_string *watch, const struct lapse *lapse)
{
    const struct shell_command *command =
        &watch->outline.pipelines[lapse->pipeline].members[lapse->place];
    AUTO_FREE char *text =
        xstrndup(watch->script + command->start, command->end - command->start + strlen(" |&"));

    return text_contains_any(text, WORDS("2>", "|&"));
}

struct judgement run_string_judge(struct run_string *watch, pid_t pid, int exit_code,
                                  const char *last_output)
{
    const struct lapse *named = NULL;
    long others = -1;

    run_string_read(watch);
    for (const struct lapse *lapse = watch->lapses;
         lapse && lapse < watch->lapses + watch->lapse_count; lapse++) {
        bool is_cut_short = !exit_code && may_have_lost_its_reader(watch, lapse);
        if (lapse->pid != pid ||
            (is_cut_short && text_contains_any(last_output, WORDS("Broken pipe", "EPIPE"))))
            continue;
        /* Then there is no telling, so it is named but does not fail the run. */
        bool is_doubtful = is_cut_short && hides_its_errors(watch, lapse);
        bool was_hidden = lapse->place + 1 < watch->outline.pipelines[lapse->pipeline].count;
        if (was_hidden && !is_doubtful && !lapse->was_mended && lapse->shell_status == exit_code &&
            pipeline_decides(&watch->outline, lapse->pipeline)) {
            AUTO_FREE char *what = describe(watch, lapse);
            return (struct judgement){lapse->status, xformat("%s in a pipe", what), false};
        }
        named = named && !(exit_code && lapse->status == exit_code) ? named : lapse;
        others++;
    }
    if (watch->hides_pipes && !exit_code)
        return (struct judgement){
            .remark = xstrdup("this script is beyond stint's reading of the shell, so a failure "
                              "inside a pipe would go unseen; 'set -o pipefail' shows it"),
            .is_aside = true};
    if (!named)
        return (struct judgement){.exit_code = exit_code};
    AUTO_FREE char *what = describe(watch, named);
    if (exit_code)
        return (struct judgement){exit_code, TAKE(what),
                                  !watch->is_strict || named->status != exit_code};
    AUTO_FREE char *more = others ? xformat(", %ld more failed,", others) : xstrdup("");
    return (struct judgement){
        .remark = xformat("%s%s and the script went on%s", what, more,
                          watch->is_strict ? "" : "; set strict to stop at a failure")};
}
