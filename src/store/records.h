/* What jobs write under `runs_dir`: where it goes, and the events of each attempt. */
#pragma once

#include "base/ranges.h"
#include "core/attempt.h"
#include "core/plan.h"
#include "store/eventlog.h"
#include "store/layout.h"

enum {
    /* A copy may have been built from older code, and `make` must not take it for up to date. */
    COPIES_OLDER_BY = 2
};

/* The time of the frozen files in the runs' folders. Copies of ignored files are older. */
time_t run_folder_stamp(const struct plan *plan);

/* Paths are the caller's to free. */
char *runs_root(const struct plan *plan);
/* Where the program works. */
char *run_folder(const struct plan *plan, long index);
/*
 * That folder; or one above it, for a run that has things beside its project, such as ../data. It
 * is stint's to delete, and so never one that `dir` names.
 */
char *run_enclosure(const struct plan *plan, long index);
/* Events and logs, out of the program's way. Index 0 gives the folder that holds all of them. */
char *records_folder(const struct plan *plan, long index);
char *record_path(const struct plan *plan, long index, const char *name);
/* "attempt-2.SUFFIX" in a run's records. */
char *attempt_path(const char *records, long number, const char *suffix);

/* The entries of a stage's study. */
struct eventlog study_log(const struct plan *plan, size_t stage);

/* The runs whose numbers are names in `folder`. */
int runs_named_in(const char *folder, const struct plan *plan, struct ranges *runs,
                  struct error *err);
/* The runs that have a records folder. */
int records_list(const struct plan *plan, struct ranges *started, struct error *err);
bool attempt_exists(const char *records, long number);
/* By its own record, whatever others took to have become of it. */
bool attempt_finished_unseen(const char *records, long number);
/* Brings `attempts` up to date. The search for new ones starts at `first` at the earliest. */
int attempts_read(const char *records, long first, struct attempts *attempts, struct error *err);
/* The same for one who knows the run's latest `round`: nothing follows the attempt that closes it.
 */
int attempts_read_round(const char *records, long first, long round, struct attempts *attempts,
                        struct error *err);

/*
 * A file by which jobs decide gets a second name outside the run's records, from which it is
 * brought back if those are deleted. The second gives false if it has none.
 */
void record_protect(const char *records, const char *path);
bool record_restore(const char *records, const char *path);
/* Those from `first` on. Every attempt in a job is protected. */
void attempts_restore(const char *records, long first);

/* 1 if `start` now opens attempt `number`, which joins `attempts`; 0 if another job was first. */
int attempt_claim(const char *records, long number, const struct attempt_facts *start,
                  enum durability durability, struct attempts *attempts, struct error *err);
/* For the supervisor that claimed it. `attempt` takes the event even if the disk does not. */
int attempt_record(const char *records, struct attempt *attempt, const struct attempt_facts *event,
                   enum durability durability, struct error *err);
/* For a later job of the run, which has found out how the attempt ended. The first end stands. */
int attempt_record_late(const char *records, struct attempt *attempt,
                        const struct attempt_facts *event, struct error *err);
/* In case someone has deleted their files. Only for whoever is to end the last of them. */
void attempts_rewrite_missing(const char *records, const struct attempts *attempts);

/* What a node has used so far. The file exists only until the attempt's record has the total. */
char *usage_path(const char *records, long attempt, long node);
