/* What a node has used so far. The file exists only until the attempt's record has the total. */
#pragma once

char *usage_path(const char *records, long attempt, long node);
