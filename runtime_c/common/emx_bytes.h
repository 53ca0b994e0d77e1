/* Copying and filling. Size-optimised C libraries do these a byte at a time. */
#ifndef EMX_BYTES_H
#define EMX_BYTES_H

#include "emx_kernel.h"

/* Copies forwards, so `to` may overlap `from` if it starts at or before it. */
void emx_copy_bytes(void *to, const void *from, int32_t bytes);

void emx_fill_bytes(void *to, int32_t value, int32_t bytes);

#endif
