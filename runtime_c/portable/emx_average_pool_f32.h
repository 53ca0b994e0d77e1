/* Float average pooling. */
#ifndef EMX_AVERAGE_POOL_F32_H
#define EMX_AVERAGE_POOL_F32_H

#include "emx_pool_shape.h"

void emx_average_pool_f32(const emx_pool_shape *s, const float *in, float *out, int32_t first_row, int32_t rows);

/* Over the whole input, whose rows these are. scratch holds a float for each channel from call to call; the last
 * writes `out`. */
void emx_global_average_pool_f32(const emx_pool_shape *s, const float *in, float *out, void *scratch, int32_t first_row,
                                 int32_t rows);

#endif
