#include "exec/supervise/rank_binding.h"

#include <string.h>

#include "base/text.h"
#include "os/clock.h"
#include "os/publish.h"
#include "os/spawn.h"

static void run_step(void *context, struct strbuf *answer)
{
    const struct binding_call *own = context;
    const char *const *argv = strvec_words(own->command);
    const char *const *type = argv;
    AUTO_RESULT result = {0};
    AUTO_ERROR err = {0};

    while (type[1] && !text_after(*type, "--mpi="))
        type++;
    struct command step = {.argv = argv, .env = &own->binding->steps.env, .timeout = INFINITY};
    if (command_run(&step, &result, &err) < 0)
        strbuf_format(answer, "%s %s could not start a task for each rank: %s", argv[0], *type,
                      err.message);
}

/* Agents that have started their ranks take no notice. */
static void on_step_end(void *context)
{
    const struct binding_call *own = context;

    if (!own->background.answer.length)
        return;
    /* A rank that has aborted may yet exit by itself, with its own status. */
    own->binding->lost_at = clock_steady() + 1;
    fleet_broadcast(
        own->binding->fleet,
        &(struct message){MESSAGE_UNBOUND, .unready.reason = strbuf_text(&own->background.answer)});
}

void rank_binding_open(struct rank_binding *binding, struct fleet *fleet, struct loop *loop)
{
    *binding = (struct rank_binding){.fleet = fleet, .lost_at = INFINITY};
    for (size_t i = 0; i < MOST_BINDING_STEPS; i++) {
        struct binding_call *own = &binding->calls[i];
        *own = (struct binding_call){{.work = run_step, .done = on_step_end, .context = own},
                                     binding,
                                     &binding->steps.commands[i]};
        loop_background_call(loop, &own->background);
    }
}

static int refuse_mpi(const struct assignment *run, const struct findings *found, struct error *err)
{
    const char *chosen = spec_mpi(run->settings);
    long ranks = run->shape.nodes * run->shape.ranks_per_node;

    if (ranks == 1 || (chosen ? text_equal(chosen, "none") : !found->mpi))
        return 0;
    return error_set(err,
                     "its ranks can find one another only on a cluster; here run "
                     "'mpiexec -n %ld PROGRAM' as one rank, or use --mpi none to keep them apart",
                     ranks);
}

int rank_binding_start(struct rank_binding *binding, const struct supervisor *self,
                       const struct findings *found, struct start *start, struct error *err)
{
    const struct allocation *allocation = self->allocation;

    rank_binding_stop(binding);
    if (self->run->shape.own_steps || (start->step != STEP_PROGRAM && start->step != STEP_TRIAL))
        return 0;
    binding->name = unique_token(12);
    if ((allocation->binding_steps ? allocation->binding_steps(allocation, self->run, found->mpi,
                                                               binding->name, &binding->steps, err)
                                   : refuse_mpi(self->run, found, err)) < 0)
        return error_wrap(err, "%s uses MPI", found->mpi_program ?: "the program");
    for (size_t i = 0; i < binding->steps.count; i++)
        background_call_start(&binding->calls[i].background);
    start->bindings = binding->steps.count ? binding->name : NULL;
    start->binding_steps = (long)binding->steps.count;
    return 0;
}

void rank_binding_stop(struct rank_binding *binding)
{
    for (size_t i = 0; i < MOST_BINDING_STEPS; i++) {
        background_call_stop(&binding->calls[i].background);
        strvec_free(&binding->steps.commands[i]);
    }
    strvec_free(&binding->steps.env);
    binding->steps.count = 0;
    binding->lost_at = INFINITY;
    string_replace(&binding->name, NULL);
}
