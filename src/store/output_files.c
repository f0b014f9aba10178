#include "store/output_files.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "core/naming.h"
#include "core/script.h"
#include "core/template.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"

/* Never the run's own folder, where nobody would look for it. */
static char *base_of(const struct plan *plan, const struct stage *stage, const json_t *settings,
                     const char *pattern)
{
    const json_t *flags = json_object_get(stage->layers, "flags");
    bool was_typed =
        text_equal(pattern, spec_output(flags)) || text_equal(pattern, spec_error(flags));

    if (spec_script(settings))
        return xstrdup(json_get_text(spec_script(settings), "chdir"));
    return was_typed ? plan_submit_folder(plan) : xstrdup(plan_project(plan));
}

char *output_file_path(const struct assignment *run, const char *pattern, const json_t *values)
{
    AUTO_JSON *all =
        json_pack("{ssssssssss}", "a", "4294967294", "s", "batch", "n", "0", "t", "0", "r", "0");
    AUTO_FREE char *base =
        base_of(run->plan, plan_stage_of(run->plan, run->index), run->settings, pattern);
    AUTO_JSON *names = naming_values(run->plan, run->index, run->settings);
    AUTO_STRVEC env = {0};

    json_object_update(all, (json_t *)values);
    json_object_set(all, "J", json_object_get(values, "j"));
    json_object_update(names, run->params);
    AUTO_FREE char *named = script_fill_pattern(pattern, all);
    env_inherit(&env);
    assignment_export(run, &env);
    /* A scheduler expands neither a variable nor a ~. */
    bool is_script = spec_script(run->settings);
    AUTO_FREE char *filled =
        is_script ? template_fill(named, names) : template_expand(named, names, &env, NULL);
    return is_script ? path_join(base, filled) : path_absolute(base, filled);
}

/* Runs of one submission may share a file, and must not wipe out one another's lines. */
static int open_file(const struct assignment *run, const char *path, bool afresh,
                     struct strvec *problems)
{
    AUTO_FREE char *folder = path_parent(path);
    struct stat info;

    folder_make(folder, NULL);
    int fd = file_open(path, O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK, 0666);
    if (fd < 0) {
        strvec_format(problems, "cannot write %s: %m; the output is only in this log", path);
        return -1;
    }
    fcntl(fd, F_SETFL, O_APPEND);
    if (afresh && fstat(fd, &info) == 0 && S_ISREG(info.st_mode) && info.st_size &&
        (run->plan->run_count == 1 ||
         (double)info.st_mtime + 1 < json_get_double(run->plan->head, "time")) &&
        ftruncate(fd, 0) < 0)
        strvec_format(problems, "cannot empty %s: %m", path);
    return fd;
}

bool output_files_open(const struct assignment *run, const json_t *values, bool afresh,
                       int files[2], struct strvec *problems)
{
    const char *output = spec_output(run->settings);
    const char *error = spec_error(run->settings);
    AUTO_FREE char *first = output ? output_file_path(run, output, values) : NULL;
    AUTO_FREE char *second = error ? output_file_path(run, error, values) : NULL;
    bool is_one_file = first && (!second || text_equal(first, second));

    files[0] = first ? open_file(run, first, afresh, problems) : -1;
    if (is_one_file)
        files[1] = fcntl(files[0], F_DUPFD_CLOEXEC, 0);
    else
        files[1] = second ? open_file(run, second, afresh, problems) : -1;
    return is_one_file;
}

static int prepare_folder_of(const struct plan *plan, const struct stage *stage, const char *key,
                             struct error *err)
{
    const json_t *script = spec_script(stage->settings);
    const char *pattern = json_get_text(stage->settings, key);
    AUTO_FREE char *base = base_of(plan, stage, stage->settings, pattern);
    size_t known = strcspn(pattern, script ? "%\\{" : "%\\{$~");
    AUTO_FREE char *start = xformat("%.*s_", (int)known, pattern);
    AUTO_FREE char *path = path_join(base, start);
    AUTO_FREE char *folder = path_parent(path);
    AUTO_FREE char *file = path_join(base, pattern);

    if ((!script && !known && strchr("$~{", *pattern)) || access(file, W_OK) == 0 ||
        (folder_make(folder, err) == 0 && access(folder, W_OK) == 0))
        return 0;
    return error_usage(err, "%s: cannot write in %s, the folder of its --%s",
                       json_get_text(script, "name") ?: spec_job_name(stage->settings), folder,
                       key);
}

int output_files_prepare(const struct plan *plan, const struct stage *stage, struct error *err)
{
    for (const char *const *key = WORDS(KEY(output), KEY(error)); *key; key++)
        if (json_get_text(stage->settings, *key) && prepare_folder_of(plan, stage, *key, err) < 0)
            return -1;
    return 0;
}
