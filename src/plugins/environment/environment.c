#include "plugins/environment/environment.h"

#include "base/record.h"
#include "core/spec.h"

static const char *const uses[] = {"", "built", "as_is", "private", NULL};

static const struct field locked_fields[] = {FIELD_NAMED(locked_project, use, uses),
                                             FIELD(locked_project, activates),
                                             FIELD(locked_project, root),
                                             FIELD(locked_project, prefix),
                                             FIELD(locked_project, source),
                                             FIELD(locked_project, key),
                                             FIELD(locked_project, name),
                                             FIELD(locked_project, links),
                                             {0}};

static const struct field fields[] = {FIELD(environment, conda),
                                      FIELD(environment, venv),
                                      FIELD(environment, built),
                                      FIELD(environment, kind),
                                      FIELD(environment, key),
                                      FIELD_NESTED(environment, uv, locked_fields),
                                      FIELD_NESTED(environment, pixi, locked_fields),
                                      FIELD(environment, loses_pythonpath),
                                      {0}};

struct environment environment_of(const json_t *settings)
{
    struct environment environment = {.uv.root = "", .pixi.root = ""};

    record_read(fields, &environment, spec_environment(settings));
    return environment;
}

json_t *environment_encode(const struct environment *environment)
{
    return record_write(fields, environment, json_object());
}
