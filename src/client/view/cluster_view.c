#include "client/view/cluster_view.h"

#include <stdio.h>

#include "base/text.h"
#include "base/units.h"
#include "client/view/table.h"
#include "os/clock.h"

static char *time_cell(const json_t *object, const char *key, const char *absent)
{
    long seconds = json_get_long(object, key);

    return seconds ? duration_format((double)seconds) : xstrdup(absent);
}

static char *number_cell(const json_t *object, const char *key)
{
    return json_is_integer(json_object_get(object, key))
               ? xformat("%ld", json_get_long(object, key))
               : xstrdup("");
}

static char *name_cell(const json_t *object)
{
    return xformat("%s%s", json_get_text(object, "name"),
                   json_get_bool(object, "default") ? "*" : "");
}

static char *gpus_cell(const json_t *gpus, bool with_free)
{
    struct strbuf text = {0};
    size_t i;
    json_t *entry;

    json_array_foreach (gpus, i, entry) {
        strbuf_separate(&text, ", ");
        if (with_free)
            strbuf_format(&text, "%ld/", json_get_long(entry, "free"));
        strbuf_format(&text, "%ld", json_get_long(entry, "total"));
        if (json_get_text(entry, "type"))
            strbuf_format(&text, " %s", json_get_text(entry, "type"));
    }
    return strbuf_take(&text);
}

char *partition_in_words(const json_t *partition)
{
    AUTO_FREE char *limit = time_cell(partition, "max_time", "any time");
    AUTO_FREE char *gpus = gpus_cell(json_object_get(partition, "gpus"), false);
    long nodes = json_get_long(partition, "nodes");

    return xformat("up to %s, %ld node%s, GPUs: %s", limit, nodes, plural(nodes),
                   *gpus ? gpus : "none");
}

static void add_partition(struct table *table, const char *kind, const json_t *row)
{
    table_add_owned(table, kind, FIT_CUT, name_cell(row));
    table_add_owned(table, "MAX TIME", FIT_CUT, time_cell(row, "max_time", "none"));
    table_add_owned(table, "MAX NODES", FIT_CUT, number_cell(row, "max_nodes"));
    table_add_owned(
        table, "FREE NODES", FIT_CUT,
        xformat("%ld/%ld", json_get_long(row, "free_nodes"), json_get_long(row, "nodes")));
    table_add_owned(
        table, "FREE CPUS", FIT_CUT,
        xformat("%ld/%ld", json_get_long(row, "free_cpus"), json_get_long(row, "cpus")));
    table_add_owned(table, "FREE GPUS", FIT_CUT, gpus_cell(json_object_get(row, "gpus"), true));
    table_add_owned(table, "MEMORY", FIT_CUT, size_format(json_get_long(row, "node_memory")));
    table_add(table, "QOS", FIT_CUT, json_get_text(row, "partition_qos"));
    table_add(table, "CLOSED", FIT_CUT, json_get_text(row, "reason"));
}

static void add_limits(struct table *table, const char *kind, const json_t *row)
{
    table_add_owned(table, kind, FIT_CUT, name_cell(row));
    table_add(table, "PARTITION", FIT_CUT, json_get_text(row, "partition"));
    table_add_owned(table, "QOS", FIT_CUT, json_join(json_object_get(row, "qos"), ","));
    table_add_owned(table, "MAX TIME", FIT_CUT, time_cell(row, "max_time", ""));
    table_add_owned(table, "MAX RUNNING", FIT_CUT, number_cell(row, "max_running"));
    table_add_owned(table, "MAX SUBMITTED", FIT_CUT, number_cell(row, "max_submitted"));
    table_add(table, "MAX FOR A JOB", FIT_CUT, json_get_text(row, "max_for_a_job"));
    table_add(table, "MAX AT ONCE", FIT_CUT, json_get_text(row, "max_at_once"));
}

static void add_bad_node(struct table *table, const char *kind, const json_t *row)
{
    table_add(table, kind, FIT_CUT, json_get_text(row, "host"));
    table_add(table, "RUN", FIT_CUT, json_get_text(row, "run"));
    table_add_owned(table, "AVOIDED FOR", FIT_CUT,
                    duration_format(json_get_double(row, "until") - clock_now()));
    table_add(table, "CAUSE", FIT_CUT, json_get_text(row, "cause"));
}

static void add_device(struct table *table, const char *kind, const json_t *row)
{
    table_add(table, kind, FIT_CUT, json_get_text(row, "machine"));
    table_add(table, "GPU", FIT_CUT, json_get_text(row, "id"));
    table_add(table, "TYPE", FIT_CUT, json_get_text(row, "type"));
    table_add(table, "USED BY", FIT_CUT, json_get_text_or(row, "user", "nobody"));
}

static void add_machine(struct table *table, const char *kind, const json_t *row)
{
    bool is_up = json_get_bool(row, "usable");

    table_add_owned(table, kind, FIT_CUT, name_cell(row));
    table_add_owned(
        table, "FREE CPUS", FIT_CUT,
        is_up ? xformat("%ld/%ld", json_get_long(row, "free_cpus"), json_get_long(row, "cpus"))
              : xstrdup(""));
    table_add_owned(table, "FREE GPUS", FIT_CUT, gpus_cell(json_object_get(row, "gpus"), true));
    table_add_owned(table, "MEMORY", FIT_CUT,
                    is_up ? size_format(json_get_long(row, "node_memory")) : xstrdup(""));
    table_add(table, "TROUBLE", FIT_CUT, json_get_text(row, "reason"));
}

/* `kind` heads the first column. */
static void print_rows(const char *kind, const json_t *rows,
                       void (*add)(struct table *table, const char *kind, const json_t *row))
{
    AUTO_TABLE table = {0};

    if (!json_array_size(rows))
        return;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        table_begin_row(&table);
        add(&table, kind, json_array_get(rows, i));
    }
    putchar('\n');
    table_print(&table);
}

void cluster_print(const json_t *info)
{
    AUTO_FREE char *gpus = gpus_cell(json_object_get(info, "gpus"), true);
    const json_t *devices = json_object_get(info, "devices");

    if (devices)
        print_line("The lab's machines, as %s.", json_get_text(info, "user"));
    else
        print_line("Cluster %s, as %s. A * marks a default.", json_get_text(info, "cluster"),
                   json_get_text(info, "user"));
    print_rows(devices ? "MACHINE" : "PARTITION", json_object_get(info, "partitions"),
               devices ? add_machine : add_partition);
    print_rows("MACHINE", devices, add_device);
    print_rows("ACCOUNT", json_object_get(info, "accounts"), add_limits);
    print_rows("QOS", json_object_get(info, "qos"), add_limits);
    print_rows("BAD NODE", json_object_get(info, "bad_nodes"), add_bad_node);
    if (json_array_size(json_object_get(info, "bad_nodes")))
        print_line("'stint forgive' lets new jobs use them again.");
    putchar('\n');
    AUTO_FREE char *kinds = json_join(json_object_get(info, "hidden"), " and ");
    if (*kinds)
        print_line("The site hides its %s, so what is free may not show.", kinds);
    else
        print_line("Free GPUs%s: %s", devices ? "" : " in the partitions open to you",
                   *gpus ? gpus : "there are none");
    if (!json_object_get(info, "accounting"))
        return;
    if (!json_get_bool(info, "accounting"))
        print_line("Accounting is off or does not answer, so accounts and QoS are unknown.");
    else if (!json_array_size(json_object_get(info, "accounts")))
        print_line(
            "You have no account here; if jobs are refused, ask the administrators for one.");
}
