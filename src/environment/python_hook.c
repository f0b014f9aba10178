#include "environment/python_hook.h"

#include "os/environment.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/process.h"
#include "os/publish.h"

extern const char asset_sitecustomize_py[];

static char *hook_folder(const char *program)
{
    AUTO_FREE char *parent = path_parent(program);

    return path_join(parent, "stint-python");
}

int python_hook_install(const char *program, struct error *err)
{
    AUTO_FREE char *folder = hook_folder(program);
    AUTO_FREE char *path = path_join(folder, "sitecustomize.py");
    AUTO_STRBUF text = {0};

    if (file_exists(path))
        return 0;
    strbuf_add_text(&text, asset_sitecustomize_py);
    return folder_make_durable(folder, err) < 0 ? -1
                                                : file_publish(path, &text, 0444, DURABLE, err);
}

void python_hook_enable(struct strvec *env)
{
    AUTO_FREE char *folder = hook_folder(own_program());
    const char *earlier = env_get(env, "PYTHONPATH");
    AUTO_FREE char *search =
        earlier && *earlier ? xformat("%s:%s", folder, earlier) : xstrdup(folder);

    env_set(env, "PYTHONPATH", search);
}
