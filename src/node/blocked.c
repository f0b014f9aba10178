#include "node/blocked.h"

#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/text.h"
#include "os/file.h"

static char *describe_call(pid_t pid, bool *awaits_child)
{
    static const struct {
        long number;
        const char *doing;
        bool names_file;
    } calls[] = {
        {SYS_read, "reading", true},
        {SYS_pread64, "reading", true},
        {SYS_recvfrom, "reading", true},
        {SYS_recvmsg, "reading", true},
        {SYS_write, "writing", true},
        {SYS_sendto, "writing", true},
        {SYS_fsync, "syncing", true},
        {SYS_flock, "waiting for a lock on", true},
        {SYS_connect, "connecting", true},
        {SYS_ioctl, "in a driver call on", true},
        {SYS_openat, "opening a file", false},
        {SYS_futex, "waiting for a lock or another thread", false},
        {SYS_wait4, "waiting for a child process", false},
        {SYS_clock_nanosleep, "sleeping", false},
        {SYS_nanosleep, "sleeping", false},
    };
    AUTO_FREE char *text = process_text(pid, "syscall");
    char *rest = text;
    long number = text ? strtol(text, &rest, 10) : -1;

    for (size_t i = 0; rest != text && i < COUNT_OF(calls); i++) {
        if (calls[i].number != number)
            continue;
        *awaits_child = number == SYS_wait4;
        AUTO_FREE char *link = xformat("/proc/%d/fd/%ld", pid, strtol(rest, NULL, 16));
        AUTO_FREE char *file = calls[i].names_file ? file_read_link(link) : NULL;
        return xformat("%s%s%s", calls[i].doing, file ? " " : "", file ? file : "");
    }
    return xstrdup("waiting");
}

static char *describe_process(const struct process_info *process, bool *awaits_child)
{
    AUTO_FREE char *doing = process->state == 'R'   ? xstrdup("running")
                            : process->state == 'T' ? xstrdup("stopped by a signal")
                                                    : describe_call(process->pid, awaits_child);
    AUTO_FREE char *function = process_text(process->pid, "wchan");
    bool in_kernel = function && *function && *function != '0';

    return xformat("%s (pid %d) was %s%s%s%s", process->name, process->pid, doing,
                   process->state == 'D' ? ", uninterruptibly" : "", in_kernel ? ", in " : "",
                   in_kernel ? function : "");
}

static struct process_tree rank_and_below(const struct program *program, long local_rank)
{
    pid_t rank = program->setup.pid && !local_rank ? program->setup.pid
                                                   : program->ranks.items[local_rank].pid;
    AUTO_PROCESS_TREE below = rank ? process_tree_read(rank, NULL, 0) : (struct process_tree){0};
    struct process_tree all = {0};
    struct process_info info;

    if (process_read(rank, &info))
        *APPEND(all.members, all.count) = info;
    for (size_t i = 0; i < below.count; i++)
        *APPEND(all.members, all.count) = below.members[i];
    return all;
}

/* The supervisor hears of the first process that waits for more than a child. */
static void describe_rank(struct program *program, long local_rank)
{
    AUTO_PROCESS_TREE tree = rank_and_below(program, local_rank);
    AUTO_FREE char *telling = NULL;
    bool is_settled = false;
    long rank = program->call->node * program->ranks.count + local_rank;

    for (size_t i = 0; i < tree.count; i++) {
        if (tree.members[i].state == 'Z')
            continue;
        bool awaits_child = false;
        AUTO_FREE char *line = describe_process(&tree.members[i], &awaits_child);
        log_note(program->ranks.log, local_rank, "stalled: %s", line);
        if (!is_settled)
            string_replace(&telling, TAKE(line));
        is_settled = is_settled || !awaits_child;
    }
    if (telling)
        node_tell(program->call,
                  (struct message){.kind = MESSAGE_BLOCKED, .blocked = {rank, telling}});
}

static void add_stack(const struct program *program, long local_rank, struct strbuf *answer)
{
    AUTO_PROCESS_TREE tree = rank_and_below(program, local_rank);

    for (size_t i = 0; i < tree.count; i++) {
        if (!text_after(tree.members[i].name, "python"))
            continue;
        AUTO_FREE char *pid = xformat("%d", tree.members[i].pid);
        AUTO_RESULT result = {0};
        struct command dump = {.argv = WORDS("py-spy", "dump", "--nonblocking", "--pid", pid),
                               .env = &program->setup.shell.env,
                               .timeout = 2};
        if (command_run(&dump, &result, NULL) == 0 && result.out.length)
            strbuf_add_text(answer, text_trim(result.out.data));
        break;
    }
}

/* The answer has a text for each rank, each ended by a NUL. */
static void dump_stacks(void *context, struct strbuf *answer)
{
    const struct program *program = ((struct diagnosis *)context)->program;

    for (long i = 0; i < program->ranks.count; i++) {
        add_stack(program, i, answer);
        strbuf_add_char(answer, '\0');
    }
}

static void log_stacks(void *context)
{
    const struct diagnosis *diagnosis = context;
    const struct strbuf *answer = &diagnosis->stacks.answer;

    for (size_t at = 0, i = 0; at < answer->length; at += strlen(answer->data + at) + 1, i++)
        if (answer->data[at])
            log_note(diagnosis->program->ranks.log, (long)i, "%s", answer->data + at);
}

void diagnosis_open(struct diagnosis *diagnosis, struct program *program, struct loop *loop)
{
    *diagnosis = (struct diagnosis){
        program, {.work = dump_stacks, .done = log_stacks, .context = diagnosis}};
    loop_background_call(loop, &diagnosis->stacks);
}

void diagnosis_start(struct diagnosis *diagnosis)
{
    for (long i = 0; i < diagnosis->program->ranks.count; i++)
        describe_rank(diagnosis->program, i);
    background_call_start(&diagnosis->stacks);
}
