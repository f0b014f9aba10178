#include <stdio.h>

#include "base/text.h"
#include "base/units.h"
#include "client/cli/over_ssh.h"
#include "client/cli/target.h"
#include "client/remote/download.h"
#include "config/job_list.h"
#include "os/clock.h"

enum {
    FRUITLESS_TRIES = 5
};

static int list_results(struct invocation *call, json_t *list, struct error *err)
{
    AUTO_TARGET target = {0};

    if (target_open(&target, call, first_word(call), TARGET_PLAN_ONLY, err) < 0)
        return -1;
    return results_list(&target.sub.plan, &target.runs, strvec_words(&call->args.words) + 1, list,
                        err);
}

static bool print_bytes(const struct strbuf *bytes, void *err)
{
    return fwrite(bytes->data, 1, bytes->length, stdout) == bytes->length ||
           error_errno(err, "cannot write the output") == 0;
}

/* Without input it gives the list; with the files that are wanted, their stream. */
static int serve_results(struct invocation *call, struct error *err)
{
    AUTO_JSON *list = json_array();
    AUTO_STRBUF text = {0};

    if (list_results(call, list, err) < 0 || source_read("-", JOB_LIST_MAX_BYTES, &text, err) < 0)
        return -1;
    AUTO_JSON *wanted = text.length ? json_read(text.data, text.length) : NULL;
    if (wanted)
        return results_stream(list, wanted, print_bytes, err, err);
    json_write(&text, list);
    return print_bytes(&text, err) ? 0 : -1;
}

static int fetch_here(struct invocation *call, struct download *download, struct error *err)
{
    AUTO_JSON *list = json_array();
    AUTO_JSON *wanted = list_results(call, list, err) < 0 ? NULL : download_plan(download, list);

    return wanted ? results_stream(list, wanted, download_take, download, err) : -1;
}

static int fetch_once(struct remote_call *remote, struct download *download, struct error *err)
{
    AUTO_STRBUF text = {0};

    remote->request.input = NULL;
    int status = remote_call_capture(remote, &text, err);
    if (status)
        return status;
    AUTO_JSON *list = json_read(text.data, text.length);
    AUTO_JSON *wanted = download_plan(download, list);
    if (!json_object_size(wanted))
        return wanted ? 0 : -1;
    strbuf_set_length(&text, 0);
    json_write(&text, wanted);
    remote->request.input = text.data;
    remote->take = download_take;
    remote->context = download;
    return remote_call_run(remote, err);
}

static int fetch_from(struct invocation *call, const char *host, struct download *download,
                      struct error *err)
{
    AUTO_REMOTE_CALL remote = remote_call_new(&call->store, host, call->argv);

    for (int fruitless = 0;; fruitless++) {
        long before = download->bytes;
        int status = fetch_once(&remote, download, err);
        fruitless = download->bytes > before ? 0 : fruitless;
        if (status >= 0 || !remote.was_cut_off || !download->bytes)
            return status;
        if (fruitless == FRUITLESS_TRIES)
            return error_set(err, "%s; the same command goes on from where this stopped",
                             err->message);
        if (!fruitless)
            note("lost %s; trying again", host);
        clock_sleep(0.25 * (1 << fruitless));
    }
}

static int fetch_main(struct invocation *call, struct error *err)
{
    AUTO_DOWNLOAD download = {.to = option_text(&call->args, "to"), .err = err};
    AUTO_FREE char *host = host_of_id(first_word(call));

    if (!first_word(call) || !download.to || !*download.to)
        return error_usage(err, "usage: stint fetch ID [PATH...] --to DIR");
    if (call->answers.delivery)
        return serve_results(call, err);
    int status = host ? fetch_from(call, host, &download, err) : fetch_here(call, &download, err);
    if (status)
        return status;
    AUTO_FREE char *size = size_format(download.bytes);
    if (download.files)
        note("fetched %ld file%s (%s) to %s", download.files, plural(download.files), size,
             download.to);
    else if (!download.changed.count)
        note("nothing new to fetch");
    for (size_t i = 0; i < download.changed.count; i++)
        note("%s changed while it was copied, and was left out; fetch again",
             download.changed.items[i]);
    return download.changed.count > 0;
}

const struct subcommand fetch_command = {
    .name = "fetch",
    .purpose = TO_USE,
    .usage = "ID [PATH...] --to DIR",
    .summary = "Copy the files of runs to a folder here.",
    .details = "A path is a file, a folder or a pattern in the run's folder; without one it takes "
               "all that the run made. With several runs, each gets a folder named by its number. "
               "It skips what is here already, and continues what was cut off. It exits 1 if a "
               "file changed while it was copied.",
    .examples = "stint fetch campus:42.3 best.pt --to models\nstint fetch campus:42 '*.csv' --to .",
    .options = OPTIONS({"to", 0, "DIR", "Where to put them. Files of the same name are replaced."}),
    .most_words = SIZE_MAX,
    .reach = REACH_ITSELF,
    .main = fetch_main,
};
