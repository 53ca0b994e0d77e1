/* A float dense layer that takes its flattened input a few rows at a time. It sums in the order of emx_conv_f32. */
#ifndef EMX_DENSE_BY_ROWS_F32_H
#define EMX_DENSE_BY_ROWS_F32_H

#include "emx_kernel.h"

typedef struct {
    int32_t rows, row_size, outputs;
    float low, high;
    const float *weights, *bias; /* [outputs][rows][row_size], and [outputs] */
} emx_dense_by_rows_f32_params;

/* The rows are the input's. scratch holds a float for each output from call to call; the last writes `out`. */
void emx_dense_by_rows_f32(const emx_dense_by_rows_f32_params *p, const float *in, float *out, void *scratch,
                           int32_t first_row, int32_t rows);

#endif
