#include "node/agent.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "environment/prelude.h"
#include "environment/variables.h"
#include "model/command.h"
#include "model/script.h"
#include "node/blocked.h"
#include "node/oom.h"
#include "node/page_cache.h"
#include "node/port.h"
#include "node/ranks.h"
#include "node/script_launch.h"
#include "node/usage.h"
#include "node/warning.h"
#include "os/clock.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/signals.h"

enum {
    FLUSH_SECONDS = 2,
    LEFTOVER_SECONDS = 3
};

enum phase {
    PREPARING,
    READY,
    RUNNING,
    ENDING,
    DONE
};

/* Times are on the steady clock, and INFINITY means never. */
struct agent {
    struct node_call *call;
    const struct assignment *run;
    enum phase phase;
    struct usage *usage;
    struct ranks ranks;
    struct shell_state shell;
    pid_t prelude;
    int report_fd;
    struct strbuf report;
    struct warning warning;
    long oom_kills_before;
    struct process_tree servers; /* What `setup` left running. */
    bool more_steps;             /* The supervisor will say what follows this one. */
    bool aborted;
    bool stopping;
    bool terminated;   /* TERM came from outside, as at preemption. */
    bool wrapper_died; /* Of that TERM, so what it started may still be saving. */
    double warned_at;
    double look_at; /* For a handler to warn. */
    double flush_at;
    double announce_at; /* The earliest time for the next "active". */
    double tell_to_stop_at;
    double terminate_at;
    double kill_at;
};

static void give_up(struct agent *agent, int exit_code, const char *reason)
{
    log_note(agent->ranks.log, 0, "%s", reason);
    node_tell(agent->call,
              (struct message){.kind = MESSAGE_UNREADY, .unready = {exit_code, reason}});
    agent->phase = DONE;
}

static void become_ready(struct agent *agent)
{
    long port = agent->call->node == 0 && agent->run->shape.distributed ? port_reserve() : 0;

    variables_after_setup(&agent->shell.env, agent->run, &agent->call->begin);
    node_tell(agent->call, (struct message){.kind = MESSAGE_READY, .ready = {host_name(), port}});
    agent->phase = READY;
}

static int start_prelude(struct agent *agent, const char *script, struct error *err)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "cannot start setup");
    struct spawn how = {.argv = WORDS("bash", "-c", script),
                        .env = &agent->shell.env,
                        .cwd = agent->shell.cwd,
                        .extra = ends[1]};
    agent->prelude = ranks_spawn(&agent->ranks, 0, how, err);
    close(ends[1]);
    agent->report_fd = ends[0];
    fd_set_nonblocking(agent->report_fd);
    agent->phase = PREPARING;
    return agent->prelude < 0 ? -1 : 0;
}

static void finish_prelude(struct agent *agent, int status)
{
    AUTO_FREE char *step = NULL;

    while (fd_read_some(agent->report_fd, &agent->report, 65536) > 0) {
    }
    fd_close(&agent->report_fd);
    ranks_drain(&agent->ranks, 0);
    if (agent->stopping) {
        agent->phase = ENDING;
    } else if (prelude_read_report(&agent->report, &agent->shell, &step)) {
        warning_spare_current(&agent->warning);
        agent->servers = process_tree_read(getpid(), NULL, 0);
        become_ready(agent);
    } else {
        int code = status_to_exit_code(status);
        AUTO_FREE char *reason = xformat("%.100s exited %d before the program started", step, code);
        give_up(agent, MAX(code, 1), reason);
    }
}

static void prepare(struct agent *agent)
{
    const struct assignment *run = agent->run;
    AUTO_FREE char *script = prelude_script(run);
    AUTO_ERROR err = {0};

    strvec_add_all(&agent->shell.env, strvec_words(&agent->call->env));
    agent->shell.cwd = xstrdup(run->cwd);
    if (!file_is_folder(run->cwd))
        error_set(&err, "%s cannot see the folder %s", host_name(), run->cwd);
    if (ranks_open(&agent->ranks, run->shape.ranks_per_node, node_open_log(agent->call), &err) <
            0 ||
        err.message || (script && start_prelude(agent, script, &err) < 0)) {
        give_up(agent, 1, err.message);
    } else if (!script) {
        variables_from_settings(&agent->shell.env, run);
        become_ready(agent);
    }
}

static void start_ranks(struct agent *agent, const struct start *start, const json_t *settings,
                        long count)
{
    AUTO_STRVEC argv = {0};
    AUTO_ERROR err = {0};
    bool is_script = settings_script(settings);

    if (!is_script) {
        run_command_words(settings, agent->run->params, &argv);
    } else if (script_launch_prepare(agent->call, &argv, &agent->shell.env, &err) < 0) {
        give_up(agent, 1, err.message);
        return;
    }
    int in =
        is_script ? script_open_streams(agent->call, &agent->shell.env, &agent->ranks) : STDIO_NULL;
    AUTO_CLOSE opened = in == STDIO_NULL ? -1 : in;
    agent->phase = RUNNING;
    for (long i = 0; i < count; i++) {
        variables_for_rank(&agent->shell.env, agent->run, start, agent->call->node, i);
        struct spawn how = {.argv = strvec_words(&argv),
                            .env = &agent->shell.env,
                            .cwd = agent->shell.cwd,
                            .in = in,
                            .prepare = shell_state_apply,
                            .context = &agent->shell};
        pid_t pid = ranks_spawn(&agent->ranks, i, how, &err);
        if (pid < 0) {
            give_up(agent, errno == ENOENT ? 127 : 126, err.message);
            return;
        }
        agent->ranks.items[i].pid = pid;
        if (is_script)
            node_tell_fact(agent->call, "session", json_integer(pid));
    }
}

/* Clears the node for the next step. What `setup` started stays. */
static void end_step(struct agent *agent)
{
    AUTO_FREE pid_t *servers = xcalloc(agent->servers.count, sizeof *servers);

    for (size_t i = 0; i < agent->servers.count; i++)
        servers[i] = agent->servers.members[i].pid;
    process_tree_kill(servers, agent->servers.count);
    for (long i = 0; i < agent->ranks.count; i++)
        ranks_drain(&agent->ranks, i);
    log_writer_set_trial(agent->ranks.log, 0);
    node_tell(agent->call, (struct message){.kind = MESSAGE_READY});
    agent->phase = READY;
    agent->aborted = false;
}

static void on_start(struct agent *agent, const struct start *start)
{
    long trial = start->trial;

    agent->more_steps = start->step != STEP_NONE && start->step != STEP_PROGRAM;
    if (start->note)
        log_note(agent->ranks.log, 0, "%s", start->note);
    if (start->step == STEP_EVICT) {
        long files = page_cache_evict_data(&agent->shell.env);
        log_note(agent->ranks.log, 0, "evicted %ld data file%s from the page cache", files,
                 plural(files));
        end_step(agent);
    } else if (start->step == STEP_PREFLIGHT) {
        AUTO_JSON *as_run =
            json_pack("{sO}", "run", json_object_get(agent->run->settings, "preflight"));
        start_ranks(agent, start, as_run, 1);
    } else {
        if (trial)
            env_set_number(&agent->shell.env, "STINT_TRIAL", trial);
        log_writer_set_trial(agent->ranks.log, trial);
        start_ranks(agent, start, agent->run->settings, agent->ranks.count);
    }
}

static void on_abort(struct agent *agent)
{
    agent->aborted = agent->phase == RUNNING;
    for (long i = 0; i < agent->ranks.count; i++)
        if (agent->ranks.items[i].pid)
            kill(-agent->ranks.items[i].pid, SIGKILL);
}

static void create_stop_file(const struct agent *agent)
{
    const char *stop_file = env_get(&agent->shell.env, "STINT_STOP_FILE");

    if (stop_file)
        file_write(stop_file, "", 0, 0644, NULL);
}

static void on_signal_for_script(struct agent *agent, const struct message *message)
{
    if (message->signal.warns)
        create_stop_file(agent);
    if (agent->ranks.items[0].pid)
        kill(agent->ranks.items[0].pid, message->signal.number);
}

static void on_warn(struct agent *agent)
{
    create_stop_file(agent);
    agent->warned_at = clock_steady();
    agent->look_at = agent->warning.signal_number ? agent->warned_at : INFINITY;
}

static void look_for_handlers(struct agent *agent)
{
    bool is_due = agent->phase >= RUNNING && !agent->stopping;
    bool as_sbatch = is_due && json_object_get(settings_script(agent->run->settings), "signal");
    size_t warned = as_sbatch ? script_send_signal(agent->call, agent->ranks.items[0].pid,
                                                   agent->warning.signal_number)
                    : is_due  ? warning_deliver(&agent->warning)
                              : 0;
    double now = clock_steady();

    if (warned) {
        node_tell(agent->call, (struct message){.kind = MESSAGE_WARNED});
        log_note(agent->ranks.log, 0, "time to save and leave: sent %s to %zu process%s",
                 signal_name(agent->warning.signal_number), warned, warned > 1 ? "es" : "");
    }
    agent->look_at = as_sbatch ? INFINITY : now + MIN(0.1 + (now - agent->warned_at) / 50, 5);
}

static void record_blocked(struct agent *agent)
{
    for (long i = 0; i < agent->ranks.count; i++) {
        pid_t pid =
            i == 0 && agent->phase == PREPARING ? agent->prelude : agent->ranks.items[i].pid;
        AUTO_STRVEC lines = {0};
        const char *telling = NULL;
        if (!pid)
            continue;
        blocked_describe(pid, &lines);
        for (size_t j = 0; j < lines.count; j++) {
            log_note(agent->ranks.log, i, "stalled: %s", lines.items[j]);
            if (!telling || strstr(telling, "for a child"))
                telling = lines.items[j];
        }
        AUTO_FREE char *stacks = blocked_python_stacks(pid, &agent->shell.env);
        if (*stacks)
            log_note(agent->ranks.log, i, "%s", text_trim(stacks));
        node_tell(agent->call,
                  (struct message){.kind = MESSAGE_BLOCKED,
                                   .blocked = {agent->call->node * agent->ranks.count + i,
                                               telling ? telling : ""}});
    }
}

static void on_stop(struct agent *agent, const struct stop *stop)
{
    if (stop->diagnose)
        record_blocked(agent);
    if (!agent->stopping)
        agent->tell_to_stop_at = clock_steady() + stop->patience;
    agent->stopping = true;
    agent->kill_at = MIN(agent->kill_at, clock_steady() + stop->grace);
    if (agent->phase == READY)
        agent->phase = process_tree_remains() ? ENDING : DONE;
}

static void read_messages(struct agent *agent)
{
    AUTO_MESSAGE message = {0};

    while (agent->phase != DONE && channel_hear(&agent->call->channel, &message)) {
        if (agent->phase == READY && message.kind == MESSAGE_START)
            on_start(agent, &message.start);
        else if (message.kind == MESSAGE_ABORT)
            on_abort(agent);
        else if (message.kind == MESSAGE_WARN)
            on_warn(agent);
        else if (message.kind == MESSAGE_SIGNAL)
            on_signal_for_script(agent, &message);
        else if (message.kind == MESSAGE_STOP)
            on_stop(agent, &message.stop);
    }
    if (agent->call->channel.in < 0)
        agent->phase = DONE;
}

static void on_rank_exit(struct agent *agent, long local_rank, int status)
{
    struct rank *rank = &agent->ranks.items[local_rank];
    int code = status_to_exit_code(status);
    double now = clock_steady();

    rank->pid = 0;
    ranks_drain(&agent->ranks, local_rank);
    agent->wrapper_died = agent->wrapper_died || status_to_signal(status) == SIGTERM;
    /* A rank that raises can take longer to exit than its peers, but it spoke first. */
    bool spoke = now - rank->heard_at < 2 && now - rank->complained_at < 3 && code != 128 + SIGKILL;
    struct rank_exit exit = {
        .rank = agent->call->node * agent->ranks.count + local_rank,
        .exit_code = code,
        .signal = status_to_signal(status),
        .stopped = (agent->aborted && code == 128 + SIGKILL) ||
                   (agent->stopping && (code == 128 + SIGTERM || now >= agent->kill_at)),
        .out_of_memory = code == 128 + SIGKILL && oom_kill_count() > agent->oom_kills_before,
        .trouble_age = spoke ? now - rank->complained_at : 0};
    node_tell(agent->call, (struct message){.kind = MESSAGE_EXIT, .exit = exit});
}

static void read_signals(struct agent *agent, int signals)
{
    int status;

    for (int number; (number = signals_next(signals));) {
        if (number == SIGTERM && !agent->terminated) {
            agent->terminated = true;
            node_tell(agent->call, (struct message){.kind = MESSAGE_TERMINATED});
        }
    }
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        long local_rank = ranks_find(&agent->ranks, pid);
        if (local_rank >= 0)
            on_rank_exit(agent, local_rank, status);
        else if (pid == agent->prelude && agent->phase == PREPARING)
            finish_prelude(agent, status);
    }
    if (agent->phase != RUNNING || ranks_any_alive(&agent->ranks))
        return;
    if (agent->more_steps && !agent->stopping && !(agent->terminated && agent->wrapper_died)) {
        end_step(agent);
    } else {
        agent->phase = ENDING;
        agent->terminate_at = clock_steady() + LEFTOVER_SECONDS;
    }
}

static void on_output(struct agent *agent)
{
    double now = clock_steady();
    double every = agent->call->begin.announce_every;

    agent->flush_at = MIN(agent->flush_at, now + FLUSH_SECONDS);
    if (every > 0 && now >= agent->announce_at) {
        node_tell(agent->call, (struct message){.kind = MESSAGE_ACTIVE});
        agent->announce_at = now + every;
    }
}

static void tell_to_stop(struct agent *agent)
{
    agent->tell_to_stop_at = INFINITY;
    /* Slurm has sent its own TERM, and a second one can break off a save. */
    if (agent->terminated)
        return;
    if (settings_script(agent->run->settings))
        script_terminate(agent->call);
    else
        process_tree_signal(SIGTERM);
}

static void run_timers(struct agent *agent)
{
    double now = clock_steady();

    if (now >= agent->tell_to_stop_at)
        tell_to_stop(agent);
    if (now >= agent->look_at)
        look_for_handlers(agent);
    if (now >= usage_next_sample(agent->usage))
        usage_sample(agent->usage, agent->call);
    if (now >= agent->flush_at) {
        log_writer_flush(agent->ranks.log);
        agent->flush_at = INFINITY;
    }
    if (now >= agent->terminate_at && !agent->stopping &&
        !(agent->terminated && agent->wrapper_died)) {
        log_note(agent->ranks.log, 0, "ending the processes that the program left running");
        process_tree_signal(SIGTERM);
        agent->kill_at = now + LEFTOVER_SECONDS;
    }
    if (now >= agent->terminate_at)
        agent->terminate_at = INFINITY;
    if (now >= agent->kill_at) {
        process_tree_signal(SIGKILL);
        agent->phase = agent->phase == RUNNING ? RUNNING : DONE;
    }
    if (agent->phase == ENDING && !process_tree_remains())
        agent->phase = DONE;
}

static void wait_and_act(struct agent *agent, int signals, struct pollfd *entries)
{
    double now = clock_steady();
    double kill_at = agent->kill_at <= now ? now + 0.1 : agent->kill_at;
    double next = MIN(MIN(agent->look_at, agent->flush_at),
                      MIN(MIN(agent->tell_to_stop_at, agent->terminate_at), kill_at));
    long watched = agent->ranks.count;

    entries[0] = (struct pollfd){.fd = signals, .events = POLLIN};
    entries[1] = (struct pollfd){.fd = agent->call->channel.in, .events = POLLIN};
    entries[2] = (struct pollfd){.fd = agent->report_fd, .events = POLLIN};
    ranks_watch(&agent->ranks, entries + 3);
    poll(entries, (nfds_t)(3 + 2 * watched),
         clock_poll_ms(MIN(next, usage_next_sample(agent->usage)) - now));
    if (ranks_pump(&agent->ranks, entries + 3))
        on_output(agent);
    if (entries[2].revents && fd_read_some(agent->report_fd, &agent->report, 65536) == 0)
        fd_close(&agent->report_fd);
    if (entries[0].revents)
        read_signals(agent, signals);
    if (entries[1].revents) {
        channel_fill(&agent->call->channel);
        read_messages(agent);
    }
    run_timers(agent);
}

static void report_done(struct agent *agent)
{
    const char *continue_file = env_get(&agent->call->env, "STINT_CONTINUE_FILE");

    /* Seen from another host, the file could show up too late. */
    node_tell(agent->call,
              (struct message){.kind = MESSAGE_DONE,
                               .done.asked = continue_file && file_exists(continue_file)});
}

int agent_layer(struct node_call *call)
{
    struct agent agent = {
        .call = call,
        .run = call->run,
        .report_fd = -1,
        .usage = usage_start(call),
        .oom_kills_before = oom_kill_count(),
        .warning.signal_number = settings_warning_signal(call->run->settings),
        .warning.through_srun = settings_script(call->run->settings),
        .look_at = INFINITY,
        .flush_at = INFINITY,
        .tell_to_stop_at = INFINITY,
        .terminate_at = INFINITY,
        .kill_at = INFINITY,
    };
    AUTO_FREE struct pollfd *entries =
        xcalloc((size_t)(3 + 2 * call->run->shape.ranks_per_node), sizeof *entries);
    /* `scancel --signal` reaches the ranks by itself, and must not kill the agent. */
    AUTO_CLOSE signals =
        signals_open((const int[]){SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, 0});

    process_tree_adopt_orphans();
    prepare(&agent);
    read_messages(&agent);
    while (agent.phase != DONE)
        wait_and_act(&agent, signals, entries);
    process_tree_kill(NULL, 0);
    for (long i = 0; i < agent.ranks.count; i++)
        ranks_drain(&agent.ranks, i);
    ranks_close(&agent.ranks);
    usage_finish(agent.usage, call);
    report_done(&agent);

    shell_state_free(&agent.shell);
    process_tree_free(&agent.warning.passed);
    process_tree_free(&agent.servers);
    strbuf_free(&agent.report);
    return 0;
}
