/*
 * Finding the files of metrics in a run's folder. The search follows no link and looks at a bounded
 * number of names, so a dataset costs little.
 */
#pragma once

#include "base/strvec.h"

/* Adds their paths below `root`. */
void search_folder(const char *root, struct strvec *found);
/* The folder of one of them, less the parts that differ from one attempt to the next. */
char *search_plain_folder(const char *name);
