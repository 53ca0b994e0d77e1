#include "emx_dense_by_rows_s8.h"

typedef int32_t EMX_MAY_ALIAS kept_sum;

EMX_KERNEL void emx_dense_by_rows_s8(const emx_dense_by_rows_s8_params *p, const int8_t *in, int8_t *out, void *scratch,
                                     int32_t first_row, int32_t rows)
{
    kept_sum *sums = scratch;
    for (int32_t o = 0; o < p->outputs; o++) {
        const int8_t *weights = p->weights + (o * p->rows + first_row) * p->row_size;
        int32_t sum = first_row ? sums[o] : p->bias[o];
        for (int32_t k = 0; k < rows * p->row_size; k++)
            sum += in[k] * weights[k];
        sums[o] = sum;
        if (first_row + rows == p->rows)
            out[o] = emx_to_code(emx_requantize(sum, p->multipliers[o], p->shifts[o]), &p->output);
    }
}
