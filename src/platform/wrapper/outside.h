/* A wrapped job from outside: what it starts from, and what its files tell. */
#pragma once

#include "jobs/dispatch.h"

/* Writes the start file, and gives its path; NULL on failure. */
char *wrapped_prepare(const struct dispatch *dispatch, struct error *err);
/* Shell text that becomes `program`, or its build for the node's kind of CPU, with these words. */
char *wrapped_exec_line(const char *program, const char *const *words);
/* For a visit that has a run: writes its start file, and adds the words that run that on a node. */
int wrapped_visit(const struct visit *visit, struct strvec *argv, struct strvec *env,
                  struct error *err);
/* As `in_job`, where that works only for the job that `in_new_job` makes. */
int wrapped_in_job(const struct visit *visit, struct strvec *argv, struct strvec *env,
                   struct error *err);

/* A job that is deleted while it waits leaves no log. */
bool wrapped_never_ran(const struct job_ref *ref, const char *job_id);
struct job_status wrapped_status_of_deleted(void);
/* By its exit status, and what it has said in its log. */
struct job_status wrapped_status_of_exited(const struct job_ref *ref, const char *job_id, int code);
/* Of one that has left the queue, while the scheduler tells nothing more of it. */
struct job_status wrapped_status_by_log(const struct job_ref *ref, const char *job_id);

/* Has the wrapper send TERM. False if it cannot be told. */
bool wrapped_ask_to_end(const struct job_ref *ref, const char *job_id);
/* Removes the start files of jobs that have been cancelled. */
void wrapped_forget(const struct job_ref *refs, size_t count, bool whole);
