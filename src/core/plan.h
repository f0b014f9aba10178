/*
 * A submission as it was asked for. It is written once, before anything is submitted. Runs that are
 * added later are in the journal, and a plan that has been loaded has taken them in.
 *
 * A stage is one task with its sweep. It keeps its settings as layers, so that `per_host` and a
 * listed job can take their place between them and `rerun` can swap the profile.
 */
#pragma once

#include "base/error.h"
#include "core/attempt.h"
#include "core/run_table.h"

enum {
    STORE_FORMAT = 3
};

struct stage {
    const json_t *layers; /* {name, defaults, profile, task, flags, resolved, flow} */
    json_t *settings;     /* Those layers merged. */
    char *name;           /* As stage_name gives it. */
    struct ranges runs;
    bool varies;  /* Its resources do, with a parameter. `settings` has those of its first run. */
    long current; /* How many of those no later ones replace. */
};

struct plan {
    long id;
    json_t *head;
    struct stage *stages;
    size_t stage_count;
    struct run_table table;
    long run_count;
    struct strbuf jobs; /* With --commands: a JSON line for each job, parsed only when needed. */
    size_t *job_offsets;
    size_t job_count;
    json_t *points; /* By run, as far as they have been learnt. NULL if no stage gives any. */
};

#define AUTO_PLAN CLEANUP(plan_free) struct plan

void plan_free(struct plan *plan);
/* Works out the stages and run counts from `head` and `jobs`. */
int plan_index(struct plan *plan, struct error *err);
int plan_parse(struct plan *plan, const char *text, size_t length, struct error *err);
/*
 * Takes in a `growth`: {first, blocks, given}, which are the number of its first run, its grids,
 * each with its `stage`, and the values that were asked for. One that the plan has is passed over.
 * Afterwards `run_count` may be larger and the table's blocks may have moved; the stages stay.
 */
int plan_grow(struct plan *plan, json_t *growth, struct error *err);
void plan_write(const struct plan *plan, struct strbuf *out);

json_t *layers_merge(const json_t *layers, const json_t *job);
/* The same as the files have them, without the command line. */
json_t *layers_declared(const json_t *layers);
/* Those of its parameters that have one value. */
json_t *stage_common_params(const struct stage *stage);
/* Its job_name, with those filled in. The caller frees it. */
char *stage_name(const struct stage *stage);

/* Runs count from 1. */
const struct stage *plan_stage_of(const struct plan *plan, long index);
json_t *plan_job_at(const struct plan *plan, size_t position);
/* The listed job that the run is of, counted from 0. */
size_t plan_job_of(const struct plan *plan, long index);
json_t *plan_run_settings(const struct plan *plan, long index);
/* The runs whose mean judges this one; without `mean_over`, only itself. */
struct ranges plan_peers(const struct plan *plan, long index);
/* Without those of its point, until that has been learnt. */
json_t *plan_run_params(const struct plan *plan, long index);
/* With an example of each that is yet to be drawn, for checks at submission. */
json_t *plan_example_params(const struct plan *plan, long index);
/*
 * A search gives a run a point as it starts, and the run's attempts keep it: {params, follows},
 * where the second lists the best runs that it has taken. NULL if it has none, or none is known.
 */
json_t *plan_point(const struct plan *plan, long index);
bool plan_lacks_point(const struct plan *plan, long index);
void plan_set_point(const struct plan *plan, long index, json_t *point);
void plan_learn_point(const struct plan *plan, long index, const struct attempts *attempts);
/* The run's index in its script's --array, or -1. */
long plan_run_element(const struct plan *plan, long index);
/* Lays the `per_host` entries that match `host` on a run's settings and parameters. */
void plan_apply_host(const struct plan *plan, long index, const char *host, json_t *settings,
                     json_t *params);

/*
 * {id, index, dir} of the earlier run that stands in for this one, or NULL. Under --skip-done it
 * has `same` too, and under --from it does not.
 */
const json_t *plan_reused(const struct plan *plan, long index);
/* Likewise the run whose files this one starts from, under --continue. */
const json_t *plan_continued(const struct plan *plan, long index);

const char *plan_name(const struct plan *plan);
const char *plan_project(const struct plan *plan);
/* The folder of the live project from which it was submitted. The caller frees it. */
char *plan_submit_folder(const struct plan *plan);
/* From the project's root to that folder. */
const char *plan_subfolder(const struct plan *plan);
const char *plan_runs_dir(const struct plan *plan);
/* The submission that this one repeats, or 0. */
long plan_rerun_of(const struct plan *plan);
/* Whether it has that one's code too. */
bool plan_has_old_code(const struct plan *plan);
/* NULL if the runs work in place. */
const char *plan_snapshot(const struct plan *plan);
/* "3fa4c1d on main, with edits", "snapshot 9c1f22ab" or "not frozen". The caller frees it. */
char *plan_describe_code(const struct plan *plan);
