/* An image from a Dockerfile, built at submission, since compute nodes often have no network. */
#pragma once

#include "snapshot/stage_request.h"

/*
 * Points `container` at the image by its content, so that a later build changes no queued run.
 * `earlier` is the container of the submission that is being run again, or NULL.
 */
int container_build(const struct stage_request *request, json_t *container, const json_t *earlier,
                    struct error *err);
