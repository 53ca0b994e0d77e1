/* An int8 dense layer that takes its flattened input a few rows at a time. */
#ifndef EMX_DENSE_BY_ROWS_S8_H
#define EMX_DENSE_BY_ROWS_S8_H

#include "emx_requantize.h"

typedef struct {
    int32_t rows, row_size, outputs;
    emx_output_codes output;
    const int8_t *weights;             /* [outputs][rows][row_size] */
    const int32_t *bias, *multipliers; /* the bias includes the input's zero point */
    const int8_t *shifts;
} emx_dense_by_rows_s8_params;

/* The rows are the input's. scratch holds an int32 for each output from call to call; the last writes `out`. */
void emx_dense_by_rows_s8(const emx_dense_by_rows_s8_params *p, const int8_t *in, int8_t *out, void *scratch,
                          int32_t first_row, int32_t rows);

#endif
