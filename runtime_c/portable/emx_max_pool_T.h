/* Max pooling. Padding is skipped, and a window with no cell gives the lowest value. */
#ifndef EMX_MAX_POOL_H_T
#define EMX_MAX_POOL_H_T

#include "emx_pool_shape.h"
#include "emx_types.h"

void emx_max_pool_T(const emx_pool_shape *s, const emx_T *in, emx_T *out, int32_t first_row, int32_t rows);

/* Over the whole input, whose rows these are. scratch holds one pixel from call to call; the last writes `out`. */
void emx_global_max_pool_T(const emx_pool_shape *s, const emx_T *in, emx_T *out, void *scratch, int32_t first_row,
                           int32_t rows);

#endif
