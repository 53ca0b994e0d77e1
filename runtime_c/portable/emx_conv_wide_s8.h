/* Int8 convolution for the rare layer whose sums could pass 32 bits. Exact, and slow. */
#ifndef EMX_CONV_WIDE_S8_H
#define EMX_CONV_WIDE_S8_H

#include "emx_conv_shape.h"
#include "emx_requantize.h"

typedef struct {
    emx_conv_shape shape;
    int32_t input_zero_point;
    emx_output_codes output;
    const int16_t *weights; /* less their zero point */
    const int64_t *bias;
    const int32_t *multipliers;
    const int8_t *shifts;
} emx_conv_wide_s8_params;

void emx_conv_wide_s8(const emx_conv_wide_s8_params *p, const int8_t *in, int8_t *out, int32_t first_row, int32_t rows);

#endif
