#include "client/cli/starter.h"

#include <string.h>
#include <sys/stat.h>

#include "base/regex.h"
#include "base/text.h"
#include "core/framework.h"
#include "os/file.h"
#include "os/path.h"
#include "os/pattern.h"

enum {
    MOST_FILES = 500,
    MOST_BYTES = 1 << 18
};

static void collect(const char *path, void *paths)
{
    struct stat info;

    if (stat(path, &info) == 0 && S_ISREG(info.st_mode))
        strvec_add_unique(paths, path);
}

static void find_files(const char *const *patterns, struct strvec *paths)
{
    for (; *patterns && paths->count < MOST_FILES; patterns++) {
        AUTO_STRVEC found = {0};
        pattern_match(".", *patterns, collect, &found);
        strvec_sort(&found);
        strvec_add_all(paths, strvec_words(&found));
    }
}

static bool has_line(const char *path, const char *pattern)
{
    struct regex *regex = regex_new(pattern, REGEX_SEARCH, NULL);
    AUTO_STRBUF text = {0};
    AUTO_STRVEC lines = {0};
    bool found = false;

    file_read_part(path, 0, MOST_BYTES, &text, NULL);
    strvec_split(&lines, strbuf_text(&text), '\n');
    for (size_t i = 0; !found && i < lines.count; i++) {
        const char *mark = text_after(lines.items[i], "\xef\xbb\xbf");
        const char *line = mark ? mark : text_trim(lines.items[i]);
        found = *line != '#' && regex_match(regex, line, strlen(line));
    }
    regex_free(regex);
    return found;
}

/* The script's own imports say most. Many only call a trainer in a module beside them. */
static const struct framework *find_framework(const char *script)
{
    AUTO_STRVEC sources = {0};

    find_files(WORDS("*.py", "src/**/*.py", "*/train*.py", "*/model*.py"), &sources);
    for (const struct framework *framework = frameworks; framework->name; framework++)
        if (has_line(script, framework->sign))
            return framework;
    for (const struct framework *framework = frameworks; framework->name; framework++)
        for (size_t i = 0; i < MIN(sources.count, MOST_FILES); i++)
            if (has_line(sources.items[i], framework->sign))
                return framework;
    return NULL;
}

static void find_only_program(struct strvec *scripts)
{
    AUTO_STRVEC all = {0};

    find_files(WORDS("*.py"), &all);
    for (size_t i = 0; i < MIN(all.count, MOST_FILES); i++)
        if (!text_equal(all.items[i], "setup.py") &&
            (all.count == 1 || has_line(all.items[i], "^if +__name__ *== *.__main__")))
            strvec_add(scripts, all.items[i]);
    if (scripts->count > 1)
        strvec_free(scripts);
}

static const char *find_environment(void)
{
    return file_exists("uv.lock")            ? "uv: true"
           : file_exists("pixi.lock")        ? "pixi: true"
           : file_exists(".venv/bin/python") ? "venv: .venv"
                                             : NULL;
}

json_t *starter_blanks(void)
{
    AUTO_FREE char *python = path_find_program("python");
    const char *environment = find_environment();
    AUTO_STRVEC scripts = {0};

    find_files(WORDS("train.py", "main.py", "src/train.py", "scripts/train.py", "src/*/train.py",
                     "finetune.py", "train*.py", "pretrain*.py", "run_*.py"),
               &scripts);
    if (!scripts.count)
        find_only_program(&scripts);
    const char *script = scripts.count ? scripts.items[0] : "train.py";
    if (script[strspn(script,
                      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./")])
        script = "train.py";
    const struct framework *framework = scripts.count ? find_framework(script) : NULL;
    AUTO_FREE char *run = xformat("%s %s", python || environment ? "python" : "python3", script);
    AUTO_FREE char *continuing =
        framework ? xformat("framework: %s", framework->name) : xstrdup("# resumable: true");

    return json_pack(
        "{ssssssss}", "command", run, "venv", environment ? environment : "# venv: .venv",
        "continuing", continuing, "params",
        scripts.count && has_line(script, "^@hydra\\.main\\b|^from +hydra +import\\b.*\\bmain\\b")
            ? "# Overrides go to Hydra, and sweep: stint submit train model.lr=1e-3,3e-4\n"
              "    pass_as: hydra"
            : "# Sweep a parameter with lr=1e-3,3e-4. It reaches the program as pass_as says.\n"
              "    # params: {lr: 1e-3}\n"
              "    # pass_as: flags  # --lr 0.1; or '--{name}={value}'");
}
