#include "plugins/environment/python_hook.h"

#include <string.h>

#include "base/text.h"
#include "core/framework.h"
#include "core/shell_outline.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/process.h"
#include "os/publish.h"

extern const char asset_sitecustomize_py[];
extern const char asset_stand_in_sh[];
extern const char asset_stint_trainers_py[];

#define HOOK_VARIABLE "STINT_PYTHON_HOOK"
#define PYTHONS "python", "python3", "torchrun", "accelerate", "deepspeed"

static const char assignment[] = "PYTHONPATH=";

static char *hook_folder(const char *program)
{
    AUTO_FREE char *parent = path_parent(program);

    return path_join(parent, "stint-python");
}

static int install_file(const char *folder, const char *name, const char *content, mode_t mode,
                        struct error *err)
{
    AUTO_FREE char *path = path_join(folder, name);
    AUTO_STRBUF text = {0};

    strbuf_add_text(&text, content);
    return folder_make_durable(folder, err) < 0 ? -1
                                                : file_publish(path, &text, mode, DURABLE, err);
}

int python_hook_install(const char *program, struct error *err)
{
    AUTO_FREE char *folder = hook_folder(program);
    AUTO_FREE char *last = path_join(folder, "sitecustomize.py");

    if (file_exists(last))
        return 0;
    /* A folder for each, so that none is on PATH where the real one is not. */
    for (const char *const *name = WORDS(PYTHONS, "uv", "pixi"); *name; name++) {
        AUTO_FREE char *own = xformat("%s/for-%s", folder, *name);
        if (install_file(own, *name, asset_stand_in_sh, 0555, err) < 0)
            return -1;
    }
    EACH_PLATFORM (platform) {
        const struct stand_in *requeue = &platform->requeue_stand_in;
        AUTO_FREE char *own = xformat("%s/for-%s", folder, requeue->name ?: "");
        if (requeue->name && install_file(own, requeue->name, requeue->text, 0555, err) < 0)
            return -1;
    }
    if (install_file(folder, "stint_trainers.py", asset_stint_trainers_py, 0444, err) < 0)
        return -1;
    return install_file(folder, path_name(last), asset_sitecustomize_py, 0444, err);
}

static bool replaces_path(const char *word)
{
    return text_after(word, assignment) &&
           !text_contains_any(word, WORDS("$PYTHONPATH", "${PYTHONPATH"));
}

void python_hook_prepare(struct environment *found, const struct calls *calls)
{
    bool in_file = false;
    bool activates = false;

    for (const struct call *call = calls->items; call && call < calls->items + calls->count;
         call++) {
        for (size_t i = 0; i < call->words.count; i++) {
            const char *word = call->words.items[i];
            /* What make and just run is not known. */
            bool may_lose =
                replaces_path(word) || words_find(WORDS("PYTHONPATH", "make", "just"), word) >= 0;
            found->loses_pythonpath = found->loses_pythonpath || may_lose;
            in_file = in_file || (call->in_file && replaces_path(word));
            activates =
                activates ||
                (call->in_file && (text_ends_with(word, "activate") || strstr(word, "bin/python")));
        }
    }
    if (in_file && activates)
        note("warning: a script sets PYTHONPATH and chooses its own Python, so an editable install "
             "would import live code; write PYTHONPATH=DIR:$PYTHONPATH");
}

static void put_first(struct strvec *env, const char *name, const char *folder)
{
    const char *earlier = env_get(env, name);
    AUTO_FREE char *search =
        earlier && *earlier ? xformat("%s:%s", folder, earlier) : xstrdup(folder);

    env_set(env, name, search);
}

static void stand_in_for(const char *const *names, struct strvec *env, const char *folder)
{
    for (; *names; names++) {
        AUTO_FREE char *real = path_search(*names, env_get(env, "PATH"));
        AUTO_FREE char *own = xformat("%s/for-%s", folder, *names);
        if (real)
            put_first(env, "PATH", own);
    }
}

/* Lightning requeues its job, which in a worker takes other runs along. If it cannot, it goes on.
 */
static void stand_in_for_requeue(struct strvec *env, const struct assignment *run,
                                 const char *folder)
{
    const char *name = platform_of(run->settings)->requeue_stand_in.name;

    if (!name)
        return;
    AUTO_FREE char *real =
        spec_container(run->settings) ? path_search(name, env_get(env, "PATH")) : NULL;
    AUTO_FREE char *own = xformat("%s/for-%s", folder, name);
    if (settings_in_workers(run->settings) || (spec_container(run->settings) && !real))
        put_first(env, "PATH", own);
}

void python_hook_enable(struct strvec *env, const struct assignment *run)
{
    AUTO_FREE char *folder = hook_folder(own_program());
    struct environment environment = environment_of(run->settings);
    bool is_hooked = framework_of(run->settings) || run->frozen;
    const char *script = json_get_text(spec_script(run->settings), "text");

    /* An existing script keeps its variables, unless it has one of Megatron's early exits. */
    if (plan_snapshot(run->plan) || !script || strstr(script, "--exit-")) {
        put_first(env, "PYTHONPATH", folder);
        env_set(env, HOOK_VARIABLE, folder);
        env_set(env, "STINT_IN_PLACE", plan_snapshot(run->plan) ? NULL : "1");
    }
    stand_in_for_requeue(env, run, folder);
    /* An image may have no bash. */
    if (spec_container(run->settings))
        return;
    if (environment.loses_pythonpath && is_hooked)
        stand_in_for(WORDS(PYTHONS), env, folder);
    if (environment.uv.use == LOCKED_BUILT || environment.uv.use == LOCKED_AS_IS)
        stand_in_for(WORDS("uv"), env, folder);
    if (environment.pixi.use == LOCKED_BUILT || environment.pixi.use == LOCKED_AS_IS)
        stand_in_for(WORDS("pixi"), env, folder);
}

/* Whether the word sets a variable: it stands before the program, or after env or export. */
static bool is_assignment(const struct strvec *words, size_t at)
{
    for (size_t i = 0; i < at; i++)
        if (words_find(WORDS("env", "export", "declare"), path_name(words->items[i])) >= 0)
            return true;
    while (at > 0 && strchr(words->items[at - 1], '='))
        at--;
    return at == 0;
}

static void mark_assignments(const char *script, const struct shell_command *command, char *marks)
{
    for (size_t i = 0; i < command->words.count; i++) {
        const char *word = command->words.items[i];
        if (text_after(script + command->word_starts[i], assignment) && replaces_path(word) &&
            is_assignment(&command->words, i))
            marks[command->word_starts[i] + strlen(assignment) - 1] =
                word[strlen(assignment)] ? ':' : ' ';
    }
}

static char *script_with_hook(const char *script)
{
    AUTO_FREE char *marks = xcalloc(strlen(script) + 1, 1);
    AUTO_OUTLINE outline = shell_outline_read(script);
    struct strbuf text = {0};

    for (size_t i = 0; outline.statement_count && i < outline.count; i++)
        mark_assignments(script, &outline.commands[i], marks);
    for (size_t i = 0; script[i]; i++) {
        strbuf_add_char(&text, script[i]);
        if (marks[i])
            strbuf_format(&text, "\"${" HOOK_VARIABLE "-}\"%s", marks[i] == ':' ? ":" : "");
    }
    return strbuf_take(&text);
}

void python_hook_keep(struct strvec *argv, const struct strvec *env)
{
    const char *folder = env_get(env, HOOK_VARIABLE);
    size_t script_at = shell_call_find(argv, NULL);

    for (size_t i = 1; folder && i < argv->count; i++) {
        const char *value = text_after(argv->items[i], assignment);
        if (i == script_at && strstr(argv->items[i], assignment))
            string_replace(&argv->items[i], script_with_hook(argv->items[i]));
        else if (value && is_assignment(argv, i))
            string_replace(&argv->items[i],
                           xformat("%s%s%s%s", assignment, folder, *value ? ":" : "", value));
    }
}
