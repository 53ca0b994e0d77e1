#include "emx_math.h"

#define LN2 0.693147181f
#define LN2_HIGH 0.693359375f /* few bits, so that its product with an exponent is exact */
#define LN2_LOW -2.12194440e-4f
#define HALF_PI 1.57079633f

/* For n in -126..127. */
EMX_INLINE float power_of_two(int32_t n) { return emx_from_bits_f32((uint32_t)(n + 127) << 23); }
EMX_INLINE int32_t nearest(float x) { return (int32_t)(x + emx_with_sign_f32(0.5f, x)); }

/* The Taylor series, for |x| up to ln(2) / 2. */
EMX_INLINE float small_expm1(float x)
{
    const float tail = 1.0f / 24 + x * (1.0f / 120 + x * (1.0f / 720 + x * (1.0f / 5040)));
    return x + x * x * (0.5f + x * (1.0f / 6 + x * tail));
}

/* x * 2^n for n in -252..254, in two steps so that it may overflow or be subnormal. */
EMX_INLINE float scaled(float x, int32_t n) { return x * power_of_two(n / 2) * power_of_two(n - n / 2); }

EMX_KERNEL float emx_exp_f32(float x)
{
    int32_t n;
    if (!(emx_abs_f32(x) < 105.0f))
        return x < 0.0f ? 0.0f : x * 3e38f;
    n = nearest(x * (1.0f / LN2));
    return scaled(1.0f + small_expm1(x - (float)n * LN2_HIGH - (float)n * LN2_LOW), n);
}

EMX_KERNEL float emx_expm1_f32(float x)
{
    return emx_abs_f32(x) < LN2 / 2 ? emx_with_sign_f32(small_expm1(x), x) : emx_exp_f32(x) - 1.0f;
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

/* Writes a positive finite x as m * 2^exponent with m between sqrt(1/2) and sqrt(2), and returns log(m). */
EMX_INLINE float log_of_mantissa(float x, int32_t *exponent)
{
    const int is_subnormal = emx_bits_of_f32(x) < 0x800000u;
    const uint32_t bits = emx_bits_of_f32(is_subnormal ? x * 16777216.0f : x) + (0x3F800000u - 0x3F3504F3u);
    const float f = emx_from_bits_f32((bits & 0x7FFFFFu) + 0x3F3504F3u) - 1.0f, s = f / (2.0f + f), u = s * s;
    *exponent = (int32_t)(bits >> 23) - (is_subnormal ? 151 : 127);
    return f - s * (f - u * (2.0f / 3 + u * (2.0f / 5 + u * (2.0f / 7 + u * (2.0f / 9))))); /* 2 atanh(s) */
}

EMX_INLINE int is_positive_finite(float x) { return emx_bits_of_f32(x) - 1u < 0x7F7FFFFFu; }

EMX_KERNEL float emx_log_f32(float x)
{
    int32_t n;
    float rest;
    if (!is_positive_finite(x))
        return x == 0.0f ? -INFINITY : x < 0.0f ? NAN : x;
    rest = log_of_mantissa(x, &n);
    return (float)n * LN2_HIGH + (rest + (float)n * LN2_LOW);
}

EMX_KERNEL float emx_log1p_f32(float x)
{
    const float sum = 1.0f + x, kept = sum - 1.0f; /* the ratio makes up for what the sum rounded away */
    return kept == 0.0f ? x : kept == x ? emx_log_f32(sum) : emx_log_f32(sum) * (x / kept);
}

EMX_KERNEL float emx_asinh_f32(float x)
{
    const float size = emx_abs_f32(x), u = x * x;
    const float y = size > 1e4f ? emx_log_f32(size) + LN2 : emx_log1p_f32(size + u / (1.0f + emx_sqrt_f32(1.0f + u)));
    return emx_with_sign_f32(y, x);
}

EMX_KERNEL float emx_acosh_f32(float x)
{
    const float t = x - 1.0f;
    return t < 0.0f ? NAN : x > 1e4f ? emx_log_f32(x) + LN2 : emx_log1p_f32(t + emx_sqrt_f32(t * (t + 2.0f)));
}

EMX_KERNEL float emx_atanh_f32(float x)
{
    const float size = emx_abs_f32(x);
    return size > 1.0f ? NAN : emx_with_sign_f32(0.5f * emx_log1p_f32(2.0f * size / (1.0f - size)), x);
}

/* For x that is not negative. */
EMX_INLINE float positive_power(float x, float y)
{
    int32_t exponent, n;
    float rest, high, whole, fraction;
    if (!is_positive_finite(x) || !(emx_abs_f32(y) < 3e38f))
        return emx_exp_f32(y * emx_log_f32(x));
    rest = log_of_mantissa(x, &exponent);
    /* y * exponent is taken in two exact parts, since an error in it grows with the result's exponent. */
    high = emx_from_bits_f32(emx_bits_of_f32(y) & 0xFFFFF000u);
    whole = high * (float)exponent;
    fraction = (y - high) * (float)exponent + y * rest * (1.0f / LN2);
    if (!(emx_abs_f32(whole + fraction) < 200.0f))
        return (x > 1.0f) == (y > 0.0f) ? INFINITY : 0.0f;
    n = nearest(whole + fraction);
    return scaled(1.0f + small_expm1((whole - (float)n + fraction) * LN2), n);
}

EMX_KERNEL float emx_pow_f32(float x, float y)
{
    const int is_whole = emx_trunc_f32(y) == y, is_odd = is_whole && emx_trunc_f32(0.5f * y) != 0.5f * y;
    float power = 1.0f;
    if (is_whole && y >= 0.0f && y <= 16.0f) { /* exact wherever the result is a float */
        for (int32_t n = (int32_t)y; n; n >>= 1, x *= x)
            power *= n & 1 ? x : 1.0f;
        return power;
    }
    if (!is_whole && is_positive_finite(-x))
        return NAN;
    if (x != 1.0f && !(x == -1.0f && is_whole))
        power = positive_power(emx_abs_f32(x), y);
    return is_odd ? emx_with_sign_f32(power, x) : power;
}

/* Writes |x| as whole quarter turns and a rest within an eighth of a turn. In integers, so it holds at any size. */
EMX_LOCAL float rest_of_quarter_turns(float x, uint32_t *quarters)
{
    static const uint32_t two_over_pi[] = {0,           0xA2F9836Eu, 0x4E441529u, 0xFC2757D1u,
                                           0xF534DDC0u, 0xDB629599u, 0x3C439041u, 0xFE5163ABu};
    const uint32_t bits = emx_bits_of_f32(x) & 0x7FFFFFFFu, mantissa = (bits & 0x7FFFFFu) | 0x800000u;
    uint32_t window[3], first;
    uint64_t turns, distance; /* in quarter turns, with 62 fraction bits */
    float rest;
    *quarters = 0;
    if (bits <= 0x3F490FDBu || bits >= 0x7F800000u)
        return bits >= 0x7F800000u ? NAN : emx_abs_f32(x);
    first = (bits >> 23) - 120; /* earlier bits of 2 / pi give only whole turns */
    for (uint32_t k = 0; k < 3; k++) {
        const uint32_t *const words = two_over_pi + first / 32 + k;
        window[k] = words[0] << first % 32 | words[1] >> 1 >> (31 - first % 32);
    }
    turns = ((uint64_t)(mantissa * window[0]) << 32) + (uint64_t)mantissa * window[1] + ((uint64_t)mantissa * window[2] >> 32);
    *quarters = (uint32_t)((turns + ((uint64_t)1 << 61)) >> 62);
    turns -= (uint64_t)*quarters << 62;
    distance = turns >> 63 ? 0 - turns : turns;
    rest = ((float)(uint32_t)(distance >> 32) + (float)(uint32_t)distance * 0x1p-32f) * (HALF_PI * 0x1p-30f);
    return turns >> 63 ? -rest : rest;
}

/* sin(x + quarters * pi / 2) by Taylor series, for |x| up to pi / 4. */
EMX_LOCAL float turned_sine(float x, uint32_t quarters)
{
    const float u = x * x;
    const float y = quarters & 1 ? 1.0f - u * (0.5f - u * (1.0f / 24 - u * (1.0f / 720 - u * (1.0f / 40320))))
                                 : x - x * u * (1.0f / 6 - u * (1.0f / 120 - u * (1.0f / 5040 - u * (1.0f / 362880))));
    return quarters & 2 ? -y : y;
}

EMX_KERNEL float emx_sin_f32(float x)
{
    uint32_t quarters;
    const float rest = rest_of_quarter_turns(x, &quarters);
    return turned_sine(rest, quarters + 2 * (emx_bits_of_f32(x) >> 31));
}

EMX_KERNEL float emx_cos_f32(float x)
{
    uint32_t quarters;
    const float rest = rest_of_quarter_turns(x, &quarters);
    return turned_sine(rest, quarters + 1);
}

/* Moves the argument within tan(pi / 8) of zero, where a Chebyshev interpolant serves. */
EMX_KERNEL float emx_atan_f32(float x)
{
    const float size = emx_abs_f32(x);
    const float base = size > 2.41421356f ? HALF_PI : size > 0.41421356f ? HALF_PI / 2 : 0.0f;
    const float t = size > 2.41421356f ? -1.0f / size : size > 0.41421356f ? (size - 1.0f) / (size + 1.0f) : size;
    const float u = t * t, p = -0.3333333f + u * (0.1999954f + u * (-0.14263946f + u * (0.107436314f + u * -0.06451597f)));
    return emx_with_sign_f32(base + (t + t * u * p), x);
}

EMX_KERNEL float emx_sqrt_f32(float x)
{
#if defined(__GNUC__) && defined(__arm__) && defined(__ARM_FP)
    __asm__("vsqrt.f32 %0, %1" : "=t"(x) : "t"(x));
    return x;
#else
    /* One bit at a time, so that it rounds as the instruction does. */
    const int is_subnormal = emx_bits_of_f32(x) < 0x800000u;
    const uint32_t bits = emx_bits_of_f32(is_subnormal ? x * 16777216.0f : x), exponent = (bits >> 23) + 127;
    uint32_t rest = ((bits & 0x7FFFFFu) | 0x800000u) << (1 + (exponent & 1)), root = 0;
    if (!is_positive_finite(x))
        return x < 0.0f ? NAN : x;
    for (uint32_t bit = 1u << 24; bit; bit >>= 1, rest <<= 1) {
        if (2 * root + bit <= rest) {
            rest -= 2 * root + bit;
            root += bit;
        }
    }
    return emx_from_bits_f32(((exponent / 2 - (is_subnormal ? 13 : 1)) << 23) + (root + 1) / 2);
#endif
}

/* Long division. Each subtraction is of numbers within a factor of two, so none rounds. */
EMX_KERNEL float emx_fmod_f32(float a, float b)
{
    const float divisor = emx_abs_f32(b);
    float rest = emx_abs_f32(a), part = divisor;
    if (!(divisor > 0.0f && rest < INFINITY))
        return NAN;
    while (part <= rest - part)
        part += part;
    for (; rest >= divisor; part *= 0.5f)
        rest -= rest >= part ? part : 0.0f;
    return emx_with_sign_f32(rest, a);
}
