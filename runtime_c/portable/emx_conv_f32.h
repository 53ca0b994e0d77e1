/* Float convolution of any shape, with any number of groups. See emx_window.h for the rows. */
#ifndef EMX_CONV_F32_H
#define EMX_CONV_F32_H

#include "emx_conv_shape.h"

typedef struct {
    emx_conv_shape shape;
    float low, high;
} emx_conv_f32_params;

void emx_conv_f32(const emx_conv_f32_params *p, const float *in, const float *weights, const float *bias, float *out,
                  int32_t first_row, int32_t rows);

/* For one filter to each input channel. */
void emx_depthwise_f32(const emx_conv_f32_params *p, const float *in, const float *weights, const float *bias,
                       float *out, int32_t first_row, int32_t rows);

#endif
