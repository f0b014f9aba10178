/* This process's standard streams, carried to and from a command on another machine. */
#pragma once

/*
 * Copies our input to `fds[0]`, and `fds[1]` and `fds[2]` to our output and error, until those two
 * have ended. It closes them all.
 */
void relay_streams(int fds[3]);
