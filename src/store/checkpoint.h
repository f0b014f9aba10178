/* A run's checkpoints: those that `checkpoint` names, and those of its `framework`. */
#pragma once

#include "base/hash.h"
#include "store/assignment.h"

/* Where stint_trainers.py notes what the trainer has saved. The caller frees it. */
char *checkpoint_saves_file(const struct assignment *run);
/* Whether that hook has been at work in this run, and so will do the resuming. */
bool checkpoint_is_hooked(const struct assignment *run);
/* Under --continue: the checkpoints noted in these other records count as an earlier attempt's. */
int checkpoint_inherit_notes(const struct assignment *run, const char *records, struct error *err);
/* The newest whole one, or NULL. The caller frees it. */
char *checkpoint_newest(const struct assignment *run, long attempt);
/* The same among `paths`. A whole folder has the file `mark`, unless that is NULL. */
char *checkpoint_newest_among(const struct strvec *paths, const char *mark);
/* Adds all that there are, whole or not, and gives their mark. */
const char *checkpoint_list(const struct assignment *run, struct strvec *paths);
/* When the newest was last written to, in Unix seconds; 0 if there is none. */
double checkpoint_saved_at(const struct assignment *run, long attempt);
/* Changes whenever the program saves. Empty if stint cannot know that. */
struct hash checkpoint_stamp(const struct assignment *run);
