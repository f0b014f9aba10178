/* The #SBATCH lines of a script, read by sbatch's own rules. What sbatch would ignore is noted. */
#pragma once

#include "base/strbuf.h"
#include "platform/slurm/sbatch_options.h"

/* The parameter that an --array becomes. */
#define ARRAY_PARAMETER "SLURM_ARRAY_TASK_ID"

struct script_header {
    struct directives directives;
    struct strvec foreign; /* #PBS and #BSUB lines, which sbatch reads too. */
    struct strvec notes;
};

#define AUTO_HEADER CLEANUP(script_header_free) struct script_header

void script_header_free(struct script_header *header);
/* Also repairs `text`: dashes and spaces from a web page. */
int script_header_read(struct script_header *header, const char *name, struct strbuf *text,
                       struct error *err);
