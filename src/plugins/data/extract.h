/*
 * Unpacking archives with the node's own tar and unzip. Each goes into an empty folder of its own
 * and is then moved into place, so a link that one archive made never leads another astray.
 */
#pragma once

#include "plugins/data/listing.h"

/*
 * Unpacks the listing's archives below `target`, each into the folder in which it stands. Where two
 * hold the same name, the later wins. `work` is an empty folder on the same disk. Each archive's
 * size is added to `done`.
 */
int archives_unpack(const struct data_listing *listing, const char *work, const char *target,
                    _Atomic long *done, struct error *err);
