/* The logarithm, and the functions made from it. See emx_math.h. */
#ifndef EMX_LOG_H
#define EMX_LOG_H

#include "emx_math.h"

float emx_acosh_f32(float x);
float emx_asinh_f32(float x);
float emx_atanh_f32(float x);
float emx_log_f32(float x);
float emx_log1p_f32(float x);

/* Beyond |y| = 4 the error grows in proportion to y. */
float emx_pow_f32(float x, float y);

#endif
