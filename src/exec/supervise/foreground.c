#include "exec/supervise/foreground.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "exec/supervise/watch.h"
#include "node/node.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/process_tree.h"
#include "os/signals.h"

enum {
    STOP_GRACE = 5
};

/* Ctrl-C reaches the program by itself, and is the program's to act on. */
static int await_program(struct supervisor *self, pid_t pid, bool *was_warned)
{
    int status = 0;

    while (waitpid(pid, &status, WNOHANG) == 0) {
        bool was_told = self->terminated_at > 0;
        int number = signals_wait(self->signals, STOP_GRACE);
        if (number != SIGINT && supervisor_note_signal(self, number))
            process_tree_signal(SIGTERM);
        else if (was_told && !number && supervisor_time_to_save(self) == 0)
            process_tree_signal(SIGKILL);
        else if (number == SIGUSR1)
            *was_warned = kill(pid, number) == 0;
    }
    return status_to_exit_code(status);
}

void foreground_attempt(struct supervisor *self, struct findings *found)
{
    struct begin begin = attempt_begin(self);
    AUTO_FREE char *continue_file = assignment_continue_file(self->run);

    found->training_at = clock_now();
    pid_t pid = fork();

    if (pid == 0)
        _exit(terminal_run(self->run, &begin, NULL));
    if (pid < 0) {
        findings_add_problem(found, 1, "cannot start the task");
        return;
    }
    int code = await_program(self, pid, &found->end.warned);
    /* One for the whole process group may have ended the program before we heard of it. */
    for (int number; (number = signals_next(self->signals));) {
        found->end.warned = found->end.warned || number == SIGUSR1;
        supervisor_note_signal(self, number == SIGTERM ? number : 0);
    }
    /* And it gets that one twice, perhaps after it has saved and taken its handler away. */
    found->end.time_limit = found->end.warned && code == 128 + SIGUSR1;
    if (self->terminated_at > 0)
        process_tree_kill(NULL, 0);
    findings_take(found, &(struct message){MESSAGE_EXIT, .exit.exit_code = code}, 0);
    findings_take(found, &(struct message){MESSAGE_DONE, .done.asked = file_exists(continue_file)},
                  0);
    found->end.cancelled = code == 128 + SIGINT;
}
