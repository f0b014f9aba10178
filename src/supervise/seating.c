#include "supervise/seating.h"

#include <string.h>

#include "base/text.h"
#include "os/clock.h"
#include "os/publish.h"
#include "os/spawn.h"

static void run_step(void *context, struct strbuf *answer)
{
    const struct seat_errand *own = context;
    const char *const *argv = strvec_words(own->command);
    const char *const *type = argv;
    AUTO_RESULT result = {0};
    AUTO_ERROR err = {0};

    while (type[1] && !text_after(*type, "--mpi="))
        type++;
    struct command step = {.argv = argv, .env = &own->seating->steps.env, .timeout = INFINITY};
    if (command_run(&step, &result, &err) < 0)
        strbuf_format(answer, "%s %s could not start a task for each rank: %s", argv[0], *type,
                      err.message);
}

/* Agents that have started their ranks take no notice. */
static void on_step_end(void *context)
{
    const struct seat_errand *own = context;

    if (!own->errand.answer.length)
        return;
    /* A rank that has aborted may yet exit by itself, with its own status. */
    own->seating->lost_at = clock_steady() + 1;
    fleet_broadcast(
        own->seating->fleet,
        &(struct message){MESSAGE_UNSEATED, .unready.reason = strbuf_text(&own->errand.answer)});
}

void seating_open(struct seating *seating, struct fleet *fleet, struct loop *loop)
{
    *seating = (struct seating){.fleet = fleet, .lost_at = INFINITY};
    for (size_t i = 0; i < MOST_SEAT_STEPS; i++) {
        struct seat_errand *own = &seating->errands[i];
        *own = (struct seat_errand){{.work = run_step, .done = on_step_end, .context = own},
                                    seating,
                                    &seating->steps.commands[i]};
        loop_errand(loop, &own->errand);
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

int seating_start(struct seating *seating, const struct supervisor *self,
                  const struct findings *found, struct start *start, struct error *err)
{
    const struct allocation *allocation = self->allocation;

    seating_stop(seating);
    if (self->run->shape.own_steps || (start->step != STEP_PROGRAM && start->step != STEP_TRIAL))
        return 0;
    seating->name = unique_token(12);
    if ((allocation->seat_steps ? allocation->seat_steps(allocation, self->run, found->mpi,
                                                         seating->name, &seating->steps, err)
                                : refuse_mpi(self->run, found, err)) < 0)
        return error_wrap(err, "%s uses MPI", found->mpi_program ?: "the program");
    for (size_t i = 0; i < seating->steps.count; i++)
        errand_start(&seating->errands[i].errand);
    start->seats = seating->steps.count ? seating->name : NULL;
    start->seat_steps = (long)seating->steps.count;
    return 0;
}

void seating_stop(struct seating *seating)
{
    for (size_t i = 0; i < MOST_SEAT_STEPS; i++) {
        errand_stop(&seating->errands[i].errand);
        strvec_free(&seating->steps.commands[i]);
    }
    strvec_free(&seating->steps.env);
    seating->steps.count = 0;
    seating->lost_at = INFINITY;
    string_replace(&seating->name, NULL);
}
