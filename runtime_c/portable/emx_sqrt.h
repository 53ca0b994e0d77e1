/* The square root, correctly rounded. See emx_math.h. */
#ifndef EMX_SQRT_H
#define EMX_SQRT_H

#include "emx_math.h"

float emx_sqrt_f32(float x);

#endif
