#include "submit/script_prepare.h"

#include <string.h>
#include <unistd.h>

#include "model/script.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"

/* As far as the name is known now. The agent makes the rest. */
static int prepare_folder_of(const json_t *script, const char *key, struct error *err)
{
    const char *pattern = json_get_text(script, key);
    AUTO_FREE char *known = xformat("%.*s_", (int)strcspn(pattern, "%\\"), pattern);
    AUTO_FREE char *path = path_join(json_get_text(script, "chdir"), known);
    AUTO_FREE char *folder = path_parent(path);
    AUTO_FREE char *file = path_join(json_get_text(script, "chdir"), pattern);

    if (access(file, W_OK) == 0 || (folder_make(folder, err) == 0 && access(folder, W_OK) == 0))
        return 0;
    return error_usage(err, "%s: cannot write in %s, the folder of its --%s",
                       json_get_text(script, "name"), folder, key);
}

int script_prepare(const struct stage_request *request, struct error *err)
{
    const json_t *script = settings_script(request->stage->settings);

    if (!script)
        return 0;
    if (!file_is_folder(json_get_text(script, "chdir")))
        return error_usage(err, "%s: the folder that it works in, %s, does not exist",
                           json_get_text(script, "name"), json_get_text(script, "chdir"));
    for (const char *const *key = WORDS("output", "error"); *key && !request->dry_run; key++)
        if (json_get_text(script, *key) && prepare_folder_of(script, *key, err) < 0)
            return -1;
    return 0;
}
