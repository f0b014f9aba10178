/* The Castagnoli checksum. */
#pragma once

#include <stddef.h>
#include <stdint.h>

uint32_t crc32c(const void *data, size_t length);
/* The same without the processor's help, which is how crc32c works where there is none. */
uint32_t crc32c_by_table(const void *data, size_t length);
