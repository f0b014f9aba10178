#include "client/view/account_words.h"

#include <math.h>

#include "base/units.h"
#include "client/view/table.h"
#include "core/settings.h"

/* A smaller gain is not worth anyone's attention. */
static const double least_seconds = 1;
static const double least_share = 0.005;
/* Even an empty cluster may take so long to start a job. */
static const double usual_wait = 180;

static const struct {
    const char *key;
    const char *words;
} uses[TIME_USES] = {
    [TIME_WAITING] = {"waiting", "waiting"},     [TIME_SETUP] = {"setup", "set-up"},
    [TIME_TRAINING] = {"training", "training"},  [TIME_LOST] = {"lost", "lost since a checkpoint"},
    [TIME_HANDOVER] = {"handover", "hand-over"}, [TIME_SPARES] = {"spares", "for idle spares"},
};

static const struct remedy {
    const char *setting;
    const char *loss;
    const char *action;
} remedies[TIME_SINKS] = {
    [SINK_QUEUE] = {"time_min", "went to waiting in the queue",
                    "a low time_min lets a resumable run start in a gap"},
    [SINK_NEW_JOB_FOR_NODE] = {"spare_nodes", "went to new jobs after node failures",
                               "more spare_nodes would replace a node within the job"},
    [SINK_TIME_LIMITS] = {"time", "went to starting again after time limits",
                          "a longer time needs fewer starts"},
    [SINK_STAGING] = {"data", "went to staging",
                      "under data, wait: false trains meanwhile, and keep: true keeps the copy"},
    [SINK_SETUP] = {"setup", "went to preparing the nodes",
                    "do slow work once, outside setup and preflight"},
    [SINK_RARE_SAVES] = {"checkpoint", "of work was lost", "save the checkpoint more often"},
    [SINK_LATE_WARNING] = {"warn", "of work was lost at time limits",
                           "save more often, or at the warning, and raise warn if that takes long"},
    [SINK_STALLS] = {"stall", "went to attempts that had stalled",
                     "a shorter stall ends them sooner"},
    [SINK_UNSEEN_SAVES] = {"checkpoint", "of work was cut off, and may be lost",
                           "set checkpoint, so that stint can tell"},
    [SINK_UNUSED_SPARES] = {"spare_nodes", "went to spares that were never needed",
                            "lower spare_nodes"},
};

/* Roughly what following the remedy would save. Most can only halve their loss. */
static double gain_from(enum time_sink sink, const struct account *account, const json_t *settings)
{
    struct shape shape = settings_shape(settings);
    bool has_own_job = platform_of(settings)->is_cluster && !settings_in_workers(settings);
    double loss = account->sinks[sink];

    switch (sink) {
    case SINK_NEW_JOB_FOR_NODE:
        return has_own_job && shape.nodes > 1
                   ? loss - (account_total(account) - account->uses[TIME_WAITING]) /
                                (double)shape.nodes
                   : 0;
    case SINK_QUEUE:
        return has_own_job && loss >= usual_wait ? loss / 2 : 0;
    case SINK_UNSEEN_SAVES:
        return loss / 4;
    case SINK_UNUSED_SPARES:
    case SINK_LATE_WARNING:
    case SINK_STAGING:
        return loss;
    default:
        return loss / 2;
    }
}

static char *length_in_words(double seconds)
{
    return seconds < 10 ? xformat("%.1fs", seconds) : duration_format(seconds);
}

static void add_advice(json_t *object, const struct account *account, const json_t *settings)
{
    double best_gain = MAX(least_seconds, least_share * account_total(account));
    int best = -1;

    for (int sink = 0; sink < TIME_SINKS; sink++) {
        double gain = gain_from((enum time_sink)sink, account, settings);
        if (gain >= best_gain) {
            best_gain = gain;
            best = sink;
        }
    }
    AUTO_FREE char *length = best < 0 ? NULL : length_in_words(account->sinks[best]);
    AUTO_FREE char *advice =
        best < 0 ? NULL : xformat("%s %s; %s", length, remedies[best].loss, remedies[best].action);
    json_object_set_new(object, "setting", json_text(best < 0 ? NULL : remedies[best].setting));
    json_object_set_new(object, "advice", json_text(advice));
}

static char *summary_of(const struct account *account)
{
    double total = account_total(account);
    AUTO_FREE char *whole = length_in_words(total);
    struct strbuf text = {0};
    const char *separator = ": ";

    strbuf_format(&text, "%s%.1f%% of %s", account->sinks[SINK_UNSEEN_SAVES] > 0 ? "at most " : "",
                  100 * account->uses[TIME_TRAINING] / total, whole);
    for (size_t use = 0; use < TIME_USES; use++) {
        AUTO_FREE char *length = length_in_words(account->uses[use]);
        if (account->uses[use] < 0.05 && use != TIME_TRAINING)
            continue;
        strbuf_format(&text, "%s%s %s", separator, length, uses[use].words);
        separator = ", ";
    }
    return text.data;
}

json_t *account_describe(const struct account *account, const json_t *settings)
{
    double total = account_total(account);
    AUTO_FREE char *summary = total > 0 ? summary_of(account) : NULL;
    json_t *object = json_object();

    for (size_t use = 0; use < TIME_USES; use++)
        json_set_double(object, uses[use].key, round(account->uses[use] * 1000) / 1000);
    json_set_double(object, "total", round(total * 1000) / 1000);
    json_object_set_new(object, "productive_share",
                        total > 0
                            ? json_real(round(account->uses[TIME_TRAINING] / total * 1e4) / 1e4)
                            : json_null());
    json_set_bool(object, "lost_is_known", account->sinks[SINK_UNSEEN_SAVES] == 0);
    json_object_set_new(object, "summary", json_text(summary));
    add_advice(object, account, settings);
    return object;
}

void account_print(const json_t *described)
{
    if (json_get_double(described, "training") == 0 && !json_get_text(described, "advice"))
        return;
    print_line("  %-10s %s", "productive", json_get_text(described, "summary"));
    if (json_get_text(described, "advice"))
        print_line("  %-10s %s", "to gain", json_get_text(described, "advice"));
}
