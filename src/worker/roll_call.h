/* Where each of a submission's workers stands, by its records and the scheduler's word. */
#pragma once

#include "backend/backend.h"
#include "store/crew.h"

enum presence {
    PRESENT,   /* It takes runs or will, or nobody can say that it won't. */
    LEAVING,   /* It takes no more, but may yet hire. */
    GONE,      /* It has left, or was lost. */
    CANCELLED, /* By someone other than stint, who does not want it replaced. */
    BARREN,    /* It could start nothing. */
    REFUSED,   /* Its job was never made. */
    UNUSED     /* A standby whose worker has not been lost. */
};

/* Reads the crew, and gives each member that is not known to have ended its `status`. */
int roll_call(struct crew *crew, struct scheduler_cache *answers, struct error *err);
enum presence presence_of(const struct member *member);
/* Why a member is BARREN or REFUSED. */
const char *absence_reason(const struct member *member);
bool member_may_have_a_job(const struct member *member);
/* Its job, as a backend is asked about it. */
struct job_ref member_job(const struct crew *crew, const struct member *member);
