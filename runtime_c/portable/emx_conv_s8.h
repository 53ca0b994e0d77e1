/* Int8 convolution of any shape, with any number of groups. See emx_window.h for the rows. */
#ifndef EMX_CONV_S8_H
#define EMX_CONV_S8_H

#include "emx_conv_shape.h"
#include "emx_requantize.h"

typedef struct {
    emx_conv_shape shape;
    int32_t input_zero_point;
    emx_output_codes output;
    const int8_t *weights;
    const int8_t *weight_zero_points; /* for each filter, or NULL for none */
    const int32_t *bias, *multipliers;
    const int8_t *shifts;
} emx_conv_s8_params;

/* scratch: two windows of one group as int16, so 4 * kernel rows * kernel columns * depth bytes. */
void emx_conv_s8(const emx_conv_s8_params *p, const int8_t *in, int8_t *out, void *scratch, int32_t first_row,
                 int32_t rows);

/* The raw sums, which wrap, with every zero point given at run time. Same scratch. */
void emx_conv_sums_s8(const emx_conv_shape *shape, const int8_t *in, const int8_t *zero_point, const int8_t *weights,
                      const int8_t *weight_zero_points, int32_t *out, void *scratch, int32_t first_row, int32_t rows);

#endif
