/* The float functions of a map that take more than a few instructions.
 *
 * C libraries differ in their results, and newlib's bring errno and its RAM with them. These use single precision only,
 * keep no state, and treat infinities, NaN and signed zeros as C does. */
#ifndef EMX_MATH_H
#define EMX_MATH_H

#include "emx_scalar_f32.h"

/* Exact. */
float emx_sqrt_f32(float x);
float emx_fmod_f32(float a, float b);

/* Within 5e-7 of the result's size, as are the inline ones below. */
float emx_acosh_f32(float x);
float emx_asinh_f32(float x);
float emx_atan_f32(float x);
float emx_atanh_f32(float x);
float emx_cos_f32(float x);
float emx_cosh_f32(float x);
float emx_erf_f32(float x);
float emx_exp_f32(float x);
float emx_expm1_f32(float x);
float emx_log_f32(float x);
float emx_log1p_f32(float x);
float emx_sin_f32(float x);
float emx_sinh_f32(float x);
float emx_tanh_f32(float x);

/* Likewise for |y| up to 4; beyond that the error grows in proportion to y. */
float emx_pow_f32(float x, float y);

EMX_INLINE float emx_sigmoid_f32(float x) { return 1.0f / (1.0f + emx_exp_f32(-x)); }
EMX_INLINE float emx_tan_f32(float x) { return emx_sin_f32(x) / emx_cos_f32(x); }
EMX_INLINE float emx_asin_f32(float x) { return emx_atan_f32(x / emx_sqrt_f32((1.0f - x) * (1.0f + x))); }
EMX_INLINE float emx_acos_f32(float x) { return 2.0f * emx_atan_f32(emx_sqrt_f32((1.0f - x) / (1.0f + x))); }

EMX_INLINE float emx_with_sign_f32(float size, float sign)
{
    return emx_from_bits_f32((emx_bits_of_f32(size) & 0x7FFFFFFFu) | (emx_bits_of_f32(sign) & 0x80000000u));
}

/* From 2^23 on, every float is whole. */
EMX_INLINE float emx_trunc_f32(float x) { return emx_abs_f32(x) < 8388608.0f ? emx_with_sign_f32((float)(int32_t)x, x) : x; }

EMX_INLINE float emx_floor_f32(float x)
{
    const float whole = emx_trunc_f32(x);
    return whole > x ? whole - 1.0f : whole;
}

EMX_INLINE float emx_ceil_f32(float x) { return -emx_floor_f32(-x); }

/* Ties go to even. */
EMX_INLINE float emx_round_f32(float x)
{
    const float whole = emx_trunc_f32(x), rest = emx_abs_f32(x - whole);
    return rest > 0.5f || (rest == 0.5f && ((int32_t)whole & 1)) ? whole + emx_with_sign_f32(1.0f, x) : whole;
}

EMX_INLINE float emx_mod_f32(float a, float b)
{
    const float rest = emx_fmod_f32(a, b);
    return rest == 0.0f ? emx_with_sign_f32(0.0f, b) : (rest < 0.0f) != (b < 0.0f) ? rest + b : rest;
}

#endif
