#include "os/signals.h"

#include <signal.h>
#include <string.h>
#include <strings.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "os/file.h"

enum {
    HIGHEST_SIGNAL = 64 /* On Linux, where the jobs run. */
};

int signals_wait(int fd, double seconds)
{
    fd_await(fd, seconds);
    return signals_next(fd);
}

int signal_parse(const char *name)
{
    long number;

    if (number_parse(name, &number))
        return number <= HIGHEST_SIGNAL ? (int)number : 0;
    if (strncasecmp(name, "SIG", 3) == 0)
        name += 3;
    for (int i = 1; i < NSIG; i++)
        if (sigabbrev_np(i) && strcasecmp(sigabbrev_np(i), name) == 0)
            return i;
    return 0;
}

const char *signal_name(int number)
{
    return sigabbrev_np(number) ?: "?";
}

int status_to_signal(int status)
{
    return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

int status_to_exit_code(int status)
{
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
