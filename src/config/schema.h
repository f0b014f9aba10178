/*
 * The JSON Schema of stint.yaml, for editors: the table of settings, in the shapes of
 * assets/shapes.json. It accepts all that stint does, and leaves such things as units to stint.
 */
#pragma once

#include "base/strbuf.h"

#define SCHEMA_NAME ".stint.schema.json"

void schema_write(struct strbuf *out);
