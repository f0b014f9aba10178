#include "os/survivors.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "unit.h"

static pid_t start_marked(const char *records, long attempt)
{
    survivors_mark(records, attempt);
    pid_t pid = fork();
    if (pid == 0)
        _exit(pause());
    survivors_mark(NULL, 0);
    return pid;
}

/* Nodes may share a table of processes, and another's agent may have begun the new attempt. */
static void only_earlier_attempts_of_the_run_are_ended(void **state)
{
    AUTO_FREE char *records = xformat("/%d/1", getpid());
    AUTO_FREE char *other = xformat("/%d/2", getpid());
    pid_t pids[] = {start_marked(records, 1), start_marked(records, 2), start_marked(records, 3),
                    start_marked(other, 1)};
    long ended = survivors_end(records, 2, 10);

    (void)state;
    for (size_t i = 0; i < COUNT_OF(pids); i++) {
        int status;
        kill(pids[i], SIGTERM);
        waitpid(pids[i], &status, 0);
        assert_int_equal(WTERMSIG(status), i < 2 ? SIGKILL : SIGTERM);
    }
    assert_int_equal(ended, 2);
}

RUN_TESTS(cmocka_unit_test(only_earlier_attempts_of_the_run_are_ended))
