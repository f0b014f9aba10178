#include "os/signals.h"

#include <signal.h>
#include <string.h>
#include <strings.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "os/file.h"

int signals_open(const int *numbers)
{
    sigset_t set;

    sigemptyset(&set);
    for (const int *number = numbers; *number; number++)
        sigaddset(&set, *number);
    sigprocmask(SIG_BLOCK, &set, NULL);
    return signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
}

int signals_next(int fd)
{
    struct signalfd_siginfo info;

    return read(fd, &info, sizeof info) == sizeof info ? (int)info.ssi_signo : 0;
}

int signals_wait(int fd, double seconds)
{
    fd_await(fd, seconds);
    return signals_next(fd);
}

int signal_parse(const char *name)
{
    long number;

    if (number_parse(name, &number))
        return number <= SIGRTMAX ? (int)number : 0;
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
