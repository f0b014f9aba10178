/*
 * A connection's other end. It greets with {}, and then answers these, or says {error}:
 *
 *     {report: HOME}          {cpus, held_cpus, memory, gpus: [{id, type, user}]}
 *     {look: PATH}            {} if this machine can write that file
 *     {reach: [MACHINE...]}   {count} of those that this one can log in to
 *     {start: PATH}           {job_id}: a wrapper has left the connection to run that start file
 *     {hold: SETTINGS, home, submission, lease}
 *                             {gpus} or null. They are held until the connection or the lease ends.
 *     {run: [WORD...]}        {}, and after one more line the connection becomes stint with those
 * words
 */
#pragma once

int serve_main(const char *machine);
