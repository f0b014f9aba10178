#include <stdio.h>

#include "base/ranges.h"
#include "base/text.h"
#include "client/cli/answers.h"
#include "client/cli/over_ssh.h"
#include "client/cli/target.h"
#include "client/ui/lanes.h"
#include "client/ui/server.h"
#include "os/environment.h"

enum {
    PATIENCE = 10,
    HIGHEST_PORT = 65535
};

static int answer_from(struct invocation *call, const char *host, struct error *err)
{
    if (text_equal(host, "local"))
        return answer_questions(call, err);
    if (!host_is_valid(host))
        return error_usage(err, "'%s' is not the name of a host", host);
    AUTO_REMOTE_CALL remote = remote_call_new(&call->store, host, WORDS("ui", "--answer", "local"));
    remote.request.interactive = remote.link.unattended = remote.ends_with_reader = true;
    remote.patience = PATIENCE;
    int status = remote_call_run(&remote, err);
    if (status >= 0 || !link_was_refused(&remote.link))
        return status;
    note("%s; to log in: stint ls --host %s", err->message, host);
    return EXIT_LOGIN_REFUSED;
}

/* As the page's address has it. A host checks its own ids. */
static int add_id(struct strbuf *view, struct strvec *hosts, struct invocation *call,
                  const char *word, struct error *err)
{
    AUTO_FREE char *host = host_of_id(word);
    AUTO_TARGET target = {0};

    strbuf_add_text(view, view->length ? "+" : "#ids=");
    if (host) {
        strvec_add_unique(hosts, host);
        strbuf_add_text(view, word);
        return 0;
    }
    if (target_open(&target, call, word, TARGET_PLAN_ONLY, err) < 0)
        return -1;
    AUTO_FREE char *runs = target.whole ? NULL : ranges_format(&target.runs);
    strbuf_format(view, "%ld%s%s", target.sub.plan.id, runs ? "." : "", runs ?: "");
    return 0;
}

static int ui_main(struct invocation *call, struct error *err)
{
    const struct arguments *args = &call->args;
    AUTO_ACCESS access = {.listener = -1};
    AUTO_STRBUF view = {0};
    AUTO_STRVEC hosts = {0};
    long port = -1;

    if (option_text(args, "answer"))
        return answer_from(call, option_text(args, "answer"), err);
    if (option_number(args, "port", &port, err) < 0)
        return -1;
    if (port > HIGHEST_PORT)
        return error_usage(err, "--port takes a number up to %d", HIGHEST_PORT);
    for (size_t i = 0; i < args->words.count; i++)
        if (add_id(&view, &hosts, call, args->words.items[i], err) < 0)
            return -1;
    if (access_open(&access, &call->store, port, err) < 0)
        return -1;
    printf("http://127.0.0.1:%ld/%s/%s\n", access.port, access.token, strbuf_text(&view));
    fflush(stdout);
    note("open that address in a browser; Ctrl-C stops the page, not the runs");
    if (env_own("SSH_CONNECTION"))
        note("from your own machine, first: ssh -L %ld:127.0.0.1:%ld THIS_HOST", access.port,
             access.port);
    return server_run(&access, &call->store, &hosts, err);
}

const struct subcommand ui_command = {
    .name = "ui",
    .purpose = TO_WATCH,
    .usage = "[ID...] [OPTIONS]",
    .summary = "Serve a live page with the runs' table, curves, logs and files.",
    .details = "It prints an address that only you can open, on this machine, and serves until it "
               "is stopped. The page shows your SSH hosts too.",
    .examples = "stint ui\nstint ui 41 42 campus:7 --port 8800",
    .common = WORDS("port"),
    .options = OPTIONS({"port", 0, "PORT", "Default: the last one, or any that is free."},
                       {"answer", 0, "HOST", "For ui's own use: answer the page through pipes."}),
    .most_words = SIZE_MAX,
    .reach = REACH_NOWHERE,
    .main = ui_main,
};
