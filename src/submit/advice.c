#include "submit/advice.h"

#include <string.h>

#include "base/text.h"
#include "local/machine.h"
#include "model/command.h"
#include "model/settings.h"
#include "os/file.h"
#include "os/path.h"

enum {
    NAMES_SHOWN = 8,
    RUNS_EXAMINED = 50,
    MANY_MAILS = 20
};

static void note_list(const char *lead, const struct strvec *names)
{
    AUTO_STRBUF text = {0};

    for (size_t i = 0; i < MIN(names->count, NAMES_SHOWN); i++) {
        strbuf_separate(&text, ", ");
        strbuf_add_text(&text, names->items[i]);
    }
    if (names->count > NAMES_SHOWN)
        strbuf_format(&text, " and %zu more", names->count - NAMES_SHOWN);
    AUTO_FREE char *printable = text_printable(strbuf_text(&text));
    if (names->count)
        note("%s: %s", lead, printable);
}

struct path_findings {
    struct strvec missing;
    struct strvec live;
};

static void examine_word(const struct plan *plan, const struct manifest *manifest, const char *word,
                         struct path_findings *findings)
{
    const char *equals = strrchr(word, '=');
    const char *path = equals ? equals + 1 : word;
    AUTO_FREE char *cwd = plan_submit_folder(plan);
    AUTO_FREE char *absolute = path_absolute(cwd, path);
    const char *inside = path_below(plan_project(plan), absolute);

    if (!*path || *path == '~' || !file_exists(absolute))
        return;
    const struct item *item = inside ? manifest_find(manifest, inside) : NULL;
    if (*path == '/' && item && item_has_content(item))
        strvec_add_unique(&findings->live, path);
    else if (*path != '/' && !(inside && manifest_provides(manifest, inside)))
        strvec_add_unique(&findings->missing, path);
}

static void examine_run(const struct plan *plan, const struct manifest *manifest, long index,
                        struct path_findings *findings)
{
    AUTO_JSON *settings = plan_run_settings(plan, index);
    AUTO_JSON *params = plan_run_params(plan, index);
    AUTO_FREE char *script = xstrdup(json_get_text_or(settings, "run", ""));
    AUTO_STRVEC words = {0};
    const char *name;
    json_t *value;

    run_command_words(settings, params, &words);
    for (char *c = script; (c = strpbrk(c, "\"'\n\t;"));)
        *c = ' ';
    strvec_split(&words, script, ' ');
    json_object_foreach (params, name, value)
        strvec_add(&words, json_string_value(value));
    for (size_t i = 0; i < words.count; i++)
        if (!text_equal(words.items[i], json_get_text(settings, "checkpoint")))
            examine_word(plan, manifest, words.items[i], findings);
}

void advise_on_snapshot(const struct plan *plan, const struct scan *scan)
{
    struct path_findings findings = {0};
    AUTO_STRVEC links = {0};

    for (size_t i = 0; i < scan->manifest.count; i++)
        if (scan->manifest.items[i].kind == ITEM_LINKED &&
            !strvec_has(&scan->large, scan->manifest.items[i].path))
            strvec_add(&links, scan->manifest.items[i].path);
    note_list("linked, so shared by all runs", &links);
    note_list("too large to be code, so linked and not frozen (see --link-above)", &scan->large);
    for (long index = 1; index <= MIN(plan->run_count, RUNS_EXAMINED); index++)
        examine_run(plan, &scan->manifest, index, &findings);
    note_list("warning: the run will not have these, so if it reads them, give an absolute path or "
              "add them to links",
              &findings.missing);
    note_list("warning: an absolute path names the live file, not the frozen one", &findings.live);
    strvec_free(&findings.missing);
    strvec_free(&findings.live);
}

static void advise_on_quota(const struct store *store, bool remember)
{
    AUTO_FREE char *marker = store_path(store, "told-about-quota");

    if (file_exists(marker))
        return;
    note("runs go to %s/runs, where a quota may be small or nodes may not write; to move them, set "
         "runs_dir (such as $SCRATCH/stint) in your profile",
         store->home);
    if (remember)
        file_write(marker, "", 0, 0644, NULL);
}

void advise_on_settings(const struct store *store, const struct plan *plan, bool remember)
{
    AUTO_JSON *settings = plan_run_settings(plan, plan->run_count);
    const char *mail = json_get_text(settings, "mail_type");
    bool leaves_gpus =
        settings_shape(settings).gpus_per_node < 0 && !demand_depends_on_gpus(settings);

    if (!settings_on_slurm(settings)) {
        if (plan->run_count > 1 && leaves_gpus && machine_may_have_gpus())
            note("these runs ask for no GPUs, so each sees all of them; --gpus 1 gives each its "
                 "own");
        return;
    }
    if (mail && !settings_script(settings) && !strstr(mail, "NONE") && plan->run_count > MANY_MAILS)
        note("warning: mail comes for each of the %ld runs; --mail-type FAIL or NONE sends less",
             plan->run_count);
    if (!json_object_get(settings, "runs_dir"))
        advise_on_quota(store, remember);
}
