/* The geometry of a pool over [rows][layers][columns][channels]. A 2-D pool has one layer. */
#ifndef EMX_POOL_SHAPE_H
#define EMX_POOL_SHAPE_H

#include "emx_window.h"

typedef struct {
    emx_axis axes[3];
    int32_t channels;
    int32_t counts_padding;
    int32_t pads_after[3]; /* only where padding counts */
} emx_pool_shape;

/* The cells of one window that lie in the input: counts[a] along axis a, steps[a] elements apart. */
typedef struct {
    int32_t offset, counts[3], steps[3];
    int32_t divisor; /* of an average; at least 1 */
} emx_cells;

EMX_INLINE int32_t emx_pool_pixels(const emx_pool_shape *s, int32_t rows) { return rows * s->axes[1].out * s->axes[2].out; }

/* The window at `position`, which then moves on to the next output pixel. */
EMX_INLINE emx_cells emx_next_cells(const emx_pool_shape *s, int32_t first_row, int32_t position[3])
{
    emx_cells cells;
    int32_t stride = s->channels;
    cells.offset = 0;
    cells.divisor = 1;
    for (int32_t a = 2; a >= 0; stride *= s->axes[a--].size) {
        emx_axis axis = s->axes[a];
        emx_taps taps = emx_taps_inside(&axis, position[a]);
        const int32_t start = a == 0 ? emx_first_input_row(&axis, first_row) : 0;
        cells.offset += (taps.origin + taps.first * axis.dilation - start) * stride;
        cells.counts[a] = taps.stop - taps.first;
        cells.steps[a] = axis.dilation * stride;
        if (s->counts_padding) {
            axis.size += axis.pad + s->pads_after[a];
            axis.pad = 0;
            taps = emx_taps_inside(&axis, position[a]);
        }
        cells.divisor *= emx_max(taps.stop - taps.first, 1);
    }
    for (int32_t a = 2; ++position[a] == s->axes[a].out && a > 0; a--)
        position[a] = 0;
    return cells;
}

/* Runs the statement that follows with `at` as the offset of each cell in turn. */
#define EMX_FOR_EACH_CELL(at, cells)                                                                              \
    for (int32_t cell_row = 0; cell_row < (cells).counts[0]; cell_row++)                                          \
        for (int32_t cell_layer = 0; cell_layer < (cells).counts[1]; cell_layer++)                                \
            for (int32_t cells_left = (cells).counts[2],                                                          \
                         at = (cells).offset + cell_row * (cells).steps[0] + cell_layer * (cells).steps[1];       \
                 cells_left > 0; cells_left--, at += (cells).steps[2])

#endif
