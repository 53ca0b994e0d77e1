/* Product of two int8 activations, whose sums fit 32 bits. */
#ifndef EMX_QUANTIZED_MATMUL_H
#define EMX_QUANTIZED_MATMUL_H

#include "emx_matmul_shape.h"
#include "emx_requantize.h"

typedef struct {
    emx_matmul_shape shape;
    int32_t a_zero_point, b_zero_point, multiplier, shift;
    emx_output_codes output;
} emx_quantized_matmul_params;

void emx_quantized_matmul(const emx_quantized_matmul_params *p, const int8_t *a, const int8_t *b, int8_t *out);

#endif
