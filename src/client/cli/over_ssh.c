#include "client/cli/over_ssh.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <math.h>
#include <string.h>

#include "base/ids.h"
#include "base/text.h"
#include "base/units.h"
#include "client/cli/launch.h"
#include "client/cli/parcel.h"
#include "client/remote/hosts.h"
#include "client/view/table.h"
#include "config/resolve.h"
#include "os/file.h"

enum {
    MOST_IDS_IN_NAME = 4
};

static const char *const id_options[] = {"job", "from", NULL};

char *host_of_id(const char *word)
{
    const char *colon = word ? strchr(word, ':') : NULL;
    AUTO_FREE char *host = colon ? xstrndup(word, (size_t)(colon - word)) : NULL;

    if (!host || !isdigit((unsigned char)colon[1]) || !host_is_valid(host))
        return NULL;
    /* 42:3 is a mistyped id, though ssh would make an address of it. */
    bool is_number = !host[strspn(host, "0123456789._-")];
    return !is_number || inet_pton(AF_INET, host, &(struct in_addr){0}) == 1 ? TAKE(host) : NULL;
}

static bool is_id_anywhere(const char *word)
{
    AUTO_FREE char *host = host_of_id(word);

    return host || looks_like_id(word);
}

bool names_a_host(const struct arguments *args)
{
    AUTO_FREE char *host = host_of_id(option_text(args, "job"));

    for (size_t i = 0; !host && i < args->words.count; i++)
        host = host_of_id(args->words.items[i]);
    return host || !text_equal(option_text(args, "host") ?: "local", "local");
}

static bool starts_from_a_task(const struct subcommand *command, const struct arguments *args)
{
    return text_after(command->usage, "[TASK]") || (text_after(command->usage, "[TASK|ID]") &&
                                                    !is_id_anywhere(strvec_words(&args->words)[0]));
}

/* How many of its first words are ids. The usage line says so. */
static size_t count_ids(const struct subcommand *command, const struct arguments *args)
{
    size_t most = starts_from_a_task(command, args)                              ? 0
                  : text_contains_any(command->usage, WORDS("ID...", "[A [B]]")) ? SIZE_MAX
                                                                                 : 1;

    return MIN(most, args->words.count);
}

static int host_of_ids(const struct subcommand *command, const struct arguments *args, char **host,
                       struct error *err)
{
    AUTO_STRVEC ids = {0};
    bool has_local = false;

    for (size_t i = 0; i < count_ids(command, args); i++)
        strvec_add(&ids, args->words.items[i]);
    for (const char *const *name = id_options; *name; name++)
        if (option_text(args, *name))
            strvec_add(&ids, option_text(args, *name));
    for (size_t i = 0; i < ids.count; i++) {
        AUTO_FREE char *named = host_of_id(ids.items[i]);
        has_local = has_local || looks_like_id(ids.items[i]);
        if (named && !*host)
            *host = xstrdup(named);
        if (*host && (has_local || (named && !text_equal(named, *host))))
            return error_usage(err, "those ids are not all on %s; give each host its own command",
                               *host);
    }
    return 0;
}

/* For a command that starts from a submission, which is on `host`. */
static int refuse_move(struct invocation *call, const char *host, struct error *err)
{
    const json_t *flags = call->args.settings.values;
    const char *wanted = spec_host(flags);

    if (!wanted && spec_profile(flags)) {
        if (config_load(&call->config, err) < 0)
            return -1;
        wanted = host_from_arguments(&call->config, &call->args);
    }
    if (!wanted || text_equal(wanted, host ?: "local"))
        return 0;
    return error_usage(
        err,
        "a submission and its reruns stay on one host; to run this with host %s, submit it anew",
        wanted);
}

int host_choose(const struct subcommand *command, struct invocation *call, char **host,
                struct error *err)
{
    const struct arguments *args = &call->args;
    const char *named = option_text(args, "host");

    *host = NULL;
    if (host_of_ids(command, args, host, err) < 0)
        return -1;
    if (starts_from_a_task(command, args) || (command->reach == REACH_PROFILE && !named)) {
        if (config_load(&call->config, err) < 0)
            return command->reach == REACH_PROFILE && !option_is_set(args, "profile") ? 0 : -1;
        named = host_from_arguments(&call->config, args) ?: "local";
        if (!*host && !text_equal(named, "local") && option_is_set(args, "from"))
            return error_usage(err, "--from must name a submission on %s, such as %s:41", named,
                               named);
    }
    if (command->takes_settings && !starts_from_a_task(command, args) &&
        refuse_move(call, *host, err) < 0)
        return -1;
    if (named && *host && !text_equal(named, *host))
        return error_usage(err, "that id is on %s, but this would run on host %s", *host, named);
    if (named && !*host && !starts_from_a_task(command, args) && args->words.count &&
        !text_equal(named, "local"))
        return error_usage(err, "an id names its host itself, as in %s:%s", named,
                           args->words.items[0]);
    if (named && !text_equal(named, "local"))
        string_replace(host, xstrdup(named));
    return 0;
}

static enum persistence persistence_of(const struct subcommand *command,
                                       const struct arguments *args)
{
    bool submits = command->conduct & CONDUCT_SUBMITS;

    if ((command->conduct & CONDUCT_WAITS) || option_is_set(args, "follow") ||
        option_is_set(args, "watch") || (submits && option_is_set(args, "wait")))
        return PERSIST_FOR_EVER;
    return submits ? PERSIST_BRIEFLY : PERSIST_NOT;
}

static char *report_path(const struct request *request, const struct arguments *args)
{
    struct strbuf path = {0};

    strbuf_format(&path, "report-%s", request->host);
    for (size_t i = 0; i < MIN(MAX(args->words.count, 1), MOST_IDS_IN_NAME); i++) {
        const char *id = strvec_words(&args->words)[i] ?: request->id ?: option_text(args, "job");
        const char *number = id && strchr(id, ':') ? strchr(id, ':') + 1 : NULL;
        if (number)
            strbuf_format(&path, "-%.*s", (int)strspn(number, "0123456789"), number);
    }
    strbuf_add_text(&path, ".html");
    return strbuf_take(&path);
}

/* The page is made there and written here. */
static int bring_report(struct remote_call *remote, const struct arguments *args, struct error *err)
{
    AUTO_JSON *options = json_pack("{ss}", "output", "-");
    AUTO_FREE char *usual = report_path(&remote->request, args);
    const char *path = json_get_text_or(args->options, "output", usual);
    AUTO_STRBUF page = {0};

    remote->request.options = options;
    int status = remote_call_capture(remote, &page, err);
    if (status)
        return status;
    if (file_write(path, page.data, page.length, 0666, err) < 0)
        return error_usage(err, "%s; name another file with -o", err->message);
    print_line("%s", path);
    return 0;
}

/* Only the host has the settings that say what to freeze. Returns as a command does. */
static int add_new_code(struct parcel *parcel, struct invocation *call, struct remote_call *remote,
                        struct error *err)
{
    AUTO_STRBUF plan = {0};

    json_set_bool(parcel->options, OPTION_TO_FREEZE, true);
    int status = remote_call_capture(remote, &plan, err);
    json_object_del(parcel->options, OPTION_TO_FREEZE);
    return status || !plan.length ? status
                                  : parcel_add_new_code(parcel, call, &plan, &remote->request, err);
}

/* With `answer`, the command only says when its first job could start. */
static int send_command(const struct subcommand *command, struct invocation *call, const char *host,
                        const char *id, struct strbuf *answer, struct error *err)
{
    const struct arguments *args = &call->args;
    AUTO_REMOTE_CALL remote = remote_call_new(&call->store, host, call->argv);
    AUTO_PARCEL parcel = {0};
    bool has_new_code = option_is_set(args, "new-code");
    bool takes_profile =
        has_new_code || starts_from_a_task(command, args) || spec_profile(args->settings.values);

    if (link_open(&remote.link, err) < 0 ||
        (takes_profile && parcel_add_settings(&parcel, call, &remote.request, err) < 0) ||
        (starts_from_a_task(command, args) &&
         parcel_add_code(&parcel, call, &remote.request, err) < 0))
        return -1;
    if ((command->conduct & CONDUCT_COMPARES) && args->words.count < 2 &&
        parcel_add_today(&parcel, call, &remote.request, err) < 0)
        return -1;
    if (command->takes_settings && !starts_from_a_task(command, args))
        parcel_add_variables(call, &remote.request);
    remote.request.id = id;
    int status = has_new_code ? add_new_code(&parcel, call, &remote, err) : 0;
    if (status)
        return status;
    remote.request.files = json_object_size(args->files) ? args->files : NULL;
    if (answer) {
        json_set_bool(remote.request.options, OPTION_EXPECT, true);
        return remote_call_capture(&remote, answer, err);
    }
    if (command == &report_command && !option_is_set(args, "json") &&
        !text_equal(option_text(args, "output"), "-"))
        return bring_report(&remote, args, err);
    remote.persistence = persistence_of(command, args);
    remote.request.interactive = command->reach == REACH_TERMINAL || option_is_set(args, "watch");
    remote.ends_with_reader = (command->conduct & CONDUCT_STREAMS) || remote.request.interactive;
    remote.streams_array = option_is_set(args, "follow") && option_is_set(args, "json");
    remote.redraws = option_is_set(args, "watch");
    remote.takes_interrupts = command->takes_settings || remote.request.interactive;
    remote.forward = option_text(args, "forward");
    if ((command->conduct & CONDUCT_SUBMITS) && !option_is_set(args, "dry-run")) {
        if (!call->config.is_loaded && config_locate(&call->config, err) < 0)
            return -1;
        remote.submits_from = config_root(&call->config);
    }
    return remote_call_run(&remote, err);
}

/* Seconds until the profile's cluster expects to start the first job; INFINITY if it will not. */
static double expected_wait(const struct subcommand *command, struct invocation *call,
                            const char *profile)
{
    AUTO_FREE char *host = NULL;
    AUTO_STRBUF answer = {0};
    AUTO_PLAN plan = {0};
    AUTO_ERROR err = {0};
    long seconds = -1;

    json_set_text(call->args.settings.values, KEY(profile), profile);
    int status = host_choose(command, call, &host, &err);
    if (status == 0 && host)
        status = send_command(command, call, host, NULL, &answer, &err);
    if (status == 0 && host)
        number_parse(strbuf_text(&answer), &seconds);
    else if (status == 0 && !IS_CLIENT &&
             plan_from_arguments(&plan, &call->config, &call->args, &err) == 0)
        seconds = plan_expected_wait(&plan, &call->answers, &err);
    AUTO_FREE char *wait = duration_format((double)MAX(seconds, 0));
    if (seconds < 0)
        note("%s: left out%s%s", profile, err.message ? ": " : "", err.message ?: "");
    else if (seconds == WAIT_FOR_GPUS)
        note("%s: its GPUs are busy", profile);
    else
        note("%s: may start %s%s", profile, seconds ? "in " : "now", seconds ? wait : "");
    return seconds < 0 ? INFINITY : (double)seconds;
}

/* Turns -P a,b into one of them. Of equals it takes the first. */
static int choose_profile(const struct subcommand *command, struct invocation *call,
                          struct error *err)
{
    const char *typed = spec_profile(call->args.settings.values) ?: "";
    AUTO_STRVEC names = {0};
    const char *best = NULL;
    double shortest = INFINITY;

    if (!command->takes_scripts || !strchr(typed, ','))
        return 0;
    if (config_load(&call->config, err) < 0)
        return -1;
    if (named_layers_find(&call->config.profiles, typed))
        return 0;
    strvec_split(&names, typed, ',');
    for (size_t i = 0; i < names.count; i++)
        if (!named_layers_find(&call->config.profiles, names.items[i]) &&
            !platform_named(names.items[i]))
            return error_usage(err, "unknown profile '%s'", names.items[i]);
    if (text_equal(option_text(&call->args, "commands"), "-"))
        return error_usage(err, "with several profiles, --commands needs a file");
    /* A repeat must go where the first try may have arrived. */
    for (size_t i = 0; i < names.count; i++) {
        json_set_text(call->args.settings.values, KEY(profile), names.items[i]);
        const char *host = host_from_arguments(&call->config, &call->args);
        if (host && hosts_were_cut_off(&call->store, host, call->argv))
            return 0;
    }
    for (size_t i = 0; i < names.count && shortest > 0; i++) {
        double wait = expected_wait(command, call, names.items[i]);
        best = wait < shortest ? names.items[i] : best;
        shortest = MIN(shortest, wait);
    }
    if (!best)
        return error_usage(err, "none of those profiles takes this; nothing was submitted");
    note("using profile %s", best);
    json_set_text(call->args.settings.values, KEY(profile), best);
    return 0;
}

/* For a command that reads the project's latest submission when it is given no id. */
static char *latest_elsewhere(const struct subcommand *command, const struct invocation *call)
{
    AUTO_CONFIG config = {0};

    for (const char *const *filter =
             WORDS("tag", "where", "since", "before", "project", "host", "store");
         *filter; filter++)
        if (option_is_set(&call->args, *filter))
            return NULL;
    if (command->reach != REACH_LATEST || call->args.words.count ||
        option_is_set(&call->args, "job") || config_locate(&config, NULL) < 0)
        return NULL;
    return hosts_latest(&call->store, config_root(&config));
}

static int run_here(const struct subcommand *command, struct invocation *call, struct error *err)
{
    if (command->main)
        return command->main(call, err);
    return error_usage(err, "this stint is a client, which runs no jobs itself; name a Linux "
                            "machine with --host, with a profile's host, or in an id such as "
                            "campus:42");
}

int command_route(const struct subcommand *command, struct invocation *call, struct error *err)
{
    AUTO_FREE char *host = NULL;

    if (call->answers.delivery || command->reach == REACH_NOWHERE ||
        (command->reach == REACH_ITSELF && !option_is_set(&call->args, "watch")))
        return run_here(command, call, err);
    AUTO_FREE char *latest = latest_elsewhere(command, call);
    if (latest)
        host = host_of_id(latest);
    else if (choose_profile(command, call, err) < 0 || host_choose(command, call, &host, err) < 0)
        return -1;
    if (!host && option_is_set(&call->args, "forward"))
        return error_usage(err, "--forward opens the port on your own machine, so it needs --host "
                                "or an id such as campus:42");
    return host ? send_command(command, call, host, latest, NULL, err)
                : run_here(command, call, err);
}

int arrival_configure(struct invocation *call, const struct request *request, struct error *err)
{
    const char *const names[] = {"config.yaml", CONFIG_NAME};
    const char *const texts[] = {request->own_config, request->project_config};

    if (config_locate(&call->config, err) < 0)
        return -1;
    if (!request->code)
        string_replace(&call->config.project, NULL);
    call->config.has_file = request->project_config;
    call->config.is_loaded = true;
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        AUTO_STRBUF text = {0};
        strbuf_add_text(&text, texts[i] ?: "");
        if (config_parse(&call->config, names[i], &text, err) < 0)
            return -1;
    }
    return 0;
}

static char *without_host(const char *word, const char *host)
{
    const char *rest = text_after(word, host);

    return xstrdup(rest && *rest == ':' ? rest + 1 : word);
}

void arrival_adjust(const struct subcommand *command, struct invocation *call,
                    const struct request *request)
{
    struct arguments *args = &call->args;

    if (request->id)
        strvec_add(&args->words, request->id);
    for (size_t i = 0; i < count_ids(command, args); i++)
        string_replace(&args->words.items[i], without_host(args->words.items[i], request->host));
    for (const char *const *name = id_options; *name; name++) {
        const char *word = option_text(args, *name);
        AUTO_FREE char *bare = word ? without_host(word, request->host) : NULL;
        json_set_text(args->options, *name, bare);
    }
    json_object_update(args->options, request->options);
    json_set_text(args->settings.values, KEY(profile), request->profile);
}
