/* Floats to int8 codes, for Helium: round(x / scale) + zero point, with ties to even, saturated. NaN gives -128. */
#ifndef EMX_MVE_QUANTIZE_F32_H
#define EMX_MVE_QUANTIZE_F32_H

#include "emx_kernel.h"

/* The assembly knows these offsets. */
typedef struct {
    float low, high;    /*  0: the values of the codes -128 and 127 */
    float scale;        /*  8 */
    float reciprocal;   /* 12: correctly rounded */
    int32_t zero_point; /* 16 */
    int32_t row_size;
} emx_mve_quantize_f32_params;

/* `out` may start at or before `in`. */
void emx_mve_quantize_f32(const emx_mve_quantize_f32_params *p, const float *in, int8_t *out, int32_t first_row,
                          int32_t rows);

#endif
