#include "node/agent.h"

#include <signal.h>
#include <unistd.h>

#include "base/text.h"
#include "node/blocked.h"
#include "node/leftovers.h"
#include "node/oom.h"
#include "node/page_cache.h"
#include "node/port.h"
#include "node/teardown.h"
#include "node/usage.h"
#include "os/clock.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/signals.h"
#include "plugins/environment/variables.h"
#include "store/records.h"

enum {
    NOTICE_SECONDS = 12, /* Until the supervisor must have said what a TERM from outside meant. */
    LEFTOVER_SECONDS = 3
};
static const double again_soon = 0.1;

enum phase {
    MEETING, /* Until it is told where the ranks will meet. */
    PREPARING,
    READY,
    RUNNING,
    ENDING, /* The ranks have gone, but perhaps not all that they started. */
    DONE
};

/* Times are on the steady clock, and INFINITY means never. */
struct agent {
    struct node_call *call;
    struct loop loop;
    enum phase phase;
    struct program program;
    struct diagnosis diagnosis;
    struct process_tree servers; /* What `setup` left running. */
    struct leftovers leftovers;
    struct oom_watch memory;
    long port;
    bool more_steps; /* The supervisor will say what follows this one. */
    bool is_trial;
    bool aborted;
    bool stopping;
    bool killed;
    bool terminated;   /* TERM came from outside, as at preemption. */
    bool owes_term;    /* It has not reached the program. */
    bool wrapper_died; /* Of that TERM, so what it started may still be saving. */
    bool owes_teardown;
    bool is_in_doubt;          /* An exit status of 0 might not mean that the work is done. */
    bool has_ended;            /* All of it, with no help from us. */
    struct optional exit_code; /* Of the first rank that failed here, or else 0. */
    double grace;              /* Of a stop, until it has begun to count. */
    double warned_at;
    double warn_at;
    double terminate_at;
    double unexplained_at;
    double leftovers_at;
    double kill_at;
};

static bool is_busy(const struct agent *agent)
{
    return agent->program.background.fd >= 0 || agent->diagnosis.stacks.fd >= 0;
}

static bool may_be_saving(const struct agent *agent)
{
    return agent->stopping || (agent->terminated && agent->wrapper_died);
}

/* As if the node could not run the program, which fails the attempt unless more has gone wrong. */
static void object(struct agent *agent, int exit_code, const char *reason)
{
    agent->is_in_doubt = true;
    log_note(agent->program.ranks.log, 0, "%s", reason);
    node_tell(agent->call,
              (struct message){.kind = MESSAGE_UNREADY, .unready = {exit_code, reason, false}});
}

static void give_up(struct agent *agent, int exit_code, const char *reason)
{
    object(agent, exit_code, reason);
    agent->phase = DONE;
}

static void judge_leftovers(struct agent *agent)
{
    bool is_work;
    AUTO_FREE char *name = leftovers_name(&agent->leftovers, &is_work);
    AUTO_FREE char *objection = is_work
                                    ? xformat("ended while %s was still at work in the background, "
                                              "so that was killed; drop the &, or wait for it",
                                              name)
                                    : NULL;

    if (objection)
        object(agent, 1, objection);
    else if (name)
        node_tell_fact(agent->call, "leftover", json_text(name));
}

static void finish_setup(struct agent *agent, int status)
{
    struct node_call *call = agent->call;
    struct program *program = &agent->program;
    AUTO_ERROR err = {0};

    if (program->setup.pid) {
        ranks_drain(&program->ranks, 0);
        program->passed = process_tree_read(getpid(), NULL, 0);
        agent->servers = process_tree_read(getpid(), NULL, 0);
    }
    int code = setup_finish(&program->setup, status, &err);
    if (agent->stopping) {
        agent->phase = ENDING;
    } else if (code) {
        give_up(agent, code, err.message);
    } else {
        AUTO_PARALLELISM found = {0};
        if (call->program->prepare)
            found = call->program->prepare(&program->setup);
        node_tell(call, (struct message){
                            .kind = MESSAGE_READY,
                            .ready = {host_name(), agent->port, found.mpi, found.mpi_program}});
        agent->phase = READY;
    }
}

static void start_setup(struct agent *agent)
{
    struct program *program = &agent->program;
    AUTO_ERROR err = {0};

    agent->phase = PREPARING;
    if (setup_start(&program->setup, agent->call, &agent->loop, ranks_process(&program->ranks, 0),
                    &err))
        give_up(agent, 1, err.message);
    else if (!program->setup.pid)
        finish_setup(agent, 0);
}

/* The nodes wait for one another here only if something before the ranks could use the answer. */
static void meet(struct agent *agent)
{
    const struct assignment *run = agent->call->run;

    if (agent->call->node == 0 &&
        (run->shape.distributed || platform_of(run->settings)->is_cluster))
        agent->port = port_reserve();
    if (run->shape.distributed && (spec_setup(run->settings) || spec_env(run->settings)))
        node_tell(agent->call, (struct message){MESSAGE_MEET, .start = {.master = host_name(),
                                                                        .port = agent->port}});
    else
        start_setup(agent);
}

static pid_t *server_pids(const struct agent *agent)
{
    pid_t *pids = xcalloc(agent->servers.count, sizeof *pids);

    for (size_t i = 0; i < agent->servers.count; i++)
        pids[i] = agent->servers.members[i].pid;
    return pids;
}

/* Clears the node for the next step. What `setup` started stays. */
static void end_step(struct agent *agent)
{
    struct ranks *ranks = &agent->program.ranks;
    AUTO_FREE pid_t *servers = server_pids(agent);

    process_tree_kill(servers, agent->servers.count);
    for (long i = 0; i < ranks->count; i++)
        ranks_drain(ranks, i);
    log_writer_set_trial(ranks->log, 0);
    bindings_release(&agent->program.bindings);
    node_tell(agent->call, (struct message){.kind = MESSAGE_READY});
    agent->phase = READY;
    agent->aborted = false;
}

static void on_start(struct agent *agent, const struct start *start)
{
    struct program *program = &agent->program;
    struct log_writer *log = program->ranks.log;
    AUTO_ERROR err = {0};
    int code = 0;

    agent->phase = RUNNING;
    agent->exit_code = (struct optional){0};
    leftovers_begin_step(&agent->leftovers);
    agent->more_steps = start->step != STEP_NONE && start->step != STEP_PROGRAM;
    agent->is_trial = start->step == STEP_TRIAL;
    if (start->note)
        log_note(log, 0, "%s", start->note);
    if (start->step == STEP_EVICT) {
        long files = page_cache_evict_data(&program->setup.shell.env);
        log_note(log, 0, "evicted %ld data file%s from the page cache", files, plural(files));
        end_step(agent);
    } else if (start->step == STEP_PREFLIGHT) {
        AUTO_JSON *as_run = json_pack("{sO}", KEY(run), spec_preflight(agent->call->run->settings));
        code = program_start_command(program, start, as_run, 1, &err);
    } else {
        if (start->trial)
            env_set_number(&program->setup.shell.env, "STINT_TRIAL", start->trial);
        log_writer_set_trial(log, start->trial);
        code = agent->call->program->start(program, start, &err);
    }
    if (code)
        give_up(agent, code, err.message);
}

static void on_bound(void *context, const struct start *start, const char *problem)
{
    struct agent *agent = context;

    if (agent->phase == READY && problem)
        give_up(agent, 1, problem);
    else if (agent->phase == READY)
        on_start(agent, start);
}

static void create_stop_file(const struct agent *agent)
{
    const char *stop_file = env_get(&agent->program.setup.shell.env, "STINT_STOP_FILE");

    if (stop_file)
        file_write(stop_file, "", 0, 0644, NULL);
}

static void on_stop(struct agent *agent, const struct stop *stop)
{
    if (stop->diagnose && agent->diagnosis.stacks.fd < 0)
        diagnosis_start(&agent->diagnosis);
    if (!agent->stopping)
        agent->terminate_at = clock_steady() + (agent->terminated ? 0 : stop->patience);
    agent->stopping = true;
    agent->grace = MIN(agent->grace, stop->grace);
    if (agent->phase == MEETING || agent->phase == READY)
        agent->phase = ENDING;
}

static void on_message(struct agent *agent, const struct message *message)
{
    const struct ranks *ranks = &agent->program.ranks;

    if (message->kind == MESSAGE_MEET && agent->phase == MEETING) {
        variables_for_meeting(&agent->call->env, &message->start, agent->call->node);
        start_setup(agent);
    } else if (message->kind == MESSAGE_START && agent->phase == READY && message->start.bindings) {
        bindings_await(&agent->program.bindings, message, ranks->count, &agent->call->env);
    } else if (message->kind == MESSAGE_UNBOUND) {
        bindings_give_up(&agent->program.bindings, message->unready.reason ?: "?");
    } else if (message->kind == MESSAGE_START && agent->phase == READY) {
        on_start(agent, &message->start);
    } else if (message->kind == MESSAGE_ABORT) {
        agent->aborted = agent->phase == RUNNING;
        for (long i = 0; i < ranks->count; i++)
            if (ranks->items[i].pid)
                kill(-ranks->items[i].pid, SIGKILL);
    } else if (message->kind == MESSAGE_WARN) {
        create_stop_file(agent);
        agent->warn_at = agent->warned_at = clock_steady();
    } else if (message->kind == MESSAGE_SIGNAL) {
        if (message->signal.warns)
            create_stop_file(agent);
        if (ranks->items[0].pid)
            kill(ranks->items[0].pid, message->signal.number);
    } else if (message->kind == MESSAGE_STOP) {
        on_stop(agent, &message->stop);
    }
}

static void take_messages(struct agent *agent)
{
    AUTO_MESSAGE message = {0};

    while (agent->phase != DONE && channel_hear(&agent->call->channel, &message))
        on_message(agent, &message);
    if (agent->call->channel.in < 0)
        agent->phase = DONE;
}

static void read_channel(void *context)
{
    struct agent *agent = context;

    channel_fill(&agent->call->channel);
    take_messages(agent);
}

static void on_rank_exit(struct agent *agent, long local_rank, int status)
{
    struct ranks *ranks = &agent->program.ranks;
    struct rank *rank = &ranks->items[local_rank];
    double now = clock_steady();

    ranks_drain(ranks, local_rank);
    int code = status_to_exit_code(status);
    AUTO_FREE char *remark = shell_reports_explain(&agent->program.reports, rank->pid, code);
    bool was_killed = code == 128 + SIGKILL;
    if (remark)
        log_note(ranks->log, local_rank, "%s", remark);
    rank->pid = 0;
    agent->exit_code = (struct optional){true, agent->exit_code.value ?: code};
    agent->wrapper_died = agent->wrapper_died || status_to_signal(status) == SIGTERM;
    /* A rank that raises can take longer to exit than its peers, but it spoke first. */
    bool spoke = now - rank->heard_at < 2 && now - rank->complained_at < 3 && !was_killed;
    struct rank_exit exit = {.rank = agent->call->node * ranks->count + local_rank,
                             .exit_code = code,
                             .remark = remark,
                             .signal = status_to_signal(status),
                             .stopped =
                                 (agent->aborted && was_killed) ||
                                 (agent->stopping && (code == 128 + SIGTERM || agent->killed)),
                             .out_of_memory = oom_explains(&agent->memory, code, rank->last_words),
                             .trouble_age = spoke ? now - rank->complained_at : 0};
    node_tell(agent->call, (struct message){.kind = MESSAGE_EXIT, .exit = exit});
}

static void on_child_exit(void *context, pid_t pid, int status)
{
    struct agent *agent = context;

    int code = status_to_exit_code(status);

    if (pid == agent->program.setup.pid)
        finish_setup(agent, status);
    else if (code && isfinite(agent->leftovers_at) && !may_be_saving(agent) &&
             leftovers_are_the_program(&agent->leftovers))
        object(agent, code,
               "left its work in the background, where it failed; drop the &, or wait for it");
    for (long i = 0; i < agent->program.ranks.count; i++)
        if (pid == agent->program.ranks.items[i].pid)
            on_rank_exit(agent, i, status);
    program_end_spared(&agent->program);
}

/* Those sent through the scheduler reach the ranks by themselves, and may make them leave early. */
static void on_signal(void *context, int number)
{
    struct agent *agent = context;
    int warning = settings_warning_signal(agent->call->run->settings);
    bool passes = agent->call->begin.passes_signals;

    agent->is_in_doubt = true;
    if (number == SIGTERM && !agent->terminated) {
        agent->terminated = true;
        agent->unexplained_at = clock_steady() + NOTICE_SECONDS;
        node_tell(agent->call, (struct message){.kind = MESSAGE_TERMINATED});
        /* It may begin a grace time, for which the warning serves better. */
        agent->owes_term =
            passes && (program_has_handler(warning) || !program_has_handler(SIGTERM));
        if (passes && !agent->owes_term)
            program_signal(&agent->program, SIGTERM, false);
    } else if (number == SIGTERM) {
        if (passes && !agent->owes_term)
            program_signal(&agent->program, SIGTERM, false);
    } else if (agent->phase >= RUNNING) {
        node_tell(agent->call, (struct message){MESSAGE_WARNED, .signal.number = number});
        if (passes && number == warning)
            agent->warn_at = agent->warned_at = clock_steady();
        else if (passes)
            program_signal(&agent->program, number, false);
    }
}

static void on_unguarded(void *context, int number)
{
    struct agent *agent = context;

    (void)number;
    agent->phase = DONE;
    /* Without its lease, the next attempt may already have the folder. */
    agent->owes_teardown = false;
}

static void warn_program(void *context)
{
    struct agent *agent = context;
    int number = settings_warning_signal(agent->call->run->settings);
    double now = clock_steady();

    if (number && !agent->stopping &&
        (agent->phase < RUNNING || is_busy(agent) ||
         agent->call->program->warn(&agent->program, number)))
        agent->warn_at = clock_steady() + MIN(again_soon + (now - agent->warned_at) / 50, 5);
}

static void terminate_program(void *context)
{
    struct agent *agent = context;

    if (is_busy(agent)) {
        agent->terminate_at = clock_steady() + again_soon;
        return;
    }
    /* A second TERM can break off a save. */
    if (agent->terminated && !agent->owes_term)
        program_signal(&agent->program, SIGTERM, true);
    else
        agent->call->program->terminate(&agent->program);
    agent->owes_term = false;
}

/* No warning has followed the TERM, so it was no notice of preemption. */
static void heed_unexplained_term(void *context)
{
    struct agent *agent = context;

    if (agent->warned_at == 0 && !agent->stopping)
        terminate_program(agent);
}

static void terminate_leftovers(void *context)
{
    struct agent *agent = context;

    if (may_be_saving(agent))
        return;
    judge_leftovers(agent);
    log_note(agent->program.ranks.log, 0, "ending the processes that the program left running");
    process_tree_signal(SIGTERM);
    agent->kill_at = clock_steady() + LEFTOVER_SECONDS;
}

static void kill_everything(void *context)
{
    struct agent *agent = context;

    process_tree_signal(SIGKILL);
    agent->killed = true;
    agent->kill_at = clock_steady() + again_soon;
    if (agent->phase != RUNNING)
        agent->phase = DONE;
}

static void tear_down(struct agent *agent)
{
    struct ranks *ranks = &agent->program.ranks;

    agent->owes_teardown = false;
    for (long i = 0; i < ranks->count; i++)
        ranks_drain(ranks, i);
    AUTO_FREE char *trouble = teardown_run(&agent->program.setup, agent->exit_code, ranks->log);
    if (trouble) {
        log_note(ranks->log, 0, "%s", trouble);
        node_tell_fact(agent->call, "teardown", json_text(trouble));
    }
}

static bool only_servers_remain(const struct agent *agent)
{
    AUTO_FREE pid_t *servers = server_pids(agent);
    AUTO_PROCESS_TREE rest = process_tree_read(getpid(), servers, agent->servers.count);

    return !rest.count;
}

/* What follows from the state as a whole. A background call is awaited: it may report a warning. */
static void advance(struct agent *agent)
{
    if (agent->diagnosis.stacks.fd < 0 && isfinite(agent->grace)) {
        agent->kill_at = MIN(agent->kill_at, clock_steady() + agent->grace);
        agent->grace = INFINITY;
    }
    if (is_busy(agent))
        return;
    if (agent->phase == RUNNING && !ranks_any_alive(&agent->program.ranks)) {
        bool has_leftovers = process_tree_remains();
        if (has_leftovers)
            leftovers_note(&agent->leftovers);
        if (agent->more_steps && !may_be_saving(agent)) {
            if (has_leftovers && agent->is_trial && !agent->aborted)
                judge_leftovers(agent);
            end_step(agent);
        } else {
            /* Now, so that it can stop in good order what `setup` has started. */
            if (agent->owes_teardown && agent->servers.count && only_servers_remain(agent))
                tear_down(agent);
            agent->phase = ENDING;
            agent->leftovers_at = clock_steady() + LEFTOVER_SECONDS;
        }
    }
    if (agent->phase == ENDING && !process_tree_remains()) {
        agent->phase = DONE;
        agent->has_ended = true;
    }
}

/* If a platform has ended the program, we were signalled before it (core/platform.h). */
static bool signal_waits(void)
{
    sigset_t waiting;

    sigpending(&waiting);
    sigdelset(&waiting, SIGCHLD);
    return !sigisemptyset(&waiting);
}

static bool has_finished_undisturbed(const struct agent *agent)
{
    return agent->has_ended && agent->exit_code.is_set && !agent->exit_code.value &&
           !agent->is_in_doubt && !agent->stopping && agent->warned_at == 0 && !agent->more_steps &&
           !signal_waits();
}

/* So that work which is done is not repeated if the supervisor dies before it has said so. */
static void record_clean_exit(const struct node_call *call)
{
    CLEANUP(attempt_free) struct attempt attempt = {.number = call->begin.attempt};

    attempt_record(call->run->records, &attempt,
                   &(struct attempt_facts){EVENT_EXIT, .exit_code = {true, 0}}, DISPOSABLE, NULL);
}

static void add_timer(struct agent *agent, double *due, loop_handler *fire)
{
    *due = INFINITY;
    loop_timer(&agent->loop, due, fire, agent);
}

static void begin(struct agent *agent, int *signals)
{
    struct program *program = &agent->program;
    struct loop *loop = &agent->loop;
    AUTO_ERROR err = {0};

    if (ranks_open(&program->ranks, agent->call, loop, &err) < 0)
        give_up(agent, 1, err.message);
    else
        meet(agent);
    loop_background_call(loop, &program->background);
    program->bindings =
        (struct bindings){.done = on_bound,
                          .context = agent,
                          .variables = &platform_of(agent->call->run->settings)->variables};
    bindings_open(&program->bindings, loop);
    diagnosis_open(&agent->diagnosis, program, loop);
    loop_signals(loop, signals, on_signal, on_child_exit, agent);
    loop_read(loop, &agent->call->channel.in, read_channel, agent);
    loop_timer(loop, &agent->memory.look_at, oom_watch_look, &agent->memory);
    add_timer(agent, &agent->terminate_at, terminate_program);
    add_timer(agent, &agent->unexplained_at, heed_unexplained_term);
    add_timer(agent, &agent->warn_at, warn_program);
    add_timer(agent, &agent->leftovers_at, terminate_leftovers);
    add_timer(agent, &agent->kill_at, kill_everything);
    take_messages(agent);
}

int agent_layer(struct node_call *call)
{
    struct agent agent = {.call = call,
                          .program = {.call = call, .background.context = &agent.program},
                          .leftovers = {.run = call->run, .servers = &agent.servers},
                          .memory = oom_watch_begin(call->run->lease),
                          .owes_teardown = spec_teardown(call->run->settings),
                          .grace = INFINITY};
    struct usage *usage = usage_start(call, &agent.loop);
    const char *continue_file = env_get(&call->env, "STINT_CONTINUE_FILE");
    AUTO_CLOSE signals = signals_open(node_held_signals);
    AUTO_CLOSE unguarded = signals_open((const int[]){UNGUARDED_SIGNAL, 0});
    AUTO_CLOSE continued = call->begin.records_exit ? signals_open((const int[]){SIGCONT, 0}) : -1;

    process_tree_adopt_orphans();
    begin(&agent, &signals);
    loop_signals(&agent.loop, &unguarded, on_unguarded, NULL, &agent);
    for (advance(&agent); agent.phase != DONE; advance(&agent))
        loop_turn(&agent.loop);
    background_call_stop(&agent.program.background);
    background_call_stop(&agent.diagnosis.stacks);
    process_tree_kill(NULL, 0);
    bindings_release(&agent.program.bindings);
    if (agent.owes_teardown) {
        tear_down(&agent);
        process_tree_kill(NULL, 0);
    }
    ranks_close(&agent.program.ranks);
    double ended_at = clock_now();
    /* Seen from another host, the file could show up too late. */
    bool asked = continue_file && file_exists(continue_file);
    bool has_finished = !asked && has_finished_undisturbed(&agent);
    if (call->begin.records_exit && has_finished)
        record_clean_exit(call);
    usage_finish(usage);
    node_tell(call, (struct message){MESSAGE_DONE, .done = {asked, has_finished ? ended_at : 0}});

    setup_free(&agent.program.setup);
    process_tree_free(&agent.program.passed);
    process_tree_free(&agent.program.spared);
    process_tree_free(&agent.servers);
    shell_reports_close(&agent.program.reports);
    process_tree_free(&agent.leftovers.at_end);
    loop_free(&agent.loop);
    return 0;
}
