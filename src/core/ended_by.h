/* What has ended an attempt, or a job. */
#pragma once

enum ended_by {
    ENDED_NOT_YET,
    ENDED_EXIT,
    ENDED_ASKED,
    ENDED_TIME_LIMIT,
    ENDED_PREEMPTED,
    ENDED_NODE_FAILURE,
    ENDED_OUT_OF_MEMORY,
    ENDED_STALLED,
    ENDED_REQUEUED,
    ENDED_CANCELLED,
    ENDED_SEARCH, /* It fell behind the other runs, or was not worth starting. */
};
