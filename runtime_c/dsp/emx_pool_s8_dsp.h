/* Int8 pooling over at least four channels, four at a time. Bit-exact with the portable kernels.
 * listed_taps is the window's own count. scratch: a uintptr_t for each tap, and one more. */
#ifndef EMX_POOL_S8_DSP_H
#define EMX_POOL_S8_DSP_H

#include "emx_tap_list.h"

/* The padding holds -128. */
void emx_max_pool_s8_dsp(const emx_tap_list_params *p, const int8_t *in, int8_t *out, void *scratch, int32_t first_row,
                         int32_t rows);

/* The mean of the raw codes, ties away from code 0. At most 256 taps, none in the padding. */
void emx_average_pool_s8_dsp(const emx_tap_list_params *p, const int8_t *in, int8_t *out, void *scratch,
                             int32_t first_row, int32_t rows);

#endif
