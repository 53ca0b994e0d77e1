/* Matrix product. */
#ifndef EMX_MATMUL_H_T
#define EMX_MATMUL_H_T

#include "emx_matmul_shape.h"
#include "emx_types.h"

void emx_matmul_T(const emx_matmul_shape *s, const emx_T *a, const emx_T *b, emx_T *out);

#endif
