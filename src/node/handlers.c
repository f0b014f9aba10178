#include "node/handlers.h"

#include <signal.h>

#include "base/text.h"
#include "os/file.h"
#include "os/path.h"

/* uv passes a signal to its child, ready or not; torchrun to whole groups, which it soon kills. */
static bool is_launcher(const struct process_info *process)
{
    return words_find(WORDS("uv", "torchrun", "pt_elastic", "accelerate", "deepspeed"),
                      process->name) >= 0;
}

static bool is_python(const struct process_info *process)
{
    AUTO_FREE char *link = xformat("/proc/%d/exe", process->pid);
    AUTO_FREE char *program = file_read_link(link);

    return program && text_after(path_name(program), "python");
}

/* PyTorch's workers catch TERM only to die. Older ones are known only by the crashes they catch. */
static bool is_loader(const struct process_info *process, unsigned long long caught)
{
    const unsigned long long own = SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGFPE);
    /* Open MPI, UCX and faulthandler catch one of these as well. */
    const unsigned long long others = SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGABRT);

    return text_equal(process->name, "pt_data_worker") ||
           ((caught & (own | others)) == own && is_python(process));
}

bool handler_saves(const struct process_info *process, int number)
{
    /* Only something that catches every signal, to clean up or to forward, catches all of these. */
    const unsigned long long wrapper =
        SIGNAL_BIT(SIGVTALRM) | SIGNAL_BIT(SIGXCPU) | SIGNAL_BIT(SIGXFSZ);
    unsigned long long caught = process_caught_signals(process->pid);

    return (caught & SIGNAL_BIT(number)) && (caught & wrapper) != wrapper &&
           !(number == SIGTERM && is_loader(process, caught)) && !is_launcher(process);
}

bool handler_needs_spared(const struct process_tree *tree, const struct process_info *process,
                          int number)
{
    if (handler_saves(process, number))
        return false;
    for (const struct process_info *other = tree->members; other < tree->members + tree->count;
         other++) {
        bool is_launched = other->parent == process->pid && is_launcher(process);
        /* A shell's children are no helpers: its trap waits until they have ended. */
        bool is_helped = other->pid == process->parent && !is_launcher(other) && is_python(other) &&
                         is_python(process);
        if ((is_launched || is_helped) &&
            (handler_saves(other, number) ||
             ((is_helped || is_launcher(other)) && handler_needs_spared(tree, other, number))))
            return true;
    }
    return false;
}
