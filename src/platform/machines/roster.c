#include "platform/machines/roster.h"

#include <stdlib.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "core/settings.h"
#include "os/clock.h"
#include "platform/local/machine.h"
#include "snapshot/objects.h"
#include "store/other_cpus.h"

enum {
    KEPT_SECONDS = 30
};

void machines_listed(const json_t *settings, struct strvec *names)
{
    const json_t *machines = spec_machines(settings);

    for (size_t i = 0; i < json_array_size(machines); i++)
        if (!hostlist_has(spec_exclude(settings) ?: "", json_text_at(machines, i)))
            strvec_add_unique(names, json_text_at(machines, i));
}

json_t *roster_ask_all(struct roster *self, json_t *request)
{
    json_t *answers = json_array();

    for (size_t i = 0; i < self->count; i++)
        connection_ask(&self->connections[i], json_incref(request));
    json_decref(request);
    double deadline = clock_steady() + ANSWER_SECONDS;
    for (size_t i = 0; i < self->count; i++)
        json_array_append_new(answers,
                              connection_hear(&self->connections[i], deadline) ?: json_null());
    return answers;
}

struct roster *roster_open(const char *program, const char *home, const json_t *settings)
{
    static struct roster roster;
    static char *listed;
    static double opened_at;
    AUTO_STRVEC names = {0};

    machines_listed(settings, &names);
    AUTO_FREE char *list = strvec_join(&names, " ");
    if (text_equal(list, listed) && clock_steady() < opened_at + KEPT_SECONDS)
        return &roster;
    while (roster.count)
        connection_close(&roster.connections[--roster.count]);
    free(TAKE(roster.connections));
    for (size_t i = 0; i < names.count; i++)
        *APPEND(roster.connections, roster.count) = connection_open(names.items[i], program);
    AUTO_JSON *reports = roster_ask_all(&roster, json_pack("{so}", "report", json_text(home)));
    for (size_t i = 0; i < roster.count; i++)
        roster.connections[i].report = json_incref(json_array_get(reports, i));
    string_replace(&listed, TAKE(list));
    opened_at = clock_steady();
    return &roster;
}

struct roster *roster_of_store(const struct store *store, const json_t *settings, struct error *err)
{
    static char *program;
    const json_t *machines = spec_machines(settings);

    if (!json_array_size(machines))
        return error_usage(err, "name the machines, as in 'machines: [gpu1, gpu2]' in a profile"),
               NULL;
    for (size_t i = 0; i < json_array_size(machines); i++)
        if (!host_is_valid(json_text_at(machines, i)))
            return error_usage(err,
                               "'%s' is not the name of a machine; give each an SSH destination",
                               json_text_at(machines, i)),
                   NULL;
    if (!program && (program = store_keep_program(store, err)) &&
        other_cpus_keep(store, program, err) < 0)
        string_replace(&program, NULL);
    return program ? roster_open(program, store->home, settings) : NULL;
}

long machine_suitable_gpus(const struct connection *connection, const json_t *settings,
                           long *unused)
{
    AUTO_FREE char *wanted = gpu_type_wanted(settings);
    long count = 0;
    size_t i;
    json_t *gpu;

    *unused = 0;
    json_array_foreach (json_object_get(connection->report, "gpus"), i, gpu) {
        bool suits = gpu_is_of_type(json_get_text(gpu, "type"), wanted);
        count += suits;
        *unused += suits && !json_get_text(gpu, "user");
    }
    return count;
}
