/* Root's right to write to a file whatever its permissions say. Other users have nothing to lose.
 */
#pragma once

#include <stdbool.h>

/* No program that this process starts from now on has that right. */
void privilege_heed_permissions(void);
/* Could such a program write to this file? A file server may decide by the user alone. */
bool privilege_could_write(const char *path);
