#include "platform/pbs/client.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "os/environment.h"
#include "os/file.h"
#include "platform/qsub/options.h"

enum {
    IDS_IN_A_CALL = 500
};

char *pbs_short_id(const char *job_id)
{
    return xstrndup(job_id, strcspn(job_id, "."));
}

void pbs_read_records(json_t *records, const char *text)
{
    AUTO_STRVEC lines = {0};
    json_t *record = NULL;

    strvec_split(&lines, text, '\n');
    for (size_t i = 0; i < lines.count; i++) {
        AUTO_STRBUF joined = {0};
        strbuf_add_text(&joined, lines.items[i]);
        /* A long value goes on after a tab. */
        while (i + 1 < lines.count && *lines.items[i + 1] == '\t')
            strbuf_add_text(&joined, lines.items[++i] + 1);
        char *line = joined.data;
        char *equals = line ? strstr(line, " = ") : NULL;
        if (equals && *line == ' ') {
            *equals = '\0';
            json_set_text(record, text_trim(line), text_trim(equals + 3));
        } else if (joined.length && line && *line != ' ') {
            const char *job = text_after(text_trim(line), "Job Id: ");
            AUTO_FREE char *name =
                job ? pbs_short_id(job)
                    : xstrdup(text_after(line, "Queue: ") ?: text_after(line, "Server: ") ?: line);
            record = json_ensure_object(records, name);
        }
    }
}

json_t *pbs_records(const char *const *argv, struct error *err)
{
    AUTO_RESULT result = {0};

    if (command_run(&(struct command){.argv = argv, .timeout = PBS_TIMEOUT}, &result, err) < 0)
        return NULL;
    json_t *records = json_object();
    pbs_read_records(records, strbuf_text(&result.out));
    return records;
}

bool pbs_only_missed_jobs(const struct command_result *result)
{
    AUTO_STRVEC lines = {0};

    strvec_split(&lines, strbuf_text(&result->err), '\n');
    for (size_t i = 0; i < lines.count; i++)
        if (*lines.items[i] &&
            !text_contains_any(lines.items[i], WORDS("Unknown Job Id", "Job has finished",
                                                     "Request invalid for state of job")))
            return false;
    return lines.count && !result->cut_short;
}

int pbs_ask_jobs(json_t *records, const struct strvec *ids, double timeout, struct error *err)
{
    static bool lacks_history;

    for (size_t done = 0; done < ids->count;) {
        size_t end = MIN(done + IDS_IN_A_CALL, ids->count);
        AUTO_STRVEC argv = {0};
        AUTO_RESULT result = {0};
        AUTO_ERROR failure = {0};
        strvec_add_all(&argv, WORDS("qstat", "-f", "-w", lacks_history ? NULL : "-x"));
        for (size_t i = done; i < end; i++)
            strvec_add(&argv, ids->items[i]);
        struct command command = {.argv = strvec_words(&argv), .timeout = timeout};
        bool has_failed = command_run(&command, &result, &failure) < 0;
        if (has_failed && !lacks_history && strstr(strbuf_text(&result.err), "job history")) {
            lacks_history = true;
            continue;
        }
        if (has_failed && !pbs_only_missed_jobs(&result))
            return error_set(err, "PBS does not answer: %s", failure.message);
        pbs_read_records(records, strbuf_text(&result.out));
        done = end;
    }
    return 0;
}

int pbs_live_jobs(struct strvec *ids, struct error *err)
{
    AUTO_RESULT result = {0};
    struct command command = {.argv = WORDS("sh", "-c", "exec qselect -u \"$(id -un)\""),
                              .timeout = PBS_TIMEOUT};

    if (command_run(&command, &result, err) < 0)
        return error_wrap(err, "PBS does not answer");
    split_at_blanks(ids, strbuf_text(&result.out));
    for (size_t i = 0; i < ids->count; i++)
        string_replace(&ids->items[i], pbs_short_id(ids->items[i]));
    return 0;
}

const char *pbs_server(void)
{
    static char *name;

    if (name)
        return name;
    AUTO_FREE char *text = file_read_text(env_own("PBS_CONF_FILE") ?: "/etc/pbs.conf");
    AUTO_STRVEC conf = {0};
    split_at_blanks(&conf, text ?: "");
    const char *found = env_own("PBS_SERVER") ?: env_get(&conf, "PBS_SERVER") ?: "pbs";
    return name = xstrndup(found, strcspn(found, ".:"));
}

long pbs_bytes(const char *text)
{
    char *unit;
    long amount = strtol(text ?: "", &unit, 10);
    const char *units = "kmgt";
    const char *found = *unit ? strchr(units, tolower((unsigned char)*unit)) : NULL;

    return (long)((unsigned long)amount << (found ? 10 * (found - units + 1) : 0));
}
