/*
 * PBS starts a command on a node, but passes it no input. So the command calls back, once for each
 * of its streams. A private file tells it where, and what both ends are to say first. The caller
 * listens only until it has those three.
 */
#pragma once

#include "base/strvec.h"

/*
 * Adds the words that run `launcher`, and under that `command` with this process's streams. The
 * command ends in the three words of a wrapper.
 */
void streams_words(const char *const *launcher, const char *const *command, struct strvec *argv);
/* As a platform's `helper_main`. */
int streams_main(const char *const *argv);
