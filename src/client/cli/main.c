#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "client/cli/help.h"
#include "client/cli/over_ssh.h"
#include "client/remote/serve.h"
#include "os/file.h"
#include "os/publish.h"
#include "platform/wrapper/inside.h"
#include "plugins/container/registry.h"
#include "store/trouble.h"

/* A closed standard stream would be filled by the next file that we open. */
static void keep_standard_streams_open(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
            open("/", O_RDONLY);
}

static const struct subcommand *find_command(const char *name, struct error *err)
{
    const struct subcommand *found = subcommand_find(name);
    AUTO_STRVEC names = {0};

    if (found)
        return found;
    for (const struct subcommand *const *command = subcommands; *command; command++)
        strvec_add(&names, (*command)->name);
    AUTO_FREE char *advice = suggestion(name, strvec_words(&names));
    error_usage(err, "unknown command '%s'%s", name, *advice ? advice : "; see stint --help");
    return NULL;
}

/* The status of these speaks of the runs, or they have waited out whatever went wrong. */
static bool outlasts_trouble(const struct subcommand *command, const struct arguments *args)
{
    return (command->conduct & (CONDUCT_SUBMITS | CONDUCT_WAITS)) ||
           command->reach == REACH_TERMINAL || option_is_set(args, "wait") ||
           option_is_set(args, "follow") || option_is_set(args, "watch");
}

static bool only_reads(const struct subcommand *command, const struct arguments *args)
{
    bool reads = false;

    for (const struct option *option = command->options; option && option->name; option++)
        reads = reads || text_equal(option->name, "store");
    /* Freezing today's code to compare with it would write. */
    return reads && !((command->conduct & CONDUCT_COMPARES) && args->words.count < 2);
}

/* A --store that goes to a host is a folder there. */
static int open_store(const struct subcommand *command, struct invocation *call, struct error *err)
{
    const struct arguments *args = &call->args;
    struct store *store = &call->store;
    bool is_for_host = !call->answers.delivery && names_a_host(args);
    const char *named = is_for_host ? NULL : option_text(args, "store");

    if (store_open(store, named, err) < 0)
        return -1;
    trouble_watch(store);
    AUTO_FREE char *history = store_path(store, STORE_SUBMISSIONS);
    if (named && file_is_absent(history))
        return error_usage(err,
                           "%s is no store; --store takes someone's $STINT_HOME, which is "
                           "usually their ~/.local/state/stint",
                           store->home);
    store_find_owner(store);
    if (!store->is_foreign || command->reach == REACH_NOWHERE)
        return 0;
    publishing_forbid();
    if (is_for_host || !only_reads(command, args))
        return error_usage(err,
                           "%s is the store of user %u, which you can only read, as with ls, show, "
                           "metrics, report or a diff of two ids; for your own, leave out --store "
                           "or change STINT_HOME",
                           store->home, store->owner);
    return 0;
}

static int call_in_store(const struct subcommand *command, struct invocation *call,
                         struct error *err)
{
    if (open_store(command, call, err) < 0)
        return -1;
    int status = command_route(command, call, err);
    /* "There is no such run" is no answer then. */
    bool is_in_doubt = status < 0 ? err->is_usage : !outlasts_trouble(command, &call->args);
    return is_in_doubt && trouble_check(err) < 0 ? -1 : status;
}

static int call_command(const struct subcommand *command, const char *const *argv,
                        const struct request *request, const struct delivery *delivery,
                        struct error *err)
{
    struct invocation call = {.argv = argv,
                              .answers = {.store = &call.store, .delivery = delivery}};

    if (request && arrival_configure(&call, request, err) < 0)
        return config_free(&call.config), -1;
    call.args.files = request ? json_incref(request->files) : NULL;
    call.args.config = command->takes_scripts ? &call.config : NULL;
    int status =
        arguments_parse(&call.args, argv + 1, command->options, command->takes_settings, err);
    if (call.args.help) {
        help_print_command(command, call.args.help);
        arguments_free(&call.args);
        config_free(&call.config);
        return 0;
    }
    if (!IS_CLIENT)
        registry_sweep();
    if (!command->takes_settings)
        strvec_add_all(&call.args.words, strvec_words(&call.args.rest));
    if (request)
        arrival_adjust(command, &call, request);
    if (status == 0 && call.args.words.count > command->most_words)
        status =
            error_usage(err, "unexpected '%s'; usage: stint %s %s",
                        call.args.words.items[command->most_words], command->name, command->usage);
    if (status == 0)
        status = call_in_store(command, &call, err);
    scheduler_cache_free(&call.answers);
    store_close(&call.store);
    arguments_free(&call.args);
    config_free(&call.config);
    return status;
}

static int dispatch(const char *const *argv, struct error *err)
{
    bool is_help = !argv[0] || words_find(WORDS("help", "--help", "-h"), argv[0]) >= 0;
    const char *name = argv[0] ? argv[is_help] : NULL;

    if (text_equal(name, "--version")) {
        puts("stint " STINT_VERSION);
        return 0;
    }
    if (is_help && text_equal(name, "--manual"))
        return manual_print(argv[2], err);
    if (!name) {
        help_print_overview();
        return argv[0] ? 0 : EXIT_USAGE;
    }
    if (is_help)
        return help_print(name, err);
    const struct subcommand *command = find_command(name, err);
    return command ? call_command(command, argv, NULL, NULL, err) : -1;
}

static int conclude(int status, struct error *err)
{
    if (fflush(stdout) != 0 && errno != EPIPE && status >= 0)
        status = error_errno(err, "cannot write the output");
    if (status >= 0)
        return status;
    note("%s", err->message);
    return err->is_usage ? EXIT_USAGE : EXIT_OWN_FAILURE;
}

static int run_delivered(const struct request *request, const struct delivery *delivery)
{
    const char *const *argv = strvec_words(&request->argv);
    AUTO_ERROR err = {0};
    const struct subcommand *command = find_command(argv[0] ?: "", &err);

    return conclude(command ? call_command(command, argv, request, delivery, &err) : -1, &err);
}

int main(int argc, char **argv)
{
    const char *const *words = (const char *const *)argv + (argc > 0);
    AUTO_ERROR err = {0};

    keep_standard_streams_open();
    /* A closed pipe or a file size limit is then an error that we can report. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    int status = !IS_CLIENT && argc > 0 ? wrapped_helper_main((const char *const *)argv) : -1;
    EACH_PLATFORM (platform)
        if (status < 0 && argc > 0 && platform->helper_main)
            status = platform->helper_main((const char *const *)argv);
    if (!IS_CLIENT && status < 0)
        status = serve_role(words, run_delivered);
    if (!IS_CLIENT && status < 0)
        status = internal_main(words);
    return conclude(status < 0 ? dispatch(words, &err) : status, &err);
}
