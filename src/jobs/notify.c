#include "jobs/notify.h"

#include <fcntl.h>
#include <unistd.h>

#include "core/command.h"
#include "core/strict.h"
#include "os/clock.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/process_tree.h"
#include "os/publish.h"
#include "os/spawn.h"
#include "plugins/environment/variables.h"
#include "store/records.h"

enum {
    NOTIFY_TIMEOUT = 60
};

struct notice_to_give {
    const struct assignment *run;
    struct alert alert;
};

bool notify_wants(const json_t *settings, enum notify_event event)
{
    return spec_notify(settings) &&
           (SPEC_HAS(settings, notify_on)
                ? json_has_text(spec_notify_on(settings), notify_event_names[event])
                : event == NOTIFY_ENDED);
}

static char *claim_path(const struct assignment *run, const struct alert *alert)
{
    AUTO_FREE char *all = records_folder(run->plan, 0);

    return alert->event == NOTIFY_ENDED ? xformat("%s/" RUN_NOTIFIED, run->records, run->round)
                                        : xformat("%s/" RECORDS_NOTIFIED, all, run->round,
                                                  notify_event_names[alert->event], alert->time);
}

static void give(const struct assignment *run, const struct alert *alert)
{
    json_t *command = spec_notify(run->settings);
    AUTO_ERROR err = {0};

    if (!notify_wants(run->settings, alert->event))
        return;
    AUTO_FREE char *claim = claim_path(run, alert);
    /* A full disk is just when the user needs to hear, so only a lost claim stops the notice. */
    if (folder_make(run->records, NULL) == 0 && file_claim(claim, &(struct strbuf){0}, NULL) == 0)
        return;

    AUTO_JSON *as_run = json_pack("{sO}", KEY(run), command);
    AUTO_STRVEC argv = {0};
    AUTO_STRVEC env = {0};
    AUTO_RESULT result = {0};
    const char *project = plan_project(run->plan);
    run_command_words(as_run, run->params, &argv);
    if (spec_strict(run->settings))
        strict_command(&argv, json_is_string(command), NULL);
    env_inherit(&env);
    assignment_export(run, &env);
    variables_from_settings(&env, run);
    env_set(&env, "STINT_EVENT", notify_event_names[alert->event]);
    env_set(&env, "STINT_STATE", state_names[alert->state]);
    env_set(&env, "STINT_REASON", alert->reason ?: "");
    env_set(&env, "STINT_EXIT_CODE", "");
    if (alert->exit_code >= 0)
        env_set_number(&env, "STINT_EXIT_CODE", alert->exit_code);
    struct command how = {.argv = strvec_words(&argv),
                          .env = &env,
                          .cwd = file_is_folder(project) ? project : "/",
                          .timeout = NOTIFY_TIMEOUT};
    if (command_run(&how, &result, &err) < 0)
        note("notify failed for run %s: %s", run->id, err.message);
}

void notify_once(const struct assignment *run, enum state state, int exit_code, const char *reason)
{
    if (state == STATE_FAILED || state == STATE_TIMEOUT || state == STATE_LOST)
        give(run, &(struct alert){NOTIFY_FAILED, 1, state, exit_code, reason});
    give(run, &(struct alert){NOTIFY_ENDED, 1, state, exit_code, reason});
}

static void give_notice(void *context)
{
    const struct notice_to_give *notice = context;

    give(notice->run, &notice->alert);
}

void notify_alert(const struct assignment *run, struct alert alert, double patience)
{
    AUTO_FREE char *claim = claim_path(run, &alert);

    if (notify_wants(run->settings, alert.event) && !file_exists(claim))
        notify_behind(give_notice, &(struct notice_to_give){run, alert}, patience);
}

/* Its complaints come through a pipe, so that it never holds the caller's own streams open. */
void notify_behind(void (*work)(void *context), void *context, double patience)
{
    double until = clock_steady() + patience;
    AUTO_STRBUF said = {0};
    int ends[2];
    pid_t pid = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();

    if (pid < 0) {
        work(context);
        return;
    }
    if (pid == 0) {
        setsid();
        process_set_name(NOTIFIER_PROCESS_NAME);
        for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
            dup2(ends[1], stream);
        close_other_descriptors();
        if (fork() <= 0)
            work(context);
        _exit(0);
    }
    close(ends[1]);
    wait_for_child(pid);
    while (fd_await(ends[0], until - clock_steady()) && fd_read_some(ends[0], &said, 4000) > 0) {
    }
    close(ends[0]);
    fd_write_all(STDERR_FILENO, said.data, said.length);
}
