/* What the platforms that have a batch scheduler do alike. The caller frees what these return. */
#pragma once

#include "jobs/dispatch.h"

/* Of the whole array, for an element's id such as 7_3 or 7.3. */
char *job_id_of_array(const char *job_id);
/* Sites print banners, so it is the last line that is a number, alone or before one of `ends`. */
char *job_id_in_output(const struct strbuf *output, const char *ends);

/* Where a job's own output goes: the supervisor's complaints, and the scheduler's. */
char *job_log_path(const char *platform, const char *folder, const char *job_id);
/* A supervisor that could not write its record has said why in that log. NULL if it has not. */
char *job_log_complaint(const char *path);
