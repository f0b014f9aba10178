/* What a program that failed said of the cause. Pure. */
#pragma once

/*
 * The line of its last uncaught exception in `output`, such as "KeyError: 'lr'", or a complaint
 * about its arguments; NULL if there is none. It is short and printable. The caller frees it.
 */
char *exception_in(const char *output);
