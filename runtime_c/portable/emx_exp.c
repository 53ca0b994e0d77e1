#include "emx_exp.h"

EMX_KERNEL float emx_exp_f32(float x)
{
    int32_t n;
    if (!(emx_abs_f32(x) < 105.0f))
        return x < 0.0f ? 0.0f : x * 3e38f;
    n = emx_nearest(x * (1.0f / EMX_LN2));
    return emx_scaled(1.0f + emx_small_expm1(x - (float)n * EMX_LN2_HIGH - (float)n * EMX_LN2_LOW), n);
}

EMX_KERNEL float emx_expm1_f32(float x)
{
    return emx_abs_f32(x) < EMX_LN2 / 2 ? emx_with_sign_f32(emx_small_expm1(x), x) : emx_exp_f32(x) - 1.0f;
}

EMX_KERNEL float emx_tanh_f32(float x)
{
    const float e = emx_expm1_f32(2.0f * emx_min_f32(emx_abs_f32(x), 10.0f));
    return emx_with_sign_f32(e / (e + 2.0f), x);
}

EMX_KERNEL float emx_cosh_f32(float x)
{
    const float root = emx_exp_f32(0.5f * emx_abs_f32(x)); /* the exponential itself overflows before the result does */
    return 0.5f * root * root + 0.5f / (root * root);
}

EMX_KERNEL float emx_sinh_f32(float x)
{
    const float size = emx_abs_f32(x), e = emx_expm1_f32(size);
    return emx_with_sign_f32(size > 10.0f ? emx_cosh_f32(x) : 0.5f * (e + e / (e + 1.0f)), x);
}

/* Chebyshev interpolants: of erf(x) / x in x^2 below 1, and of log(1 - erf(x)) in x - 1 from there to 4. */
EMX_KERNEL float emx_erf_f32(float x)
{
    const float u = x * x, t = emx_min_f32(emx_abs_f32(x), 4.0f) - 1.0f;
    float p;
    if (t < 0.0f) {
        p = -0.026854211f + u * (0.0051890872f + u * (-0.00080168643f + u * 7.875875e-05f));
        return x * (1.1283791f + u * (-0.37612626f + u * (0.11283594f + u * p)));
    }
    p = 0.009732538f + t * (-0.0018094488f + t * (0.00022403049f + t * -1.3272362e-05f));
    p = -1.8496058f + t * (-2.6389534f + t * (-0.84320414f + t * (-0.041311335f + t * p)));
    return emx_with_sign_f32(1.0f - emx_exp_f32(p), x);
}
