/* Settings as the options of qsub and qrsh. */
#pragma once

#include "base/error.h"
#include "base/json.h"

enum request_use {
    FOR_QSUB,
    FOR_QRSH,
    FOR_TRIAL, /* Without what `qsub -w v` cannot judge. */
};

/* Fails on what Grid Engine or the site has no way to ask for. */
int request_words(const json_t *settings, enum request_use use, struct strvec *words,
                  struct error *err);
/* Would some queue take it on an empty cluster? */
int request_verify(const json_t *settings, struct error *err);
