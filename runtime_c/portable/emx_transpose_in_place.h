/* Transposes a matrix within its own bytes, for when a RAM budget has no room for a second copy.
 *
 * The long side is cut into `tiles` parts of `tile_length` elements. From [short][tiles][tile_length], whole parts are
 * permuted into [tiles][short][tile_length], and then each tile is transposed through the scratch. When the long side
 * is the outer one, the same two steps run the other way round. */
#ifndef EMX_TRANSPOSE_IN_PLACE_H
#define EMX_TRANSPOSE_IN_PLACE_H

#include "emx_kernel.h"

typedef struct {
    int32_t short_side, tiles, tile_length, element_bytes;
    int32_t long_side_is_outer;
} emx_transpose_in_place_params;

/* `out` is apart from `in`, or starts at or before it. `scratch` holds one tile, and then a bit for each part. */
void emx_transpose_in_place(const emx_transpose_in_place_params *p, const void *in, void *out, void *scratch);

#endif
