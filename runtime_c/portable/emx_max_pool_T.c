#include "emx_max_pool_T.h"
#include "emx_scalar_T.h"

EMX_INLINE void start(emx_T *best, int32_t channels)
{
    for (int32_t c = 0; c < channels; c++)
        best[c] = emx_lowest_T();
}

EMX_INLINE void keep_larger(emx_T *restrict best, const emx_T *restrict cell, int32_t channels)
{
    for (int32_t c = 0; c < channels; c++)
        best[c] = emx_max_T(best[c], cell[c]);
}

EMX_KERNEL void emx_max_pool_T(const emx_pool_shape *s, const emx_T *in, emx_T *out, int32_t first_row, int32_t rows)
{
    const int32_t channels = s->channels;
    int32_t position[3] = {first_row, 0, 0};
    for (int32_t pixels = emx_pool_pixels(s, rows); pixels > 0; pixels--, out += channels) {
        const emx_cells cells = emx_next_cells(s, first_row, position);
        start(out, channels);
        EMX_FOR_EACH_CELL(at, cells)
            keep_larger(out, in + at, channels);
    }
}

EMX_KERNEL void emx_global_max_pool_T(const emx_pool_shape *s, const emx_T *in, emx_T *out, void *scratch,
                                      int32_t first_row, int32_t rows)
{
    if (first_row == 0)
        start(scratch, s->channels);
    for (int32_t cells = rows * s->axes[1].size * s->axes[2].size; cells > 0; cells--, in += s->channels)
        keep_larger(scratch, in, s->channels);
    if (first_row + rows == s->axes[0].size) {
        start(out, s->channels);
        keep_larger(out, scratch, s->channels);
    }
}
