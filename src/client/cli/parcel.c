#include "client/cli/parcel.h"

#include <stdlib.h>

#include "base/text.h"
#include "client/remote/hosts.h"
#include "client/submit/advice.h"
#include "client/submit/freeze.h"
#include "config/job_list.h"
#include "config/resolve.h"
#include "core/settings.h"
#include "os/environment.h"
#include "os/path.h"
#include "snapshot/snapshot.h"

void parcel_free(struct parcel *parcel)
{
    strbuf_free(&parcel->input);
    json_decref(parcel->options);
    json_decref(parcel->code);
}

int parcel_add_settings(struct parcel *parcel, struct invocation *call, struct request *request,
                        struct error *err)
{
    const char *list = option_text(&call->args, "commands");

    if (config_load(&call->config, err) < 0 ||
        (list && source_read(list, JOB_LIST_MAX_BYTES, &parcel->input, err) < 0))
        return -1;
    request->own_config = call->config.own_text;
    request->project_config = call->config.project_text;
    request->profile = spec_profile(call->args.settings.values);
    request->input = parcel->input.data;
    request->options = parcel->options = json_object();
    json_set_text(parcel->options, "commands", list ? "-" : NULL);
    env_set(&request->env, "STINT_PROFILE", env_own("STINT_PROFILE"));
    return 0;
}

static int add_named_variables(const struct plan *plan, struct request *request, struct error *err)
{
    for (size_t i = 0; i < plan->stage_count; i++) {
        const json_t *names = spec_send_env(plan->stages[i].settings);
        for (size_t j = 0; j < json_array_size(names); j++) {
            const char *name = json_text_at(names, j);
            if (!getenv(name))
                return error_usage(err, "send_env names %s, which is not set here", name);
            env_set(&request->env, name, getenv(name));
        }
    }
    return 0;
}

static void add_if_set(const json_t *settings, struct request *request)
{
    const json_t *names = spec_send_env(settings);

    for (size_t i = 0; i < json_array_size(names); i++)
        env_set(&request->env, json_text_at(names, i), getenv(json_text_at(names, i)));
}

void parcel_add_variables(struct invocation *call, struct request *request)
{
    const struct named_layers *profiles = &call->config.profiles;

    add_if_set(call->args.settings.values, request);
    if (config_load(&call->config, NULL) < 0)
        return;
    add_if_set(call->config.defaults.values, request);
    for (size_t i = 0; i < profiles->count; i++)
        if (text_equal(settings_host(profiles->items[i].layer.values), request->host))
            add_if_set(profiles->items[i].layer.values, request);
}

/* Only to learn what to freeze. The host makes the plan that counts, and gives the advice. */
static int plan_for_freezing(struct plan *plan, struct invocation *call, const struct strbuf *jobs,
                             struct error *err)
{
    AUTO_STRVEC stand_in = {0};
    struct arguments args = call->args;

    strvec_add(&stand_in, "true");
    if (!args.words.count && !args.rest.count && !option_is_set(&args, "commands"))
        args.rest = stand_in;
    args.jobs = jobs;
    call->config.is_for_a_host = true;
    notes_mute(true);
    int result = plan_from_arguments(plan, &call->config, &args, err);
    notes_mute(false);
    call->config.is_for_a_host = false;
    return result;
}

static int add_code_of(struct parcel *parcel, struct invocation *call, const struct plan *plan,
                       struct request *request, struct error *err)
{
    const struct config *config = &call->config;
    AUTO_SCAN scan = {.is_for_a_host = true};

    if (!request->only_to_compare && add_named_variables(plan, request, err) < 0)
        return -1;
    if (!config->project)
        return 0;
    /* What runs in place needs the files too, in the host's copy of the project. */
    const json_t *frozen = plan_freezing_settings(plan);
    const json_t *settings = frozen ?: plan->stages[plan->stage_count - 1].settings;
    AUTO_JSON *earlier = hosts_last_sent(&call->store, request->host, config->project);
    scan.earlier = json_get_text(earlier, "snapshot");
    if (store_create(&call->store, err) < 0 ||
        !(parcel->code = snapshot_take(&call->store, plan, settings, true, &scan, err)))
        return -1;
    if (!request->only_to_compare)
        advise_on_sending(&scan);
    for (size_t i = 0; i < plan->stage_count; i++)
        json_add_to_strvec(spec_links(plan->stages[i].settings), &request->links);
    request->code = parcel->code;
    request->of_commit = spec_ref(settings);
    request->project = config->project;
    request->subfolder = path_below(config->project, config->cwd);
    return 0;
}

int parcel_add_code(struct parcel *parcel, struct invocation *call, struct request *request,
                    struct error *err)
{
    AUTO_PLAN plan = {0};

    return plan_for_freezing(&plan, call, &parcel->input, err) < 0
               ? -1
               : add_code_of(parcel, call, &plan, request, err);
}

int parcel_add_new_code(struct parcel *parcel, struct invocation *call, const struct strbuf *text,
                        struct request *request, struct error *err)
{
    AUTO_PLAN plan = {0};

    if (plan_parse(&plan, text->data, text->length, err) < 0)
        return -1;
    request->project = call->config.project;
    AUTO_FREE char *copy = request->project ? mirror_path(&call->store, request) : NULL;
    if (!copy || !text_ends_with(plan_project(&plan), path_below(call->store.home, copy)))
        return error_usage(
            err, "that submission was not sent from this project; give the command in its own");
    json_set_text(plan.head, "project", request->project);
    return add_code_of(parcel, call, &plan, request, err);
}

/* It is frozen as the host's first profile would have it, since only the host knows the task. */
int parcel_add_today(struct parcel *parcel, struct invocation *call, struct request *request,
                     struct error *err)
{
    const struct named_layers *profiles = &call->config.profiles;
    struct arguments typed = call->args;
    AUTO_LAYER flags = layer_new();

    if (parcel_add_settings(parcel, call, request, err) < 0)
        return -1;
    if (!call->config.project)
        return error_usage(err, "this folder is in no project that could be compared");
    json_set_text(flags.values, KEY(host), request->host);
    for (size_t i = profiles->count; i-- > 0;)
        if (text_equal(settings_host(profiles->items[i].layer.values), request->host))
            json_set_text(flags.values, KEY(profile), profiles->items[i].name);
    request->only_to_compare = true;
    call->args = (struct arguments){.settings = flags};
    int result = parcel_add_code(parcel, call, request, err);
    call->args = typed;
    return result;
}
