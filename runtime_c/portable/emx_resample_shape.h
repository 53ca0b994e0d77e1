/* Tables for resizing [rows][columns][channels]: each output row or column reads `taps` input ones. */
#ifndef EMX_RESAMPLE_SHAPE_H
#define EMX_RESAMPLE_SHAPE_H

#include "emx_kernel.h"

typedef struct {
    int32_t out, taps;
    const int32_t *indices; /* [out][taps] */
    const void *weights;    /* likewise */
} emx_resample_axis;

/* A call gets `in` at row first_rows[first_row]. */
typedef struct {
    emx_resample_axis rows, columns;
    const int32_t *first_rows;
    int32_t in_columns, channels;
} emx_resample_shape;

/* The offset from `in` of the row that tap `tap` of the rows' table reads. */
EMX_INLINE int32_t emx_resample_row(const emx_resample_shape *s, int32_t first_row, int32_t tap)
{
    return (s->rows.indices[tap] - s->first_rows[first_row]) * s->in_columns * s->channels;
}

#endif
