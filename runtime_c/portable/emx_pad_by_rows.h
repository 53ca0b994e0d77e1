/* Constant padding of [rows][layers][columns] cells, of any element type. */
#ifndef EMX_PAD_BY_ROWS_H
#define EMX_PAD_BY_ROWS_H

#include "emx_kernel.h"

typedef struct {
    int32_t size, before, out;
} emx_padded_axis;

typedef struct {
    emx_padded_axis axes[3];
    int32_t cell_bytes, element_bytes;
} emx_pad_by_rows_params;

/* The rows are the output's. `in` is at the first input row among them, and `value` at one element. */
void emx_pad_by_rows(const emx_pad_by_rows_params *p, const void *in, const void *value, void *out, int32_t first_row,
                     int32_t rows);

#endif
