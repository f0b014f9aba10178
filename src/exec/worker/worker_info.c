#include "exec/worker/worker_info.h"

#include "store/records.h"

int worker_info_open(struct worker_info *self, const struct order *order, long number,
                     struct error *err)
{
    AUTO_FREE char *records = records_folder(order->plan, 0);

    *self =
        (struct worker_info){.order = *order, .workers = worker_jobs_of(records), .number = number};
    if (worker_jobs_read(&self->workers, err) < 0)
        return -1;
    const struct worker_job *own = number >= 1 && (size_t)number <= self->workers.count
                                       ? &self->workers.items[number - 1]
                                       : NULL;
    const struct entry *round =
        own && own->pool && own->run >= 1 && own->run <= order->plan->run_count
            ? journal_ticket(order->journal, own->run).round
            : NULL;
    if (!round)
        return error_set(err, "%s has no record of worker %ld; the nodes must share runs_dir",
                         self->workers.folder, number);
    self->order.pool = self->pool = xstrdup(own->pool);
    self->sample =
        assignment_new(order->store, order->plan, order->journal, round->number, own->run);
    self->request =
        assignment_new(order->store, order->plan, order->journal, round->number, own->run);
    json_decref(self->request.settings);
    self->request.settings = json_incref(own->request);
    self->request.shape = settings_shape(own->request);
    if (platform_of(own->request)
            ->enter(&self->job, &self->request, order->journal, &(struct grant){0}, err) < 0)
        return -1;
    self->request.shape.nodes = (long)self->job.place.hosts.count;
    return 0;
}

void worker_info_free(struct worker_info *self)
{
    allocation_free(&self->job);
    assignment_free(&self->request);
    assignment_free(&self->sample);
    string_replace(&self->pool, NULL);
    worker_jobs_free(&self->workers);
}

bool worker_info_deals_in_nodes(const struct worker_info *self)
{
    return self->sample.shape.nodes > 1 && !platform_of(self->request.settings)->is_shared;
}
