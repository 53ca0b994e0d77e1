/* The exponential, and the functions made from it. See emx_math.h. */
#ifndef EMX_EXP_H
#define EMX_EXP_H

#include "emx_math.h"

float emx_cosh_f32(float x);
float emx_erf_f32(float x);
float emx_exp_f32(float x);
float emx_expm1_f32(float x);
float emx_sinh_f32(float x);
float emx_tanh_f32(float x);

EMX_INLINE float emx_sigmoid_f32(float x) { return 1.0f / (1.0f + emx_exp_f32(-x)); }

#endif
