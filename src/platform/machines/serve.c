#include "platform/machines/serve.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "jobs/batch_system.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/process.h"
#include "platform/local/ledger.h"
#include "platform/local/machine.h"
#include "platform/machines/allocation.h"
#include "platform/machines/roster.h"

enum {
    IDLE_SECONDS = 120,
    LEASE_LOOK_SECONDS = 5
};

struct server {
    const char *machine;
    char *lease; /* Of a hold. */
};

static json_t *report(const char *home)
{
    struct store store = {.home = (char *)home};
    AUTO_JSON *held = ledger_describe_holds(&store);
    AUTO_STRVEC ids = {0};
    AUTO_ERROR err = {0};
    json_t *gpus = json_array();

    machine_gpus(&ids, &err);
    AUTO_JSON *types = ids.count ? machine_gpu_types() : NULL;
    AUTO_JSON *users = ids.count ? machine_gpu_users() : NULL;
    for (size_t i = 0; i < ids.count; i++) {
        const char *id = ids.items[i];
        const char *user = json_get_text(users, id);
        json_array_append_new(gpus,
                              json_pack("{sososo}", "id", json_text(id), "type",
                                        json_text(json_get_text(types, id)), "user",
                                        json_text(json_get_text(json_object_get(held, "gpus"), id)
                                                      ?: user && !*user ? "a process of yours"
                                                                        : user)));
    }
    return json_pack("{sIsIsIsoso}", "cpus", (json_int_t)machine_cpus(), "held_cpus",
                     (json_int_t)json_get_long(held, "cpus"), "memory",
                     (json_int_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), "gpus", gpus,
                     "gpu_trouble", json_text(err.message));
}

static json_t *look(const char *path, struct error *err)
{
    AUTO_CLOSE fd = file_exists(path) ? file_open(path, O_WRONLY, 0) : -1;

    return fd < 0 ? (error_errno(err, "cannot write there"), NULL) : json_object();
}

static json_t *reach(const json_t *machines)
{
    AUTO_JSON *settings = json_pack("{sO}", KEY(machines), machines);
    const struct roster *roster = roster_open(own_program(), NULL, settings);
    long count = 0;

    for (size_t i = 0; i < roster->count; i++)
        count += !roster->connections[i].trouble;
    return json_pack("{sI}", "count", (json_int_t)count);
}

static json_t *start(const struct server *self, const char *path, struct error *err)
{
    AUTO_FREE char *folder = path_parent(path);
    pid_t pid = fork();
    AUTO_FREE char *job_id = xformat("%d@%s", pid ?: getpid(), self->machine);

    if (pid)
        return pid < 0 ? (error_errno(err, "cannot start a worker"), NULL)
                       : json_pack("{so}", "job_id", json_text(job_id));
    AUTO_FREE char *log = job_log_path("machines", folder, job_id);
    int out = file_open(log, O_WRONLY | O_CREAT | O_APPEND, 0644);
    int in = file_open("/dev/null", O_RDWR, 0);
    setsid();
    dup2(in, STDIN_FILENO);
    dup2(out < 0 ? in : out, STDOUT_FILENO);
    dup2(STDOUT_FILENO, STDERR_FILENO);
    execl(own_program(), own_program(), WRAPPER_ROLE, path, NULL);
    _exit(EXIT_OWN_FAILURE);
}

static json_t *hold(struct server *self, const json_t *request, struct error *err)
{
    struct store store = {.home = (char *)json_get_text_or(request, "home", "")};
    struct slots *slots = machine_ledger(&store, json_get_long(request, "submission"), err);
    CLEANUP(grant_free) struct grant grant = {0};

    if (!slots)
        return NULL;
    slots->lock(slots);
    bool fits = slots->fit(slots, json_object_get(request, "hold"), &grant) == ROOM_NOW;
    if (fits)
        slots->hold(slots, getpid(), &grant);
    slots->unlock(slots);
    slots->close(slots);
    string_replace(&self->lease, xstrdup(json_get_text(request, "lease")));
    return json_pack("{so}", "gpus", fits ? json_words(strvec_words(&grant.gpus)) : json_null());
}

static void say(json_t *answer)
{
    AUTO_STRBUF line = {0};

    strbuf_add_text(&line, ANSWER_MARK);
    json_write_line(&line, answer);
    json_decref(answer);
    fd_write_all(STDOUT_FILENO, line.data, line.length);
}

/* By the byte, since what follows the last request is a command's input. */
static json_t *next_request(const struct server *self)
{
    AUTO_STRBUF line = {0};

    while (!fd_await(STDIN_FILENO, self->lease ? LEASE_LOOK_SECONDS : IDLE_SECONDS))
        if (!self->lease || file_is_absent(self->lease))
            return NULL;
    while (fd_read_some(STDIN_FILENO, &line, 1) > 0 && line.data[line.length - 1] != '\n')
        continue;
    return json_read(strbuf_text(&line), line.length);
}

static json_t *run(const struct server *self, const json_t *words, struct error *err)
{
    AUTO_STRVEC argv = {0};

    strvec_add(&argv, own_program());
    json_add_to_strvec(words, &argv);
    say(json_object());
    AUTO_JSON *go = next_request(self);
    if (go)
        execv(argv.items[0], argv.items);
    return error_errno(err, "cannot start %s", argv.items[0]), NULL;
}

static json_t *answer(struct server *self, const json_t *request, struct error *err)
{
    if (json_get_text(request, "report"))
        return report(json_get_text(request, "report"));
    if (json_get_text(request, "look"))
        return look(json_get_text(request, "look"), err);
    if (json_object_get(request, "reach"))
        return reach(json_object_get(request, "reach"));
    if (json_get_text(request, "start"))
        return start(self, json_get_text(request, "start"), err);
    if (json_object_get(request, "hold"))
        return hold(self, request, err);
    return json_object_get(request, "run") ? run(self, json_object_get(request, "run"), err)
                                           : json_object();
}

int serve_main(const char *machine)
{
    struct server self = {.machine = machine};

    setenv(OWN_MACHINE, machine, true);
    /* The login ends at once. With the first of these, every `bash -c` would read ~/.bashrc. */
    for (const char *const *name = WORDS("SSH_CLIENT", "SSH_CONNECTION", "XDG_RUNTIME_DIR"); *name;
         name++)
        unsetenv(*name);
    say(json_object());
    for (json_t *request; (request = next_request(&self)); json_decref(request)) {
        AUTO_ERROR err = {0};
        say(answer(&self, request, &err) ?: json_pack("{so}", "error", json_text(err.message)));
    }
    free(self.lease);
    return 0;
}
