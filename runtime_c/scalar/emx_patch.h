/* Convolutions as matrix products: the window of an output pixel is copied into a patch, in the order of a filter's
 * weights, and each kernel widens it on the way as its multiplier needs. */
#ifndef EMX_PATCH_H
#define EMX_PATCH_H

#include "emx_requantize.h"
#include "emx_window.h"

#define EMX_PATCH_FILTERS 4 /* in a block of packed weights */

typedef struct {
    emx_axis rows, columns;
    int32_t channels;       /* of an input pixel */
    int32_t groups;
    int32_t depth, filters; /* input and output channels of one group */
    int32_t length;         /* of a patch: the window's taps times depth */
    int32_t group_words;    /* packed words of one group */
    int32_t pixels_at_once; /* 1 or 2: the patches that fit the scratch */
    int32_t is_pointwise;   /* the patches are the input pixels, one after another */
    int32_t out_stride, input_zero_point;
    emx_output_codes output;
} emx_patch_conv_params;

/* Visits the output pixels of a call in order. `top` counts from the first row that the call was given. */
typedef struct {
    const int8_t *in;
    int32_t top, left, rows_given, columns_to_go;
} emx_patch_cursor;

/* Each appends `count` elements to a patch and returns where the next go. */
typedef void *emx_patch_copy(void *to, const int8_t *from, int32_t count);
typedef void *emx_patch_fill(void *to, int32_t value, int32_t count);

EMX_INLINE emx_patch_cursor emx_first_patch(const emx_patch_conv_params *p, const int8_t *in, int32_t first_row)
{
    const int32_t skipped = emx_first_input_row(&p->rows, first_row);
    emx_patch_cursor at;
    at.in = in;
    at.top = first_row * p->rows.stride - p->rows.pad - skipped;
    at.left = -p->columns.pad;
    at.rows_given = p->rows.size - skipped;
    at.columns_to_go = p->columns.out;
    return at;
}

/* Writes the patch at the cursor, and moves on. Every count is a multiple of the depth. */
EMX_INLINE void emx_next_patch(const emx_patch_conv_params *p, emx_patch_cursor *at, void *to, emx_patch_copy *copy,
                               emx_patch_fill *fill)
{
    const int32_t left = at->left, width = p->columns.size, taps = p->columns.kernel, run = taps * p->depth;
    const int32_t channels = p->channels;
    const int is_dense = p->columns.dilation == 1 && p->groups == 1;
    int32_t y = at->top, rows = p->rows.kernel;

    if (--at->columns_to_go > 0) {
        at->left = left + p->columns.stride;
    } else {
        at->columns_to_go = p->columns.out;
        at->left = -p->columns.pad;
        at->top = y + p->rows.stride;
    }

    if (is_dense && (left | y) >= 0 && left + taps <= width && y + (rows - 1) * p->rows.dilation < at->rows_given) {
        const int32_t step = p->rows.dilation * width * channels;
        for (const int8_t *from = at->in + (y * width + left) * channels;; from += step) {
            to = copy(to, from, run);
            if (--rows == 0)
                return;
        }
    }
    for (; rows > 0; rows--, y += p->rows.dilation) {
        if ((uint32_t)y >= (uint32_t)at->rows_given) {
            to = fill(to, p->input_zero_point, run);
            continue;
        }
        for (int32_t x = left, to_go = taps, count; to_go > 0; to_go -= count, x += count * p->columns.dilation) {
            if ((uint32_t)x < (uint32_t)width) {
                count = is_dense ? emx_min(to_go, width - x) : 1;
                to = copy(to, at->in + (y * width + x) * channels, count * p->depth);
            } else {
                count = 1;
                to = fill(to, p->input_zero_point, p->depth);
            }
        }
    }
}

/* Where the block after the one at `first` starts. The last overlaps its neighbour, so that every block is whole. */
EMX_INLINE int32_t emx_next_block(int32_t first, int32_t last)
{
    return first == last ? last + 1 : emx_min(first + EMX_PATCH_FILTERS, last);
}

#endif
