/*
 * Every name in the store and in a submission's records; docs/reference/store.md says what each
 * holds. Those with a conversion are formats. scripts/check-layers refuses a name that is spelled
 * elsewhere.
 */
#pragma once

/* Below $STINT_HOME, for store_path. */
#define STORE_SUBMISSIONS "submissions"
#define STORE_RUNS "runs"
#define STORE_SNAPSHOTS "snapshots"
#define STORE_SNAPSHOT STORE_SNAPSHOTS "/%s.jsonl"
#define STORE_OBJECT_GROUP "objects/%c"
#define STORE_OBJECT STORE_OBJECT_GROUP "/%s"
#define STORE_PROGRAMS "programs"
#define STORE_PROGRAM STORE_PROGRAMS "/%s/stint"
#define STORE_BINARIES "binaries"
#define STORE_ENVIRONMENTS "environments"
#define STORE_ENVIRONMENT STORE_ENVIRONMENTS "/%s"
#define ENVIRONMENT_READY "ready"
#define STORE_ENVIRONMENT_READY STORE_ENVIRONMENT "/" ENVIRONMENT_READY
#define STORE_ENVIRONMENT_BUILDING STORE_ENVIRONMENT "/building"
#define STORE_IMAGES "images"
#define STORE_IMAGE STORE_IMAGES "/%s.%s"
#define STORE_HOSTS "hosts"
#define STORE_HOST_SUBMISSIONS STORE_HOSTS "/%s/submissions.json"
#define STORE_HOST_RUNS STORE_HOSTS "/%s/runs-%ld.json"
#define STORE_HOST_REQUEST STORE_HOSTS "/%s/unsettled/%s"
#define STORE_HOST_SILENT STORE_HOSTS "/%s/silent"
#define STORE_PROJECTS "projects"
#define STORE_PROJECT STORE_PROJECTS "/%.8s/%s"
#define STORE_RECEIPT "receipts/%s"
#define STORE_BAD_NODES "bad-nodes"
#define STORE_QUOTA_NOTICE "told-about-quota"

#define STORE_CACHE "cache"
#define CACHE_FILE_HASHES STORE_CACHE "/files-%s"
#define CACHE_GIT STORE_CACHE "/git-%s-%s"
#define CACHE_DONE STORE_CACHE "/done-%.8s"
#define CACHE_EXTENDED STORE_CACHE "/extended"
#define CACHE_LISTING STORE_CACHE "/submissions-%ld-%.8s"
#define CACHE_SITE STORE_CACHE "/%s-%.16s.json"
#define CACHE_SENT STORE_CACHE "/sent-%s-%s"
#define CACHE_LATEST STORE_CACHE "/latest-%s"
#define CACHE_UI STORE_CACHE "/ui-%ld.json"
#define CACHE_DOOR STORE_CACHE "/door-%s"

/* In a submission's folder, for store_submission_path. */
#define SUBMISSION_PLAN "plan.jsonl"
#define SUBMISSION_JOURNAL "journal-"
#define SUBMISSION_LABELS "labels-"
#define SUBMISSION_RESULTS "results.jsonl"
#define SUBMISSION_ENDS "ends"
#define SUBMISSION_STUDY "study-%zu.jsonl"
#define SUBMISSION_INPUTS "inputs.json"
#define SUBMISSION_WITHDRAWN "withdrawn"

/* In runs_dir, and in a submission's folder there. */
#define RUNS_DIR_BAD_NODES "bad-nodes-%ld"
#define RECORDS "records"

/* In the records of a whole submission. */
#define RECORDS_SHARED_CODE "code"
#define RECORDS_STUDY "study-%zu"
#define RECORDS_NOTIFIED "notified-%ld-%s-%ld"
#define RECORDS_SECOND_NAME "taken/%s.%s"
#define RECORDS_JOB_LOG "%s-%s.log"
#define RECORDS_JOB_START "job-%s.start"
#define RECORDS_JOB_CANCEL "job-%s.cancel"
#define RECORDS_JOB_ENDING "job-%s.ending"
#define RECORDS_TURNS "turns"
#define RECORDS_CLOCK "clock"
#define RECORDS_JOB_SCRIPT "script-%s/%s"
#define RECORDS_QUEUE_LOG "queue.log"
#define RECORDS_WORKERS "workers"
#define RECORDS_POOL_ENDS RECORDS_WORKERS "/ended"
#define WORKER_RECORD "worker-"
#define WORKER_JOB ".hire.jsonl" /* As jobs of format 2 still write it. */
#define WORKER_LIFE ".life.jsonl"
#define WORKER_LOAD "load-"

/* Beside the records of an attempt or a worker. */
#define LEASE_PREFIX "lease-"
#define LEASE_REVOCATION "revoked-%s"

/* In the records of one run. */
#define RUN_ATTEMPT "attempt-"
#define RUN_FILLING "filling" /* Until a new folder is whole. */
#define RUN_FILLED "filled"   /* From then on, until the clean-up starts. */
#define RUN_INHERITED "inherited"
#define RUN_SHARING "sharing"
#define RUN_DROPPED "dropped.json"
#define RUN_FOUND "found.json"
#define RUN_IGNORED "ignored.jsonl"
#define RUN_SAVES "saves.jsonl"
#define RUN_METRICS "metrics.jsonl"
#define RUN_METRIC_COPIES "metric-files"
#define RUN_METRIC_FILES "metric-files.json"
#define RUN_METRICS_CURSOR "metrics.cursor"
#define RUN_RUNGS_CURSOR "rungs.cursor"
#define RUN_TRIAL_LOG "trial-%ld.rank-%ld.log"
#define RUN_GATHERED "gathered-%s.txt"
#define RUN_LINK "link-%s.json"
#define RUN_NOTIFIED "notified-%ld"
#define RUN_PARAMETERS "parameters-%.12s.json"
#define RUN_SCRATCH "scratch-%ld-%ld"
#define RUN_STDIN "stdin"
#define RUN_SCRIPT "script"
#define RUN_STAND_INS "stand-ins"
#define RUN_NODE_FILE "nodes"
#define RUN_TERMINAL "terminal"

/* After "attempt-A.", for attempt_path. */
#define ATTEMPT_LOG "rank-%ld.log"
#define ATTEMPT_MARKS "node-%ld.marks"
#define ATTEMPT_USAGE "node-%ld.usage"
#define ATTEMPT_STOP "stop"
