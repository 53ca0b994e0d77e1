/* Int8 average pooling. */
#ifndef EMX_AVERAGE_POOL_S8_H
#define EMX_AVERAGE_POOL_S8_H

#include "emx_pool_shape.h"
#include "emx_requantize.h"

/* With right_shift 0: the mean of the raw codes, ties away from code 0. Otherwise the sum of the codes less their zero
 * point, times (multiplier << 23) / cells, shifted right with one rounding. */
typedef struct {
    emx_pool_shape shape;
    int32_t input_zero_point, multiplier, right_shift;
    emx_output_codes output;
} emx_average_pool_s8_params;

void emx_average_pool_s8(const emx_average_pool_s8_params *p, const int8_t *in, int8_t *out, int32_t first_row,
                         int32_t rows);

/* Over the whole input, whose rows these are. scratch holds an int32 for each channel from call to call; the last
 * writes `out`. */
void emx_global_average_pool_s8(const emx_average_pool_s8_params *p, const int8_t *in, int8_t *out, void *scratch,
                                int32_t first_row, int32_t rows);

#endif
