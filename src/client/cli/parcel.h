/* What goes to a host with a command line: the settings' files, named variables and frozen code. */
#pragma once

#include "client/cli/cli.h"
#include "client/remote/wire.h"

/* It owns what the request borrows. */
struct parcel {
    struct strbuf input;
    json_t *options;
    json_t *code;
};

#define AUTO_PARCEL CLEANUP(parcel_free) struct parcel

void parcel_free(struct parcel *parcel);
int parcel_add_settings(struct parcel *parcel, struct invocation *call, struct request *request,
                        struct error *err);
/* For a command that starts runs again: what today's defaults and the host's profiles name. */
void parcel_add_variables(struct invocation *call, struct request *request);
/* The settings and the code, for a comparison with a submission on the request's host. */
int parcel_add_today(struct parcel *parcel, struct invocation *call, struct request *request,
                     struct error *err);
int parcel_add_code(struct parcel *parcel, struct invocation *call, struct request *request,
                    struct error *err);
/* For `rerun --new-code`: the code for the plan in `text`, which the host has made. */
int parcel_add_new_code(struct parcel *parcel, struct invocation *call, const struct strbuf *text,
                        struct request *request, struct error *err);
