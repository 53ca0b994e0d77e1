/* A pointwise int8 convolution that reads its input in place, a pixel at a time, and so needs no scratch.
 * The depth is a multiple of 4 and `in` is aligned to 4. The weights and the two forms are those of emx_conv_s8_dsp. */
#ifndef EMX_DENSE_S8_DSP_H
#define EMX_DENSE_S8_DSP_H

#include "emx_patch.h"

void emx_dense_s8_dsp(const emx_patch_conv_params *p, const int8_t *in, const uint32_t *packed, int8_t *out,
                      int32_t first_row, int32_t rows);

void emx_dense_wide_s8_dsp(const emx_patch_conv_params *p, const int8_t *in, const uint32_t *packed, int8_t *out,
                           int32_t first_row, int32_t rows);

#endif
