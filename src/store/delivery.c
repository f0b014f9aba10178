#include "store/delivery.h"

#include "base/hash.h"
#include "base/text.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/publish.h"

static char *receipt_path(const struct store *store, const char *token)
{
    return store_path(store, STORE_RECEIPT, hash_text(token).hex);
}

long receipt_read(const struct store *store, const char *token)
{
    AUTO_FREE char *path = receipt_path(store, token);
    AUTO_FREE char *text = file_read_text(path);
    long id;

    return text && number_parse(text, &id) ? id : RECEIPT_OPEN;
}

long receipt_claim(const struct store *store, const char *token, long id, struct error *err)
{
    AUTO_FREE char *path = receipt_path(store, token);
    AUTO_FREE char *folder = path_parent(path);
    AUTO_STRBUF text = {0};

    strbuf_format(&text, "%ld\n", id);
    int claimed = store_create(store, err) < 0 || folder_make_durable(folder, err) < 0
                      ? -1
                      : file_claim(path, &text, err);
    if (claimed)
        return claimed < 0 ? RECEIPT_OPEN : id;
    long standing = file_await(path) ? receipt_read(store, token) : RECEIPT_OPEN;
    return standing == RECEIPT_OPEN ? error_set(err, "cannot read %s", path) : standing;
}

bool delivery_claim(const struct store *store, const struct delivery *delivery, long id,
                    struct error *err)
{
    long standing = receipt_claim(store, delivery->token, id, err);

    if (standing != id && standing != RECEIPT_OPEN)
        error_set(err, "this was cut off and has since been given up, so nothing was submitted; "
                       "give the command again");
    return standing == id;
}

char *delivery_door(const struct store *store, const char *token)
{
    return store_path(store, CACHE_DOOR, hash_text(token).hex);
}
