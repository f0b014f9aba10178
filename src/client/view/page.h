/* The one page of `ui` and `report`. Its source is in web/. */
#pragma once

#include <stdbool.h>

#include "base/strbuf.h"

/* All of a live page. A report's data goes after it, in <script id="data">. */
void page_add_start(struct strbuf *page, bool is_live);
