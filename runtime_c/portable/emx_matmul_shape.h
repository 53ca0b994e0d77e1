/* The geometry of a product of two tensors: a is [rows][depth] and the output [rows][columns], for each batch. */
#ifndef EMX_MATMUL_SHAPE_H
#define EMX_MATMUL_SHAPE_H

#include "emx_kernel.h"

typedef struct {
    int32_t batches, rows, depth, columns;
    int32_t a_batch_step, b_batch_step; /* 0 where an operand is shared */
    int32_t b_depth_step, b_column_step;
} emx_matmul_shape;

#endif
