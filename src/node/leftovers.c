#include "node/leftovers.h"

#include <stdlib.h>
#include <string.h>
#include <sys/times.h>
#include <unistd.h>

#include "base/text.h"
#include "os/file.h"
#include "os/path.h"

static const char *const helpers[] = {"tensorboard",  "tensorboard.main",
                                      "wandb-core",   "wandb-service",
                                      "wandb",        "mlflow",
                                      "aim",          "jupyter",
                                      "jupyter-lab",  "jupyter-notebook",
                                      "http.server",  "nvidia-smi",
                                      "rocm-smi",     "dcgmi",
                                      "tail",         "tee",
                                      "ssh",          "ssh-agent",
                                      "sshd",         "watch",
                                      "top",          "vmstat",
                                      "iostat",       "sar",
                                      "redis-server", NULL};
/* With these a helper runs the work itself, as in `wandb agent` or `mlflow run`. */
static const char *const working_verbs[] = {"agent", "run", "nbconvert", "execute", NULL};

static long reaped_ticks(void)
{
    struct tms used;

    times(&used);
    return used.tms_cutime + used.tms_cstime;
}

void leftovers_begin_step(struct leftovers *self)
{
    self->ticks_before = reaped_ticks();
}

void leftovers_note(struct leftovers *self)
{
    AUTO_FREE char *uptime = file_read_text("/proc/uptime");

    process_tree_free(&self->at_end);
    self->at_end = process_tree_read(getpid(), NULL, 0);
    self->program_ticks = reaped_ticks() - self->ticks_before;
    self->ended_at = (long)(strtod(uptime ? uptime : "0", NULL) * (double)sysconf(_SC_CLK_TCK));
}

static bool is_call_of(const char *line, const char *const *commands)
{
    AUTO_FREE char *first = xstrndup(line, strcspn(line, " \t"));

    return words_find(commands, first) >= 0 && !strpbrk(line, ";&|");
}

/* Whether the last line ends in &, leaving aside those that only call one of `skipped`. */
static bool ends_in_launch(const struct leftovers *self, const char *const *skipped)
{
    const json_t *settings = self->run->settings;
    const json_t *words = spec_run(settings);
    const char *text = json_is_array(words) ? json_text_at(words, json_array_size(words) - 1)
                                            : json_string_value(words);
    AUTO_STRVEC lines = {0};

    strvec_split(&lines, json_get_text_or(spec_script(settings), "text", text ? text : ""), '\n');
    for (size_t i = lines.count; i-- > 0;) {
        char *comment = strstr(lines.items[i], " #");
        if (comment)
            *comment = '\0';
        const char *line = text_trim(lines.items[i]);
        bool launches = text_ends_with(line, "&") || text_ends_with(line, "& done");
        if (*line && *line != '#' && (launches || !is_call_of(line, skipped)))
            return launches;
    }
    return false;
}

bool leftovers_are_the_program(const struct leftovers *self)
{
    return ends_in_launch(self, WORDS("done"));
}

static const struct process_info *find(const struct process_tree *tree, pid_t pid)
{
    for (size_t i = 0; i < tree->count; i++)
        if (tree->members[i].pid == pid)
            return &tree->members[i];
    return NULL;
}

/* Under an interpreter the name is the second word, or the third after an option such as -m. */
static bool names_a_helper(const struct strvec *words)
{
    for (size_t i = 0; i < MIN(words->count, 3); i++) {
        if (words_find(helpers, path_name(words->items[i])) < 0 ||
            (i == 2 && words->items[1][0] != '-'))
            continue;
        return i + 1 == words->count || words_find(working_verbs, words->items[i + 1]) < 0;
    }
    return false;
}

/* By its own name or an ancestor's. */
static bool is_helper(const struct leftovers *self, const struct process_tree *tree,
                      const struct process_info *process)
{
    for (; process; process = find(tree, process->parent)) {
        AUTO_FREE char *path = xformat("/proc/%d/cmdline", process->pid);
        AUTO_STRBUF line = {0};
        AUTO_STRVEC words = {0};
        file_read_part(path, 0, 4096, &line, NULL);
        for (size_t at = 0; at < line.length; at += strlen(line.data + at) + 1)
            strvec_add(&words, line.data + at);
        if (names_a_helper(&words) || find(self->servers, process->pid))
            return true;
    }
    return false;
}

static bool is_work(const struct leftovers *self, const struct process_info *process)
{
    long second = sysconf(_SC_CLK_TCK);
    const struct process_info *before = find(&self->at_end, process->pid);
    /* The program only launched it, and did next to nothing itself, or nothing after that. */
    bool was_last = ends_in_launch(self, WORDS("done", "fi", "echo", "disown", "exit"));
    bool was_launched = process->started > self->ended_at - second &&
                        process->ticks > 3 * (was_last ? 1 : self->program_ticks + 1);
    bool is_computing = process->ticks - (before ? before->ticks : 0) > second / 2 &&
                        2 * process->ticks > self->program_ticks;

    return was_launched || is_computing;
}

char *leftovers_name(const struct leftovers *self, bool *is_surely_work)
{
    AUTO_PROCESS_TREE tree = process_tree_read(getpid(), NULL, 0);
    const char *name = NULL;

    *is_surely_work = false;
    for (size_t i = 0; i < tree.count && !*is_surely_work; i++) {
        const struct process_info *process = &tree.members[i];
        if (process->state == 'Z' || is_helper(self, &tree, process))
            continue;
        *is_surely_work = leftovers_are_the_program(self) || is_work(self, process);
        name = name && !*is_surely_work ? name : process->name;
    }
    return xstrdup(name);
}
