/* emx_dense_by_rows_s8 with Helium's dot product. */
#ifndef EMX_MVE_DENSE_BY_ROWS_S8_H
#define EMX_MVE_DENSE_BY_ROWS_S8_H

#include "emx_dense_by_rows_s8.h"

void emx_mve_dense_by_rows_s8(const emx_dense_by_rows_s8_params *p, const int8_t *in, int8_t *out, void *scratch,
                              int32_t first_row, int32_t rows);

#endif
