#include "plugins/environment/prepare.h"

#include "plugins/environment/kinds.h"
#include "plugins/environment/prelude.h"
#include "plugins/environment/python_hook.h"

extern const char asset_build_environment_sh[];

static int refuse_rivals(const json_t *settings, struct error *err)
{
    const char *first = NULL;

    for (const char *const *key = WORDS(KEY(conda), KEY(venv), KEY(uv), KEY(pixi)); *key; key++) {
        if (!setting_is_on(settings, *key))
            continue;
        if (first)
            return error_usage(err, "%s and %s are both set; keep one", first, *key);
        first = *key;
    }
    return 0;
}

int environment_prepare(const struct stage_request *request, struct error *err)
{
    AUTO_JSON *kept = json_array();
    AUTO_CALLS calls = {0};
    struct environment_request wanted = {
        .request = request, .settings = request->stage->settings, .calls = &calls, .kept = kept};

    json_object_del(request->resolved, KEY(environment));
    if (refuse_rivals(wanted.settings, err) < 0)
        return -1;
    if (setting_is_on(wanted.settings, KEY(uv)) || setting_is_on(wanted.settings, KEY(pixi)) ||
        code_is_installable(request->code))
        calls_read(&calls, request);
    for (const struct environment_kind *const *kind = environment_kinds; *kind; kind++) {
        AUTO_STRBUF preamble = {0};
        prelude_begin(&preamble, spec_modules(wanted.settings), NULL);
        strbuf_add_text(&preamble, asset_build_environment_sh);
        environment_activate(&wanted.found, &preamble);
        wanted.preamble = preamble.data;
        if ((*kind)->prepare(&wanted, err) < 0)
            return -1;
    }
    python_hook_prepare(&wanted.found, &calls);
    AUTO_JSON *environment = environment_encode(&wanted.found);
    if (json_object_size(environment))
        json_object_set(request->resolved, KEY(environment), environment);
    return 0;
}
