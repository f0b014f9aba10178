/* What a program's file says of itself. */
#pragma once

#include "base/strvec.h"

/* Adds the shared libraries that a 64-bit program names. Any other file adds none. */
void elf_needed_libraries(const char *path, struct strvec *names);
