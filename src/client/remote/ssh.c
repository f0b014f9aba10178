#include "client/remote/ssh.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/text.h"
#include "client/remote/wire.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/process.h"
#include "os/spawn.h"
#include "store/other_cpus.h"

/*
 * The only text that the host's shell sees. Nothing of the user's is in it, and within single
 * quotes, on one line, it reads the same in sh, csh and fish.
 */
#define IN_SH(script) "exec /bin/sh -c 'p=$HOME/.cache/stint/%s-$(uname -m)/stint; " script "'"
#define SERVE                                                                                      \
    IN_SH("test -x \"$p\" && exec \"$p\" internal-serve; echo " WIRE_ABSENT "$(uname -sm)")
#define INSTALL                                                                                    \
    IN_SH("mkdir -p \"${p%%/*}\" && t=$(mktemp \"$p.XXXXXX\") || exit; cat >\"$t\" && "            \
          "test $(wc -c <\"$t\") = %ld && chmod 700 \"$t\" && \"$t\" --version && "                \
          "exec mv -f \"$t\" \"$p\"; rm -f \"$t\"; exit 1")

enum {
    LONGEST_SOCKET_FOLDER = 45 /* On macOS a socket's name has 104 bytes. ssh needs 58 of them. */
};

/* `ssh -G` shows "no" and "none" as it shows silence, but they also hide a later default. */
static bool forbids_sharing(const char *host)
{
    AUTO_RESULT result = {0};
    struct command probe = {.argv = WORDS("ssh", "-G", "-F", "/dev/stdin", "--", host),
                            .input = "Include ~/.ssh/config /etc/ssh/ssh_config\n"
                                     "ControlMaster auto\nControlPath unsaid\n",
                            .timeout = 60};

    return command_run(&probe, &result, NULL) == 0 &&
           (!strstr(strbuf_text(&result.out), "\ncontrolpath ") ||
            strstr(strbuf_text(&result.out), "\ncontrolmaster false\n"));
}

static void share_connection(struct link *link, const char *settings)
{
    const char *runtime = env_own("XDG_RUNTIME_DIR");
    AUTO_FREE char *folder = runtime && file_is_folder(runtime) &&
                                     strlen(runtime) < LONGEST_SOCKET_FOLDER - strlen("/stint") &&
                                     !runtime[strspn(runtime, LETTERS_AND_DIGITS "/_.-")]
                                 ? path_join(runtime, "stint")
                                 : xformat("/tmp/stint-ssh-%ld", (long)getuid());

    if (folder_make_private(folder, NULL) < 0)
        return;
    /* ssh's own %C is the same for two machines of one name behind different proxies. */
    AUTO_FREE char *destination = xformat("%s\n%s", link->host, settings);
    strvec_format(&link->options, "-oControlPath=%s/%s", folder, hash_text(destination).hex);
    strvec_add(&link->options, "-oControlMaster=auto");
    if (strstr(settings, "\ncontrolpersist no\n"))
        strvec_add(&link->options, "-oControlPersist=12h");
}

/* Adds only what the user's configuration leaves unsaid. */
static int choose_options(struct link *link, struct error *err)
{
    AUTO_RESULT result = {0};

    if (!host_is_valid(link->host))
        return error_usage(err,
                           "'%s' is not a host such as campus or me@login.example.edu; give "
                           "ports and options a name in ~/.ssh/config",
                           link->host);
    if (command_run(&(struct command){.argv = WORDS("ssh", "-G", "--", link->host), .timeout = 60},
                    &result, err) < 0)
        return error_wrap(err, "cannot use ssh for %s", link->host);
    const char *settings = strbuf_text(&result.out);
    strvec_add_all(&link->options, WORDS("ssh", "-T"));
    if (!strstr(settings, "\ncontrolpath ") && !forbids_sharing(link->host))
        share_connection(link, settings);
    if (strstr(settings, "\nserveraliveinterval 0\n"))
        strvec_add(&link->options, "-oServerAliveInterval=15");
    if (strstr(settings, "\nconnecttimeout none\n"))
        strvec_add(&link->options, "-oConnectTimeout=20");
    if (strstr(settings, "\nremotecommand "))
        strvec_add(&link->options, "-oRemoteCommand=none");
    if (link->unattended)
        strvec_add(&link->options, "-oBatchMode=yes");
    strvec_add_all(&link->options, WORDS("--", link->host));
    return 0;
}

/* ssh needs the terminal for its prompts, but Ctrl-C is ours to pass on. */
static void block_interrupts(const void *context)
{
    sigset_t set;

    (void)context;
    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    sigprocmask(SIG_BLOCK, &set, NULL);
}

/* `input` is a file to send, or 0 for a pipe. */
static int start(struct link *link, const char *script, int input, struct error *err)
{
    AUTO_STRVEC argv = {0};

    strvec_add_all(&argv, strvec_words(&link->options));
    strvec_add(&argv, script);
    strbuf_set_length(&link->received, 0);
    strbuf_set_length(&link->complained, 0);
    link->to = -1;
    struct spawn how = {.argv = strvec_words(&argv),
                        .in = input,
                        .pipes = {input ? NULL : &link->to, &link->from, &link->complaints},
                        .dies_with_us = true,
                        .prepare = block_interrupts};
    link->pid = spawn(&how, err);
    fd_set_nonblocking(link->to);
    fd_set_nonblocking(link->complaints);
    return link->pid < 0 ? -1 : 0;
}

int link_open(struct link *link, struct error *err)
{
    if (!link->options.count && choose_options(link, err) < 0)
        return -1;
    AUTO_FREE char *script = xformat(SERVE, own_program_hash() ?: "unread");
    return start(link, script, 0, err);
}

static int finish(struct link *link)
{
    int status = link->pid > 0 ? wait_for_child(link->pid) : -1;

    while (link->complaints >= 0 && fd_read_some(link->complaints, &link->complained, 4096) > 0)
        continue;
    fd_close(&link->to);
    fd_close(&link->from);
    fd_close(&link->complaints);
    link->pid = 0;
    return status;
}

void link_close(struct link *link)
{
    if (link->pid > 0)
        kill(link->pid, SIGTERM);
    if (link->pid)
        finish(link);
}

void link_free(struct link *link)
{
    link_close(link);
    strvec_free(&link->options);
    strbuf_free(&link->received);
    strbuf_free(&link->complained);
}

static char *binary_for(const struct link *link, const struct store *store, struct error *err)
{
    const char *said = strstr(strbuf_text(&link->received), WIRE_ABSENT);
    const char *system = said ? said + strlen(WIRE_ABSENT) : "";
    const char *rest = text_after(system, "Linux ");
    struct utsname own;

    if (!rest)
        return error_usage(err, "%s does not run Linux, which stint needs", link->host), NULL;
    AUTO_FREE char *cpu = xstrndup(rest, strspn(rest, LETTERS_AND_DIGITS "_"));
    if (!IS_CLIENT && uname(&own) == 0 && text_equal(own.machine, cpu))
        return xstrdup(own_program_file());
    return other_cpu_binary(store, cpu, link->host, err);
}

int link_install(struct link *link, const struct store *store, struct error *err)
{
    AUTO_FREE char *path = binary_for(link, store, err);
    AUTO_CLOSE binary = path ? file_open(path, O_RDONLY, 0) : -1;

    if (binary < 0)
        return path ? error_errno(err, "cannot read %s", path) : -1;
    AUTO_FREE char *script =
        xformat(INSTALL, own_program_hash() ?: "unread", (long)file_size(path));
    if (start(link, script, binary, err) < 0)
        return -1;
    while (fd_read_some(link->from, &link->received, 4096) > 0)
        continue;
    if (finish(link) == 0)
        return 0;
    AUTO_FREE char *why = link_failure(link);
    return error_set(err, "cannot put stint in ~/.cache/stint on %s: %s", link->host, why);
}

bool link_was_refused(const struct link *link)
{
    return text_contains_any(strbuf_text(&link->complained),
                             WORDS("Permission denied (", "Host key verification failed",
                                   "Too many authentication failures"));
}

char *link_failure(const struct link *link)
{
    AUTO_FREE char *all = text_trim(xstrdup(strbuf_text(&link->complained)));
    const char *last = strrchr(all, '\n');

    /* A changed host key is told in many lines, which all matter. */
    if (link_was_refused(link))
        return TAKE(all);
    return text_printable(last ? last + 1 : *all ? all : "the connection was closed");
}
