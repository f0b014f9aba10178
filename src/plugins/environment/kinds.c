#include "plugins/environment/kinds.h"

#include "plugins/environment/packages.h"
#include "plugins/environment/pixi.h"
#include "plugins/environment/uv.h"

const struct environment_kind *const environment_kinds[] = {&packages_kind, &pixi_kind, &uv_kind,
                                                            NULL};

int environment_enter(const struct assignment *run, struct strvec *env, struct error *err)
{
    struct environment environment = environment_of(run->settings);

    for (const struct environment_kind *const *kind = environment_kinds; *kind; kind++)
        if ((*kind)->enter && (*kind)->enter(&environment, run, env, err) < 0)
            return -1;
    return 0;
}

void environment_activate(const struct environment *environment, struct strbuf *script)
{
    for (const struct environment_kind *const *kind = environment_kinds; *kind; kind++)
        (*kind)->activate(environment, script);
}
