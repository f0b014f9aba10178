/* The lines of a file of any size, in bounded memory. A file that cannot be read has none. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* `line` ends in a NUL and may be changed. `offset` is where it starts. False stops the walk. */
typedef bool line_visitor(char *line, off_t offset, void *context);

/*
 * Both look only at the last `most` bytes. A carriage return ends a line too, since progress bars
 * redraw with it. Empty lines are passed over, and so is the part of one that the limit has cut.
 */
void lines_forwards(const char *path, off_t most, line_visitor *visit, void *context);
void lines_backwards(const char *path, off_t most, line_visitor *visit, void *context);
