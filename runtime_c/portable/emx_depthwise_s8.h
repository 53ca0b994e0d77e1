/* Int8 depthwise convolution with one filter for each channel. */
#ifndef EMX_DEPTHWISE_S8_H
#define EMX_DEPTHWISE_S8_H

#include "emx_conv_s8.h"

/* The weights are [kernel rows][kernel columns][channels], with no zero points. */
void emx_depthwise_s8(const emx_conv_s8_params *p, const int8_t *in, int8_t *out, int32_t first_row, int32_t rows);

#endif
