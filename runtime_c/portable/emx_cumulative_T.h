/* Running sums and products along each line. */
#ifndef EMX_CUMULATIVE_H_T
#define EMX_CUMULATIVE_H_T

#include "emx_lines.h"
#include "emx_types.h"

typedef struct {
    emx_lines lines;
    uint8_t multiplies, exclusive, reverse;
} emx_cumulative_params_T;

void emx_cumulative_T(const emx_cumulative_params_T *p, const emx_T *in, emx_T *out);

#endif
