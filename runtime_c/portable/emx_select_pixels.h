/* Nearest-neighbour resizing, of any element type. */
#ifndef EMX_SELECT_PIXELS_H
#define EMX_SELECT_PIXELS_H

#include "emx_resample_shape.h"

/* One tap on each axis and no weights. `channels` counts bytes. */
void emx_select_pixels(const emx_resample_shape *s, const void *in, void *out, int32_t first_row, int32_t rows);

#endif
