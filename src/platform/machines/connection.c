#include "platform/machines/connection.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "core/state.h"
#include "os/clock.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/process.h"
#include "os/signals.h"
#include "os/spawn.h"
#include "platform/machines/allocation.h"
#include "platform/wrapper/outside.h"
#include "platform/wrapper/relay.h"

#define MISSING_MARK ANSWER_MARK "missing\n"

enum {
    CHUNK = 16 << 10,
    GREETING_SECONDS = 30
};

/* An agent that is lent only for a login would hide that the machines cannot reach each other. */
void ssh_words(const char *machine, bool has_terminal, struct strvec *argv)
{
    strvec_add_all(argv, WORDS("ssh", has_terminal ? "-qtt" : "-T", "-a", "-x", "-oBatchMode=yes",
                               "-oConnectTimeout=5", "-oServerAliveInterval=10",
                               "-oClearAllForwardings=yes", "-oRemoteCommand=none", machine));
}

static void give_up(struct connection *self, const char *why)
{
    AUTO_STRBUF said = {0};

    while (self->fds[2] >= 0 && fd_await(self->fds[2], 0.05) &&
           fd_read_some(self->fds[2], &said, CHUNK) > 0)
        continue;
    char *text = said.data ? text_trim(said.data) : "";
    const char *last = strrchr(text, '\n') ? strrchr(text, '\n') + 1 : text;
    self->trouble = self->trouble ?: text_printable(why ?: *last ? last : "it does not answer");
    for (size_t i = 0; i < COUNT_OF(self->fds); i++)
        fd_close(&self->fds[i]);
}

static struct connection start(const char *machine, const char *program, pid_t *pid)
{
    struct connection self = {xstrdup(machine), .fds = {-1, -1, -1}};
    AUTO_FREE char *quoted = shell_join(WORDS(program));
    AUTO_FREE char *line = wrapped_exec_line(program, WORDS(SERVE_ROLE, machine));
    /* On one line, since the shell would take what follows it for its own. */
    AUTO_FREE char *script =
        xformat("[ -x %s ] || exec printf '" ANSWER_MARK "missing\\n'; %s", quoted, line);
    AUTO_STRVEC argv = {0};
    AUTO_ERROR err = {0};

    if (!machine_is_own(machine))
        ssh_words(machine, false, &argv);
    strvec_add(&argv, "sh");
    *pid = spawn(&(struct spawn){strvec_words(&argv), .cwd = "/", .new_session = true,
                                 .pipes = {&self.fds[0], &self.fds[1], &self.fds[2]}},
                 &err);
    if (*pid < 0)
        give_up(&self, err.message);
    else
        fd_write_all(self.fds[0], script, strlen(script));
    return self;
}

struct connection connection_open(const char *machine, const char *program)
{
    return start(machine, program, &(pid_t){0});
}

static json_t *next_answer(struct connection *self, double deadline)
{
    while (!self->trouble) {
        const char *text = strbuf_text(&self->heard);
        const char *mark = memmem(text, self->heard.length, ANSWER_MARK, strlen(ANSWER_MARK));
        const char *end = mark ? strchr(mark, '\n') : NULL;
        if (end) {
            const char *body = mark + strlen(ANSWER_MARK);
            json_t *answer = json_read(body, (size_t)(end - body));
            self->lacks_stint = text_after(mark, MISSING_MARK);
            strbuf_drop_front(&self->heard, (size_t)(end + 1 - text));
            if (answer)
                return answer;
            give_up(self, "it does not have stint's folder");
        } else if (!fd_await(self->fds[1], MAX(deadline - clock_steady(), 0)) ||
                   fd_read_some(self->fds[1], &self->heard, CHUNK) <= 0) {
            give_up(self, NULL);
        }
    }
    return NULL;
}

void connection_ask(struct connection *self, json_t *request)
{
    AUTO_STRBUF line = {0};

    if (!self->is_greeted)
        json_decref(next_answer(self, clock_steady() + GREETING_SECONDS));
    self->is_greeted = true;
    json_write_line(&line, request);
    json_decref(request);
    if (!self->trouble && fd_write_all(self->fds[0], line.data, line.length) < 0)
        give_up(self, NULL);
}

json_t *connection_hear(struct connection *self, double deadline)
{
    return next_answer(self, deadline);
}

void connection_close(struct connection *self)
{
    for (size_t i = 0; self->machine && i < COUNT_OF(self->fds); i++)
        fd_close(&self->fds[i]);
    strbuf_free(&self->heard);
    json_decref(self->report);
    free(self->machine);
    free(self->trouble);
    *self = (struct connection){0};
}

int connection_run(const char *machine, const char *const *command)
{
    pid_t pid;
    CLEANUP(connection_close) struct connection self = start(machine, command[0], &pid);

    connection_ask(&self, json_pack("{so}", "run", json_words(command + 1)));
    json_decref(connection_hear(&self, clock_steady() + GREETING_SECONDS));
    if (self.trouble)
        return note("%s: %s", machine, self.trouble), EXIT_OWN_FAILURE;
    /* The command has yet to tell how it has ended. */
    AUTO_CLOSE signals = signals_open((const int[]){env_own(JOB_ID) ? SIGTERM : 0, 0});
    /* All that came before it was the shell's. */
    fd_set_nonblocking(self.fds[2]);
    AUTO_STRBUF noise = {0};
    fd_read_some(self.fds[2], &noise, CHUNK);
    connection_ask(&self, json_object());
    relay_streams(self.fds);
    return status_to_exit_code(wait_for_child(pid));
}
