#include "plugins/data/stager.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/path.h"
#include "os/spawn.h"

/* What the child tells its parent. Each member is as in `struct stager`, or a line for the log. */
struct news {
    const char *note;
    const char *path;
    const char *view;
    const char *source;
    const char *problem;
    bool finished;
};

static const struct field news_fields[] = {FIELD(news, note),
                                           FIELD(news, path),
                                           FIELD(news, view),
                                           FIELD(news, source),
                                           FIELD(news, problem),
                                           FIELD(news, finished),
                                           {0}};

static void tell(struct stager *stager, struct news news)
{
    channel_send_record(&stager->channel, news_fields, &news);
}

static void tell_note(const char *text, void *stager)
{
    tell(stager, (struct news){.note = text});
}

static void use_source(struct stager *stager, const char *why)
{
    AUTO_FREE char *text = xformat(
        "reading %s in place%s: %s", stager->set.from,
        dataset_names_files(&stager->set) ? ", with any files that the dataset does not name" : "",
        why);

    tell(stager, (struct news){.note = text, .path = stager->set.from});
}

static void tell_ready(const struct fill *fill)
{
    const struct data_listing *listing = fill->listing;
    bool is_one_file = listing->only_name && listing->files[0].kind != DATA_ARCHIVE;
    AUTO_FREE char *path = path_join(fill->view->files, is_one_file ? listing->only_name : "");

    tell(fill->context,
         (struct news){.path = path, .view = fill->view->folder, .source = listing->folder});
}

static int fill_view(struct fill *fill, const char *scratch, const struct assignment *run,
                     struct error *err)
{
    if (fill_open(fill, err) < 0 || (fill->set->wait && fill_copy(fill, scratch, run, err) < 0) ||
        fill_link_rest(fill, err) < 0)
        return -1;
    tell_ready(fill);
    if (!fill->set->wait &&
        (fill_copy(fill, scratch, run, err) < 0 || fill_link_rest(fill, err) < 0))
        tell_note(err->message, fill->context);
    return 0;
}

/* A list that is part of the frozen code is read from the run's own copy. */
static void use_frozen_list(struct dataset *set, const struct assignment *run)
{
    const char *name = set->list && plan_snapshot(run->plan)
                           ? path_below(plan_project(run->plan), set->list)
                           : NULL;
    AUTO_FREE char *frozen = name ? path_join(run->folder, name) : NULL;

    if (frozen && file_exists(frozen))
        string_replace(&set->list, TAKE(frozen));
}

static bool is_inside(const char *path, const char *real_folder)
{
    AUTO_FREE char *real = realpath(path, NULL);

    return real && path_below(real_folder, real);
}

static int stage(struct stager *stager, const struct stager_place *place, struct cache_view *view,
                 struct error *err)
{
    const struct node_call *call = stager->call;
    struct dataset *set = &stager->set;
    AUTO_FREE char *selection = dataset_selection(set);
    AUTO_LISTING listing = {0};

    use_frozen_list(set, call->run);
    if (!place->root) {
        if (dataset_check(set, err) < 0)
            return -1;
        use_source(stager, place->why_not);
        return 0;
    }
    if (data_listing_read(&listing, set, err) < 0)
        return -1;
    stager->counts->files = listing.file_count;
    stager->counts->bytes = listing.bytes;
    struct view_request request = {.run = call->run,
                                   .attempt = call->begin.attempt,
                                   .name = set->name,
                                   .source = listing.folder,
                                   .version = listing.version,
                                   .keep_as = set->keep ? selection : NULL};
    CLEANUP(fill_close)
    struct fill fill = {set, &listing, view, stager->counts, tell_note, .context = stager};
    if (!listing.only_name && !dataset_names_files(set) && is_inside(place->root, listing.folder))
        error_set(err, "the scratch folder is inside it");
    else if (cache_view_open(view, place->root, &request, err) == 0 &&
             fill_view(&fill, place->scratch, call->run, err) == 0)
        return 0;
    if (set->extract)
        return -1;
    stager->counts->reused = stager->counts->copied = stager->counts->wanted = 0;
    use_source(stager, err->message);
    return 0;
}

static int child_main(struct stager *stager, const struct stager_place *place)
{
    AUTO_VIEW view = {0};
    AUTO_ERROR err = {0};

    /* The supervisor takes the end of this channel for the end of the node's work. */
    channel_close(&stager->call->channel);
    bool failed = stage(stager, place, &view, &err) < 0;
    tell(stager, (struct news){.problem = failed ? err.message : NULL, .finished = true});
    /* Our lock must last until the parent has its own. It then kills us. */
    channel_fill(&stager->channel);
    return 0;
}

void stager_start(struct stager *stager, const struct stager_place *place)
{
    void *shared = mmap(NULL, sizeof *stager->counts, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t parent = getpid();
    int ends[2] = {-1, -1};
    AUTO_ERROR err = {0};

    stager->began = clock_steady();
    stager->view_lock = -1;
    stager->counts = shared == MAP_FAILED ? NULL : shared;
    pid_t pid = stager->counts && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0
                    ? fork()
                    : -1;
    if (pid == 0) {
        close(ends[0]);
        stager->channel = (struct channel){.in = ends[1], .out = ends[1]};
        bool is_tied = prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent;
        _exit(is_tied ? child_main(stager, place) : 1);
    }
    if (pid < 0) {
        error_errno(&err, "cannot start staging");
        stager->problem = TAKE(err.message);
    }
    fd_close(&ends[1]);
    stager->pid = MAX(pid, 0);
    stager->channel = (struct channel){.in = ends[0], .out = -1};
}

void stager_note(const struct stager *stager, const char *text)
{
    AUTO_FREE char *printable = text_printable(text);
    AUTO_FREE char *line = xformat("data %s: %s", stager->set.name, printable);

    node_note(stager->call, line);
}

static void take_news(struct stager *stager, const json_t *object)
{
    struct news news = {0};

    record_read(news_fields, &news, object);
    if (news.note)
        stager_note(stager, news.note);
    if (news.path) {
        stager->path = xstrdup(news.path);
        stager->source = xstrdup(news.source);
        stager->view = xstrdup(news.view);
        stager->view_lock = stager->view ? disk_lock(stager->view, LOCK_SH) : -1;
    }
    if (news.finished) {
        stager->problem = xstrdup(news.problem);
        stager_stop(stager);
    }
}

void stager_read(struct stager *stager)
{
    channel_fill(&stager->channel);
    for (json_t *message; (message = channel_next(&stager->channel)); json_decref(message))
        take_news(stager, message);
    if (stager->channel.in >= 0 || !stager->pid)
        return;
    stager_stop(stager);
    if (stager->path)
        stager_note(stager, "the copying was killed; the rest is read from the source");
    else if (!stager->problem)
        stager->problem = xstrdup("the copying was killed, perhaps for want of memory");
}

void stager_stop(struct stager *stager)
{
    enum {
        PATIENCE_SECONDS = 3
    };

    if (!stager->pid)
        return;
    stager->ended = clock_steady();
    kill(stager->pid, SIGKILL);
    /* One that is stuck on a dead file server must not hold up the verdict. */
    child_ends_within(stager->pid, PATIENCE_SECONDS, NULL);
    stager->pid = 0;
    channel_close(&stager->channel);
}

void stager_free(struct stager *stager)
{
    stager_stop(stager);
    channel_close(&stager->channel);
    if (stager->view)
        cache_view_touch(stager->view);
    fd_close(&stager->view_lock);
    if (stager->counts)
        munmap(stager->counts, sizeof *stager->counts);
    dataset_free(&stager->set);
    free(stager->view);
    free(stager->path);
    free(stager->source);
    free(stager->problem);
}
