/* Lists where a mask is true. */
#ifndef EMX_TRUE_POSITIONS_H
#define EMX_TRUE_POSITIONS_H

#include "emx_kernel.h"

/* mask, places: [length]; the places past `count` are 0. */
void emx_true_positions(int32_t length, const uint8_t *mask, int32_t *places, int32_t *count);

#endif
