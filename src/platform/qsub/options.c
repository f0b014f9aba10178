#include "platform/qsub/options.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "core/settings.h"

#define BLANKS " \t\r\n"

void split_at_blanks(struct strvec *words, const char *text)
{
    for (size_t length; *(text += strspn(text, BLANKS)); text += length)
        strvec_add_owned(words, xstrndup(text, length = strcspn(text, BLANKS)));
}

long qsub_seconds(const char *text)
{
    static const long units[] = {1, 60, 3600, 86400};
    AUTO_STRVEC parts = {0};
    long seconds = 0;

    strvec_split(&parts, text ?: "", ':');
    for (size_t i = 0; i < MIN(parts.count, COUNT_OF(units)); i++)
        seconds += units[i] * (int)strtol(parts.items[parts.count - 1 - i], NULL, 10);
    return seconds;
}

int qsub_check_option(const char *option, struct error *err)
{
    static const char *const settings[][2] = {{"-N", KEY(job_name)},      {"-q", KEY(partition)},
                                              {"-o", KEY(output)},        {"-e", KEY(error)},
                                              {"-pe", KEY(parallel_env)}, {"-v", KEY(env)},
                                              {"-tc", KEY(max_parallel)}, {"-notify", KEY(warn)}};
    const char *const *ours =
        WORDS("-t", "-J", "-I", "-j", "-i", "-wd", "-cwd", "-b", "-S", "-C", "-V", "-sync", "-now",
              "-terse", "-verify", "-clear", "-shell", "-@");
    AUTO_STRVEC words = {0};

    split_at_blanks(&words, option);
    if (!words.count || *words.items[0] != '-')
        return error_usage(err, "write each qsub option with its value, as '-l a=b', not '%s'",
                           option);
    for (size_t i = 0; i < words.count; i++) {
        if (words_find(ours, words.items[i]) >= 0)
            return error_usage(err, "stint sets qsub's %s itself; leave it out", words.items[i]);
        for (size_t j = 0; j < COUNT_OF(settings); j++)
            if (text_equal(words.items[i], settings[j][0]))
                return error_usage(err, "%s is a setting of its own; use '%s'", settings[j][0],
                                   settings[j][1]);
    }
    return 0;
}

int qsub_refuse_foreign(const json_t *settings, struct error *err)
{
    const char *gpus = spec_gpus(settings) ?: spec_gpus_per_node(settings) ?: "";
    const char *title = platform_of(settings)->title;

    for (const char *const *key = WORDS(KEY(qos), KEY(gres)); *key; key++)
        if (json_object_get(settings, *key))
            return error_usage(
                err, "%s has no %s; use the site's own resources, as in --qsub '-l NAME=VALUE'",
                title, *key);
    if (strchr(gpus, ':'))
        return error_usage(err,
                           "%s has no types of GPU; give a count, and choose the type as the site "
                           "does, with partition or one of its resources",
                           title);
    return settings_refuse_launcher(settings, err);
}

void qsub_add_given(const json_t *settings, struct strvec *words)
{
    const json_t *directives = json_object_get(spec_script(settings), "directives");

    for (size_t i = 0; i < json_array_size(spec_qsub(settings)); i++)
        split_at_blanks(words, json_text_at(spec_qsub(settings), i));
    for (size_t i = 0; i < json_array_size(directives); i++)
        json_add_to_strvec(json_object_get(json_array_get(directives, i), "words"), words);
}

/* They refuse many characters in a name, and a digit at its start. */
void qsub_add_name(const json_t *settings, struct strvec *words)
{
    const char *name = spec_job_name(settings) ?: "stint";

    add_option(words, "-N", "%s%.200s", isalpha((unsigned char)*name) ? "" : "_", name);
    for (char *c = words->items[words->count - 1]; *c; c++)
        if (!isalnum((unsigned char)*c) && !strchr(".+-", *c))
            *c = '_';
}

void qsub_add_mail(const json_t *settings, struct strvec *words)
{
    const char *events = spec_mail_type(settings);

    if (spec_mail_user(settings))
        add_option(words, "-M", "%s", spec_mail_user(settings));
    if (!events)
        return;
    AUTO_FREE char *letters =
        xformat("%s%s%s", text_contains_any(events, WORDS("BEGIN", "ALL")) ? "b" : "",
                text_contains_any(events, WORDS("END", "ALL")) ? "e" : "",
                text_contains_any(events, WORDS("FAIL", "REQUEUE", "ALL")) ? "a" : "");
    add_option(words, "-m", "%s", *letters ? letters : "n");
}

long qsub_memory(const json_t *settings, long cpus, long gpus)
{
    long bytes = 0;

    size_parse(spec_mem(settings) ?: spec_mem_per_cpu(settings) ?: spec_mem_per_gpu(settings) ?: "",
               &bytes);
    return bytes * (spec_mem(settings) ? 1 : spec_mem_per_cpu(settings) ? cpus : MAX(gpus, 0));
}
