/* The circular functions and their inverses. See emx_math.h. */
#ifndef EMX_TRIG_H
#define EMX_TRIG_H

#include "emx_sqrt.h"

float emx_atan_f32(float x);
float emx_cos_f32(float x);
float emx_sin_f32(float x);

EMX_INLINE float emx_tan_f32(float x) { return emx_sin_f32(x) / emx_cos_f32(x); }
EMX_INLINE float emx_asin_f32(float x) { return emx_atan_f32(x / emx_sqrt_f32((1.0f - x) * (1.0f + x))); }
EMX_INLINE float emx_acos_f32(float x) { return 2.0f * emx_atan_f32(emx_sqrt_f32((1.0f - x) / (1.0f + x))); }

#endif
