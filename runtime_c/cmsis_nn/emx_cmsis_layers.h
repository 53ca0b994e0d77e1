/* Dense layers, pools, Add, Mul and Softmax on CMSIS-NN. */
#ifndef EMX_CMSIS_LAYERS_H
#define EMX_CMSIS_LAYERS_H

#include "emx_cmsis.h"

typedef struct {
    int32_t pixels_per_row, depth, outputs, multiplier, shift;
    emx_output_codes output;
    const int8_t *weights; /* [outputs][depth] */
    const int32_t *bias;   /* includes the input's zero point */
} emx_cmsis_dense_params;

int emx_cmsis_dense(const emx_cmsis_dense_params *p, const int8_t *in, int8_t *out, int32_t first_row, int32_t rows);

/* Every window touches the input. */
typedef struct {
    emx_axis rows, columns;
    int32_t channels, low, high;
} emx_cmsis_pool_params;

int emx_cmsis_max_pool(const emx_cmsis_pool_params *p, const int8_t *in, int8_t *out, int32_t first_row, int32_t rows);

/* scratch: 4 bytes for each channel. */
int emx_cmsis_average_pool(const emx_cmsis_pool_params *p, const int8_t *in, int8_t *out, void *scratch,
                           int32_t first_row, int32_t rows);

/* Mul has no use for the inputs' own factors. `out` may start at or before either input. */
typedef struct {
    int32_t row_size, zero_points[2], multipliers[2], shifts[2], multiplier, shift;
    emx_output_codes output;
} emx_cmsis_binary_params;

int emx_cmsis_add(const emx_cmsis_binary_params *p, const int8_t *a, const int8_t *b, int8_t *out, int32_t first_row,
                  int32_t rows);
int emx_cmsis_mul(const emx_cmsis_binary_params *p, const int8_t *a, const int8_t *b, int8_t *out, int32_t first_row,
                  int32_t rows);

typedef struct {
    int32_t lines, length, multiplier, shift, diff_min;
} emx_cmsis_softmax_params;

void emx_cmsis_softmax(const emx_cmsis_softmax_params *p, const int8_t *in, int8_t *out);

#endif
