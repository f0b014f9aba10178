/* Found only where the system has no header of this name, as on macOS. */
#pragma once

#include <libkern/OSByteOrder.h>

#define htole64 OSSwapHostToLittleInt64
#define le16toh OSSwapLittleToHostInt16
#define le32toh OSSwapLittleToHostInt32
#define le64toh OSSwapLittleToHostInt64
