#include "client/view/words.h"

#include <math.h>
#include <stdlib.h>

#include "base/ids.h"
#include "base/text.h"
#include "base/units.h"
#include "core/settings.h"
#include "os/clock.h"

char *tally_in_words(const struct tally *tally)
{
    struct strbuf text = {0};
    long total = 0;

    for (size_t state = 0; state < STATE_COUNT; state++)
        total += tally->counts[state];
    for (size_t state = 0; state < STATE_COUNT; state++) {
        if (!tally->counts[state])
            continue;
        strbuf_separate(&text, ", ");
        if (total > 1)
            strbuf_format(&text, "%ld ", tally->counts[state]);
        strbuf_add_text(&text, state_names[state]);
    }
    strbuf_add_text(&text, tally->stale ? " (stale)" : "");
    return strbuf_take(&text);
}

char *runs_in_words(long id, const struct ranges *runs)
{
    AUTO_FREE char *list = ranges_format(runs);

    return xformat("run%s %ld.%s", plural(ranges_size(runs)), id, list);
}

char *params_in_words(const json_t *params)
{
    struct strbuf text = {0};
    const char *name;
    json_t *value;

    json_object_foreach ((json_t *)params, name, value) {
        strbuf_separate(&text, " ");
        strbuf_format(&text, "%s=", name);
        shell_quote(&text, json_is_string(value) ? json_string_value(value) : "");
    }
    return strbuf_take(&text);
}

char *metric_in_words(const json_t *value)
{
    if (json_is_integer(value))
        return xformat("%lld", json_integer_value(value));
    if (json_is_real(value))
        return xformat("%.6g", json_real_value(value));
    return xstrdup(json_is_string(value) ? json_string_value(value) : "");
}

/* Most are plain decimals, whose digits can be rounded as they stand. That is ten times as quick.
 */
char *number_in_six_digits(const char *json)
{
    size_t length = strspn(json, "-0123456789.");
    size_t end = strspn(json, "-0.");
    size_t point = strcspn(json, ".");

    if (!json[length] && point == length)
        return xstrdup(json);
    for (int digits = 0; end < length && digits < 6; end++)
        digits += json[end] != '.';
    const char *rest = json + end;
    bool goes_up = *rest >= '5';
    if (json[length] || end <= point || text_equal(rest, "5") || (goes_up && rest[-1] == '9'))
        return xformat("%.6g", strtod(json, NULL));
    char *text = xstrndup(json, end);
    text[end - 1] = (char)(text[end - 1] + goes_up);
    while (end > point && (text[end - 1] == '0' || end - 1 == point))
        text[--end] = '\0';
    return text;
}

char *run_id(const struct submission *sub, long index)
{
    struct strbuf id = {0};

    strbuf_add_text(&id, ids_prefix());
    strbuf_add_number(&id, sub->plan.id);
    strbuf_add_char(&id, '.');
    strbuf_add_number(&id, index);
    return id.data;
}

char *run_name(const struct submission *sub, long index)
{
    const json_t *usual = plan_stage_of(&sub->plan, index)->settings;
    bool is_usual = !sub->plan.job_count && !strchr(spec_job_name(usual) ?: "", '{');
    AUTO_JSON *own = is_usual ? NULL : plan_run_settings(&sub->plan, index);

    return xstrdup(json_get_text_or(own ?: usual, "job_name", ""));
}

bool run_has_caveat(const struct run *run)
{
    return run->state == STATE_COMPLETED && attempt_has_caveat(run_current_attempt(run));
}

char *run_outcome(const struct run *run)
{
    bool explained = run->reason && (run->state != STATE_COMPLETED ||
                                     run->certainty != CERTAIN_RECORDED || run_has_caveat(run));

    return xformat("%s%s%s%s", state_names[run->state], run->stale ? " (stale)" : "",
                   explained ? ": " : "", explained ? run->reason : "");
}

static char *more_memory(const json_t *settings)
{
    long bytes = 0;

    if (!platform_of(settings)->is_cluster)
        return xstrdup("");
    size_parse(spec_mem(settings) ?: "", &bytes);
    AUTO_FREE char *doubled = bytes ? size_format(2 * bytes) : xstrdup("SIZE");
    return xformat(" --mem %s", doubled);
}

/* By the last words of Python's input(), getpass() and debuggers. */
static bool wanted_terminal(const struct attempt *attempt)
{
    AUTO_FACTS facts = attempt_facts(attempt);

    for (size_t i = 0; i < json_array_size(facts.last_lines); i++)
        if (text_contains_any(
                json_text_at(facts.last_lines, i),
                WORDS("EOF when reading a line", "BdbQuit", "(Pdb)", "ipdb>", "getpass.py")))
            return true;
    return false;
}

/* As PyTorch, JAX and TensorFlow say it. */
static bool lacked_gpu_memory(const struct run *run)
{
    return text_contains_any(run->reason ?: "",
                             WORDS("CUDA out of memory", "HIP out of memory",
                                   "RESOURCE_EXHAUSTED: Out of memory", "ResourceExhaustedError"));
}

char *run_next_step(const struct submission *sub, const struct run *run, const char *alike)
{
    const struct attempt *last = run_current_attempt(run);
    AUTO_JSON *settings = submission_run_settings(sub, run->index);
    AUTO_FREE char *own = run_id(sub, run->index);
    const char *id = alike ?: own;
    enum ended_by cause = last ? last->ended_by : ENDED_NOT_YET;

    if (run->state == STATE_COMPLETED || state_is_live(run->state))
        return NULL;
    AUTO_FACTS facts = attempt_facts(last);
    if (facts.unfollowed)
        return xformat("%s %s; a resume would start a second one beside that job",
                       platform_of(settings)->query_command, facts.unfollowed);
    if (run->state == STATE_FAILED && cause == ENDED_SEARCH)
        return xformat("stint ls %s%ld, for the runs before it", ids_prefix(), sub->plan.id);
    if (run->state == STATE_TIMEOUT)
        return xformat("stint resume %s --resumable if the program loads its checkpoint, else with "
                       "a longer --time",
                       id);
    if (run->state == STATE_FAILED && cause == ENDED_OUT_OF_MEMORY) {
        AUTO_FREE char *flag = more_memory(settings);
        return xformat("stint resume %s%s", id, flag);
    }
    if (run->state == STATE_FAILED && lacked_gpu_memory(run))
        return xformat("stint rerun %s with a smaller batch or model, or on a GPU with more memory",
                       id);
    if (run->state == STATE_FAILED && wanted_terminal(last))
        return xstrdup("'stint shell --run' with the same words, since the program asked for input "
                       "and a run has no terminal");
    if (run->state == STATE_FAILED && last && last->verdict != VERDICT_OUT_OF_ATTEMPTS)
        return xformat("stint logs %s --tail 50; after a fix, stint rerun %s --new-code "
                       "--continue; or to carry on as it is, stint resume %s",
                       own, id, id);
    return xformat("stint resume %s", id);
}

char *attempt_outcome(const struct attempt_facts *facts)
{
    enum verdict verdict = facts->verdict;
    const char *sequel = facts->stays ? "; the run continues in the same allocation"
                         : verdict == VERDICT_CONTINUE ? "; the run continues"
                         : verdict == VERDICT_RETRY    ? "; the run restarts in the same allocation"
                                                       : "";

    return verdict == VERDICT_NONE
               ? NULL
               : xformat("%s%s", facts->reason ? facts->reason : "ended", sequel);
}

double run_elapsed(const struct run *run)
{
    double total = 0;

    for (size_t i = 0; i < run->attempts.count; i++) {
        AUTO_FACTS facts =
            attempt_some_facts(&run->attempts.items[i], WORDS(FACT_KEY(started), FACT_KEY(ended)));
        double ended = facts.ended;
        if (ended == 0 && run->state == STATE_RUNNING && i + 1 == run->attempts.count)
            ended = clock_now();
        total += MAX(ended - facts.started, 0);
    }
    return round(total * 1000) / 1000;
}
