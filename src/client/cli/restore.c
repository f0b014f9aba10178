#include "client/cli/code_from_host.h"
#include "client/cli/over_ssh.h"
#include "client/cli/target.h"
#include "os/folder.h"
#include "snapshot/checkout.h"
#include "snapshot/objects.h"

static int open_frozen(struct target *target, struct invocation *call, const char *id,
                       struct error *err)
{
    const struct plan *plan = &target->sub.plan;

    if (target_open(target, call, id, TARGET_PLAN_ONLY, err) < 0)
        return -1;
    if (!plan_snapshot(plan))
        return error_usage(err, "submission %ld ran in place in %s, so it has no frozen code",
                           plan->id, plan_project(plan));
    return 0;
}

static int restore_main(struct invocation *call, struct error *err)
{
    const struct strvec *words = &call->args.words;
    const char *job = option_text(&call->args, "job");
    const char *id = job ? NULL : first_word(call);
    AUTO_FREE char *host = host_of_id(job ?: id);
    AUTO_TARGET target = {0};
    AUTO_MANIFEST code = {0};
    AUTO_STRVEC present = {0};

    if (words->count != (job ? 1U : 2U))
        return error_usage(err, "usage: stint restore ID DIR");
    const char *folder = words->items[words->count - 1];
    const struct plan *plan = &target.sub.plan;
    if (!host && open_frozen(&target, call, id, err) < 0)
        return -1;
    if (call->answers.delivery && !host)
        return code_serve(&call->store, plan_snapshot(plan), err);
    if (folder_list(folder, &present, NULL) < 0 || present.count)
        return error_usage(err, "%s is not an empty folder; name a new one", folder);
    int status = host ? code_bring(call, host, &code, err)
                      : snapshot_load(&call->store, plan_snapshot(plan), &code, err);
    if (status)
        return status;
    if (folder_make(folder, err) < 0 ||
        checkout_restore(&call->store, &code, NULL, folder, err) < 0)
        return -1;
    AUTO_FREE char *version =
        host ? xformat("the code of %s", job ?: id) : plan_describe_code(plan);
    note("wrote %s to %s", version, folder);
    return 0;
}

const struct subcommand restore_command = {
    .name = "restore",
    .purpose = TO_USE,
    .usage = "ID DIR",
    .summary = "Write a submission's frozen code into a new folder.",
    .details = "Paths that were only linked, such as data, are left out.",
    .examples = "stint restore 42 ../as-of-42\nstint restore campus:7 ../as-of-7",
    .options = OPTIONS(OPTION_JOB),
    .most_words = 2,
    .reach = REACH_ITSELF,
    .main = restore_main,
};
