/* Determinants, by Gaussian elimination with partial pivoting. */
#ifndef EMX_DETERMINANT_F32_H
#define EMX_DETERMINANT_F32_H

#include "emx_kernel.h"

/* in: [matrices][size][size]. out: [matrices]. scratch: one matrix. */
void emx_determinant_f32(int32_t matrices, int32_t size, const float *in, float *out, void *scratch);

#endif
