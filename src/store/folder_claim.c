#include "store/folder_claim.h"

#include <unistd.h>

#include "base/text.h"
#include "core/naming.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/publish.h"

static const struct field fields[] = {FIELD(folder_claim, home),  FIELD(folder_claim, submission),
                                      FIELD(folder_claim, token), FIELD(folder_claim, index),
                                      FIELD(folder_claim, stamp), {0}};

void folder_claim_free(struct folder_claim *claim)
{
    json_decref(claim->source);
    *claim = (struct folder_claim){0};
}

struct folder_claim folder_claim_of(const struct store *store, const struct plan *plan, long index)
{
    return (struct folder_claim){.home = store->home,
                                 .submission = plan->id,
                                 .token = json_get_text(plan->head, "token"),
                                 .index = index};
}

bool folder_claim_is_for(const struct folder_claim *claim, const struct plan *plan, long index)
{
    return claim->index == index && text_equal(claim->token, json_get_text(plan->head, "token"));
}

static struct eventlog claims_of(const char *dir)
{
    return (struct eventlog){path_join(dir, CLAIMS_FOLDER "/claim-"), ""};
}

static char *claim_path(const char *dir, long number)
{
    AUTO_EVENTLOG claims = claims_of(dir);

    return number ? eventlog_path(&claims, number) : path_join(dir, CLAIMS_FOLDER "/tenant");
}

static struct folder_claim read_claim(const char *dir, long number)
{
    AUTO_FREE char *path = claim_path(dir, number);
    struct folder_claim claim = {.number = number, .source = json_file_first_line(path)};

    record_read(fields, &claim, claim.source);
    return claim;
}

struct folder_claim folder_claim_latest(const char *dir)
{
    AUTO_EVENTLOG claims = claims_of(dir);

    folder_look_afresh(dir);
    long highest = eventlog_last(&claims);
    return highest ? read_claim(dir, highest) : (struct folder_claim){0};
}

int folder_claim_make(const char *dir, const struct folder_claim *claim, struct error *err)
{
    AUTO_EVENTLOG claims = claims_of(dir);
    AUTO_JSON *object = record_write(fields, claim, json_object());
    AUTO_STRBUF line = {0};

    json_write_line(&line, object);
    return eventlog_append(&claims, claim->number - 1, &line, DURABLE, err);
}

void folder_claim_withdraw(const char *dir, long number)
{
    AUTO_FREE char *path = claim_path(dir, number);

    unlink(path);
}

struct folder_claim folder_tenant(const char *dir)
{
    return read_claim(dir, 0);
}

int folder_set_tenant(const char *dir, const struct folder_claim *claim, struct error *err)
{
    AUTO_FREE char *path = claim_path(dir, 0);
    AUTO_JSON *object = record_write(fields, claim, json_object());

    return json_file_publish(path, object, 0644, DURABLE, err);
}

bool folder_has_own_work(const struct plan *plan, long index)
{
    AUTO_FREE char *dir = naming_dir(plan, index);
    AUTO_FOLDER_CLAIM tenant = dir ? folder_tenant(dir) : (struct folder_claim){0};

    return !dir || folder_claim_is_for(&tenant, plan, index);
}

json_t *folder_reference(const struct plan *plan, long index)
{
    if (plan_reused(plan, index))
        return json_incref(json_object_get(plan_reused(plan, index), "named"));
    AUTO_FREE char *dir = naming_dir(plan, index);
    json_t *reference = dir ? json_object() : NULL;

    if (reference) {
        json_set_text(reference, "dir", dir);
        json_set_text(reference, "token", json_get_text(plan->head, "token"));
        json_set_long(reference, "index", index);
    }
    return reference;
}

static bool is_of(const struct folder_claim *claim, const json_t *reference)
{
    return claim->index == json_get_long(reference, "index") &&
           text_equal(claim->token, json_get_text(reference, "token"));
}

bool folder_was_passed_on(const struct plan *plan, long index)
{
    AUTO_JSON *reference = folder_reference(plan, index);
    const char *dir = json_get_text(reference, "dir");
    AUTO_FOLDER_CLAIM owner = dir ? folder_claim_latest(dir) : (struct folder_claim){0};
    AUTO_FOLDER_CLAIM tenant = dir ? folder_tenant(dir) : (struct folder_claim){0};

    return dir && !(is_of(&owner, reference) && is_of(&tenant, reference));
}

int folder_check_reference(const json_t *reference, const char *id, struct error *err)
{
    const char *dir = json_get_text(reference, "dir");
    AUTO_FOLDER_CLAIM tenant = dir ? folder_tenant(dir) : (struct folder_claim){0};

    if (!tenant.home || is_of(&tenant, reference))
        return 0;
    return error_usage(err,
                       "%s holds the files of run %ld.%ld (store %s), not those of run %s; rerun "
                       "that to make its own, and put {id} in dir to keep every run's",
                       dir, tenant.submission, tenant.index, tenant.home, id);
}

int folder_check_tenant(const struct plan *plan, long index, struct error *err)
{
    AUTO_JSON *reference = folder_reference(plan, index);
    AUTO_FREE char *id = reference ? xformat("%ld.%ld", plan->id, index) : NULL;

    return folder_check_reference(reference, id, err);
}
