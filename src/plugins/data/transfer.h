#pragma once

/*
 * Moves exactly `size` bytes between files or sockets, adding them to `progress` (if given) as they
 * go. A failure takes them off again, and sets errno; an early end is ENODATA.
 */
int transfer(int from, int to, long size, _Atomic long *progress);
