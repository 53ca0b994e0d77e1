#include "emx_conv_s8_dsp.h"

#include "emx_dsp.h"

/* A step takes one word, two elements, from each patch. Elements 0 and 2 of every four come first, then 1 and 3.
 * Two patches are interleaved word by word. */

/* The assembly reads these by position. */
typedef struct {
    int32_t out_stride, zero_point;
    int32_t last_block; /* the first filter of the last block */
    int32_t steps;
    const emx_word *patches;
} product_job;

typedef void product(const product_job *job, const uint32_t *packed, int8_t *out);

#if EMX_DSP

/* r0 patches, r1 weights, r4-r7 the first pixel's sums, r8-r11 the second's. Both pointers trail by a word, so that
 * the last load of a round can also advance them. The first round is entered part of the way through. */
#define AT_PATCHES "[sp, #0]"
#define AT_WEIGHT_REWIND "[sp, #4]"
#define AT_ENTRY "[sp, #8]"
#define AT_OUT "[sp, #12]"
#define AT_OUT_STRIDE "[sp, #16]"
#define AT_ZERO_POINT "[sp, #20]"
#define AT_LAST_OUT "[sp, #24]"
#define AT_PATCHES_END "[sp, #28]"

/* A round has eight steps, each of `step_code_bytes` of code; r9 is how many the first one skips. */
#define BEGIN(step_bytes_log2, step_code_bytes)      \
    "push {r4-r11, lr}\n"                            \
    "ldm r0, {r4-r8}\n"                              \
    "rsb r9, r7, #0\n"                               \
    "and r9, r9, #7\n"                               \
    "mov r10, #" step_code_bytes "\n"                \
    "adr.w r3, 2f\n"                                 \
    "mla r3, r9, r10, r3\n"                          \
    "orr r3, r3, #1\n"                               \
    "subs r8, #4\n"                                  \
    "add r7, r8, r7, lsl #" step_bytes_log2 "\n"     \
    "sub r0, r8, r9, lsl #" step_bytes_log2 "\n"     \
    "add r6, r2\n"                                   \
    "push {r2, r4-r7}\n"                             \
    "lsl r2, r9, #3\n"                               \
    "adds r2, #4\n"                                  \
    "push {r0, r2, r3}\n"                            \
    "1: ldm sp, {r0, r2, r3}\n"                      \
    "ldm r1!, {r4-r7}\n"                             \
    "subs r1, r1, r2\n"

#define END_ROUND                    \
    "ldr r2, " AT_PATCHES_END "\n"   \
    "cmp r0, r2\n"                   \
    "bne 2b\n"

/* r0 is the block's output and r2 the last block's. That one overlaps its neighbour when four do not divide. */
#define END_BLOCK            \
    "adds r1, #24\n"         \
    "adds r0, #4\n"          \
    "str r0, " AT_OUT "\n"   \
    "subs r0, r0, r2\n"      \
    "bls 1b\n"               \
    "str r2, " AT_OUT "\n"   \
    "cmp r0, #4\n"           \
    "bne 1b\n"               \
    "add sp, #32\n"          \
    "pop {r4-r11, pc}\n"

#define SEPARATE(high, low) "sub " high ", " high ", " low "\n asr " high ", " high ", #8\n"
#define ALREADY_SEPARATE(high, low) ""

#define MULTIPLY_TWO(weights, first, second) \
    "smlad " first ", r2, " weights ", " first "\n smlad " second ", r3, " weights ", " second "\n"

/* 14 instructions of 4 bytes. */
#define PAIR_STEP(at, advance)               \
    "ldr.w r2, [r0, #" at " + 4]\n"          \
    "ldr.w r12, [r1, #" at " + 4]\n"         \
    "ldr.w r3, [r0, #" at " + 8]" advance "\n" \
    "ldr.w lr, [r1, #" at " + 8]" advance "\n" \
    MULTIPLY_TWO("r12", "r5", "r9")          \
    "sxtb16 r12, r12\n"                      \
    MULTIPLY_TWO("r12", "r4", "r8")          \
    MULTIPLY_TWO("lr", "r7", "r11")          \
    "sxtb16 lr, lr\n"                        \
    MULTIPLY_TWO("lr", "r6", "r10")

/* 16 instructions of 4 bytes. */
#define WIDE_PAIR_STEP(at, advance)          \
    "ldr.w r2, [r0, #" at " + 4]\n"          \
    "ldr.w r12, [r1, #" at " + 4]\n"         \
    "ldr.w r3, [r0, #" at " + 8]" advance "\n" \
    "sxtb16 lr, r12, ror #8\n"               \
    "sxtb16 r12, r12\n"                      \
    MULTIPLY_TWO("lr", "r5", "r9")           \
    MULTIPLY_TWO("r12", "r4", "r8")          \
    "ldr.w r12, [r1, #" at " + 8]" advance "\n" \
    "sxtb16 lr, r12, ror #8\n"               \
    "sxtb16 r12, r12\n"                      \
    MULTIPLY_TWO("lr", "r7", "r11")          \
    MULTIPLY_TWO("r12", "r6", "r10")

#define STORE_TWO(LOWER, first, second, multiplier, shift, channel)                   \
    EMX_DSP_STORE_CODE(LOWER, first, multiplier, shift, "r3", "[r0, #" channel "]")   \
    EMX_DSP_STORE_CODE(LOWER, second, multiplier, shift, "r3", "[r2, #" channel "]")

#define PAIR_PRODUCT(STEP, step_code_bytes, SPLIT, LOWER)                          \
    __asm__(BEGIN("3", step_code_bytes)                                           \
            "mov r8, r4\n mov r9, r5\n mov r10, r6\n mov r11, r7\n"                \
            "bx r3\n"                                                              \
            ".balign 4\n"                                                          \
            "2:\n"                                                                 \
            ".irp at, 0, 8, 16, 24, 32, 40, 48\n" STEP("\\at", "") ".endr\n"       \
            STEP("56", "!")                                                        \
            END_ROUND                                                              \
            SPLIT("r5", "r4") SPLIT("r7", "r6") SPLIT("r9", "r8") SPLIT("r11", "r10") \
            "ldr r0, " AT_OUT "\n ldr r2, " AT_OUT_STRIDE "\n ldr r3, " AT_ZERO_POINT "\n" \
            "ldr r12, [r1, #4]\n ldrb lr, [r1, #20]\n"                             \
            "add r2, r0\n"                                                         \
            STORE_TWO(LOWER, "r4", "r8", "r12", "lr", "0")                         \
            "ldr r12, [r1, #8]\n ldrb lr, [r1, #21]\n ldr r4, [r1, #12]\n ldrb r8, [r1, #22]\n" \
            STORE_TWO(LOWER, "r5", "r9", "r12", "lr", "1")                         \
            STORE_TWO(LOWER, "r6", "r10", "r4", "r8", "2")                         \
            "ldr r12, [r1, #16]\n ldrb lr, [r1, #23]\n ldr r4, " AT_LAST_OUT "\n"  \
            STORE_TWO(LOWER, "r7", "r11", "r12", "lr", "3")                        \
            "mov r2, r4\n"                                                         \
            END_BLOCK)

#define MULTIPLY_ONE(weights, elements, low, high)      \
    "smlad " high ", " elements ", " weights ", " high "\n" \
    "sxtb16 " weights ", " weights "\n"                 \
    "smlad " low ", " elements ", " weights ", " low "\n"
#define WIDE_MULTIPLY_ONE(weights, elements, low, high) \
    "sxtb16 lr, " weights ", ror #8\n"                  \
    "sxtb16 " weights ", " weights "\n"                 \
    "smlad " high ", " elements ", lr, " high "\n"      \
    "smlad " low ", " elements ", " weights ", " low "\n"

/* Two steps, for a longer run of loads. */
#define SINGLE_STEPS(MULTIPLY, at, advance)       \
    "ldr.w r2, [r0, #" at " + 4]\n"               \
    "ldr.w r8, [r1, #2 * " at " + 4]\n"           \
    "ldr.w r9, [r1, #2 * " at " + 8]\n"           \
    "ldr.w r10, [r1, #2 * " at " + 12]\n"         \
    "ldr.w r3, [r0, #" at " + 8]" advance "\n"    \
    "ldr.w r11, [r1, #2 * " at " + 16]" advance "\n" \
    MULTIPLY("r8", "r2", "r4", "r5") MULTIPLY("r9", "r2", "r6", "r7") \
    MULTIPLY("r10", "r3", "r4", "r5") MULTIPLY("r11", "r3", "r6", "r7")

#define SINGLE_PRODUCT(MULTIPLY, step_code_bytes, SPLIT, LOWER)                    \
    __asm__(BEGIN("2", step_code_bytes)                                           \
            "ldr r12, " AT_PATCHES_END "\n"                                        \
            "bx r3\n"                                                              \
            ".balign 4\n"                                                          \
            "2:\n"                                                                 \
            ".irp at, 0, 8, 16\n" SINGLE_STEPS(MULTIPLY, "\\at", "") ".endr\n"     \
            SINGLE_STEPS(MULTIPLY, "24", "!")                                      \
            "cmp r0, r12\n"                                                        \
            "bne 2b\n"                                                             \
            SPLIT("r5", "r4") SPLIT("r7", "r6")                                    \
            "ldr r0, " AT_OUT "\n ldr r2, " AT_LAST_OUT "\n ldr r3, " AT_ZERO_POINT "\n" \
            "ldr r8, [r1, #4]\n ldr r9, [r1, #8]\n ldr r10, [r1, #12]\n ldr r11, [r1, #16]\n ldr r12, [r1, #20]\n" \
            EMX_DSP_STORE_CODE(LOWER, "r4", "r8", "r12", "r3", "[r0, #0]") "lsr r12, r12, #8\n"  \
            EMX_DSP_STORE_CODE(LOWER, "r5", "r9", "r12", "r3", "[r0, #1]") "lsr r12, r12, #8\n"  \
            EMX_DSP_STORE_CODE(LOWER, "r6", "r10", "r12", "r3", "[r0, #2]") "lsr r12, r12, #8\n" \
            EMX_DSP_STORE_CODE(LOWER, "r7", "r11", "r12", "r3", "[r0, #3]")        \
            END_BLOCK)

#define PRODUCT(name)                                                                                \
    EMX_NAKED void name(EMX_IN_REGISTER const product_job *job, EMX_IN_REGISTER const uint32_t *packed, \
                        EMX_IN_REGISTER int8_t *out)

PRODUCT(pair_product) { PAIR_PRODUCT(PAIR_STEP, "56", SEPARATE, EMX_DSP_SIGNED); }
PRODUCT(relu_pair_product) { PAIR_PRODUCT(PAIR_STEP, "56", SEPARATE, EMX_DSP_RECTIFIED); }
PRODUCT(wide_pair_product) { PAIR_PRODUCT(WIDE_PAIR_STEP, "64", ALREADY_SEPARATE, EMX_DSP_SIGNED); }
PRODUCT(single_product) { SINGLE_PRODUCT(MULTIPLY_ONE, "36", SEPARATE, EMX_DSP_SIGNED); }
PRODUCT(wide_single_product) { SINGLE_PRODUCT(WIDE_MULTIPLY_ONE, "44", ALREADY_SEPARATE, EMX_DSP_SIGNED); }

#else

EMX_LOCAL void plain_product(const product_job *job, const uint32_t *packed, int8_t *out, int32_t pixels, int is_wide)
{
    for (int32_t first = 0; first <= job->last_block; first = emx_next_block(first, job->last_block)) {
        const uint32_t *weights = packed + EMX_PATCH_FILTERS, *factors = weights + 2 * job->steps;
        for (int32_t pixel = 0; pixel < pixels; pixel++) {
            for (int32_t half = 0; half < 2; half++) {
                uint32_t low = packed[2 * half], high = packed[2 * half + 1];
                for (int32_t step = 0; step < job->steps; step++) {
                    const uint32_t x = job->patches[step * pixels + pixel], w = weights[2 * step + half];
                    const int32_t x0 = (int16_t)(x & 0xFFFF), x1 = (int16_t)(x >> 16);
                    low += (uint32_t)(x0 * emx_signed_byte(w, 0) + x1 * emx_signed_byte(w, 2));
                    high += (uint32_t)(is_wide ? x0 * emx_signed_byte(w, 1) + x1 * emx_signed_byte(w, 3)
                                               : x0 * (int16_t)(w & 0xFFFF) + x1 * (int16_t)(w >> 16));
                }
                int8_t *codes = out + pixel * job->out_stride + first + 2 * half;
                const int32_t second = is_wide ? (int32_t)high : (int32_t)(high - low) >> 8;
                codes[0] = emx_dsp_code((int32_t)low, factors, 2 * half, job->zero_point);
                codes[1] = emx_dsp_code(second, factors, 2 * half + 1, job->zero_point);
            }
        }
        packed = factors + EMX_DSP_FACTOR_WORDS;
    }
}

#define PRODUCT(name, pixels, is_wide)                                                \
    EMX_LOCAL void name(const product_job *job, const uint32_t *packed, int8_t *out) \
    {                                                                                 \
        plain_product(job, packed, out, pixels, is_wide);                             \
    }

PRODUCT(pair_product, 2, 0)
PRODUCT(relu_pair_product, 2, 0)
PRODUCT(wide_pair_product, 2, 1)
PRODUCT(single_product, 1, 0)
PRODUCT(wide_single_product, 1, 1)

#endif

EMX_INLINE emx_word *widen_word(emx_word *to, uint32_t four, int32_t pixels)
{
    to[0] = emx_widen_even(four);
    to[pixels] = emx_widen_odd(four);
    return to + 2 * pixels;
}

/* Only a patch's last elements may leave a word incomplete. */
EMX_INLINE void *widen(emx_word *to, const int8_t *from, int32_t count, int32_t pixels)
{
    for (const int8_t *const stop = from + (count & ~15); from != stop; from += 16) {
        const uint32_t a = emx_load_four(from), b = emx_load_four(from + 4);
        const uint32_t c = emx_load_four(from + 8), d = emx_load_four(from + 12);
        to = widen_word(widen_word(widen_word(widen_word(to, a, pixels), b, pixels), c, pixels), d, pixels);
    }
    if ((count & 15) == 0)
        return to;
    if (count & 8) {
        const uint32_t a = emx_load_four(from), b = emx_load_four(from + 4);
        to = widen_word(widen_word(to, a, pixels), b, pixels);
        from += 8;
    }
    if (count & 4) {
        to = widen_word(to, emx_load_four(from), pixels);
        from += 4;
    }
    if (count & 3) {
        /* What stands in for a missing element has zero weights. */
        to[0] = (uint16_t)from[0] | (uint32_t)from[(count & 3) - 1] << 16;
        to[pixels] = (uint16_t)from[(count & 3) >> 1];
    }
    return to;
}

EMX_INLINE void *fill_widened(emx_word *to, int32_t value, int32_t count, int32_t pixels)
{
    const uint32_t two = (uint16_t)value * UINT32_C(0x10001);
    for (; count > 0; count -= 4, to += 2 * pixels)
        to[0] = to[pixels] = two;
    return to;
}

static inline void *copy_paired(void *to, const int8_t *from, int32_t count) { return widen(to, from, count, 2); }
static inline void *fill_paired(void *to, int32_t value, int32_t count) { return fill_widened(to, value, count, 2); }
EMX_OUTLINE void *copy_alone(void *to, const int8_t *from, int32_t count) { return widen(to, from, count, 1); }
static inline void *fill_alone(void *to, int32_t value, int32_t count) { return fill_widened(to, value, count, 1); }

/* Short runs, for which a library call would cost more than the copy. */
static inline void *copy_staged(void *to, const int8_t *from, int32_t count)
{
    int8_t *const codes = to;
    if (count < 4) {
        codes[0] = from[0];
        codes[count >> 1] = from[count >> 1];
        codes[count - 1] = from[count - 1];
    } else {
        for (int32_t i = count - 4; i > 0; i -= 4)
            emx_store_four(codes + i, emx_load_four(from + i));
        emx_store_four(codes, emx_load_four(from));
    }
    return codes + count;
}

/* May write three bytes too many, for which the staging area has room. */
static inline void *fill_staged(void *to, int32_t value, int32_t count)
{
    int8_t *const codes = to;
    for (int32_t i = 0; i < count; i += 4)
        emx_store_four(codes + i, emx_four_times(value));
    return codes + count;
}

EMX_OUTLINE void gather_paired(const emx_patch_conv_params *p, emx_patch_cursor *at, emx_word *to)
{
    emx_next_patch(p, at, to, copy_paired, fill_paired);
}

EMX_OUTLINE void gather_alone(const emx_patch_conv_params *p, emx_patch_cursor *at, emx_word *to)
{
    emx_next_patch(p, at, to, copy_alone, fill_alone);
}

EMX_OUTLINE void gather_staged(const emx_patch_conv_params *p, emx_patch_cursor *at, int8_t *to)
{
    emx_next_patch(p, at, to, copy_staged, fill_staged);
}

EMX_INLINE void gather(const emx_patch_conv_params *p, emx_patch_cursor *at, emx_word *to, int8_t *staging,
                       int32_t pixels)
{
    const int8_t *from = staging;
    if (p->is_pointwise) {
        from = at->in;
        at->in += p->length;
    } else if (p->depth & 3) {
        gather_staged(p, at, staging);
    } else {
        (pixels == 2 ? gather_paired : gather_alone)(p, at, to);
        return;
    }
    if (pixels == 2)
        widen(to, from, p->length, 2);
    else
        copy_alone(to, from, p->length);
}

EMX_OUTLINE void convolve(const emx_patch_conv_params *p, const int8_t *in, const uint32_t *packed, int8_t *out,
                          emx_word *patches, int32_t first_row, int32_t rows, product *pair, product *single)
{
    const int32_t pixels = rows * p->columns.out, filters = p->filters, stride = p->out_stride;
    const int has_whole_block = filters >= EMX_PATCH_FILTERS;
    int8_t spare[2 * EMX_PATCH_FILTERS];
    product_job job;
    job.out_stride = has_whole_block ? stride : EMX_PATCH_FILTERS;
    job.zero_point = p->output.zero_point;
    job.last_block = has_whole_block ? filters - EMX_PATCH_FILTERS : 0;
    job.steps = (p->length + 3) >> 2 << 1;
    job.patches = patches;
    int8_t *const staging = (int8_t *)(patches + job.steps * p->pixels_at_once);

    for (int32_t group = 0; group < p->groups; group++, packed += p->group_words) {
        emx_patch_cursor at = emx_first_patch(p, in + group * p->depth, first_row);
        for (int32_t pixel = 0, count; pixel < pixels; pixel += count) {
            int8_t *const codes = out + group * filters + pixel * stride;
            count = emx_min(p->pixels_at_once, pixels - pixel);
            if (count == 2) {
                gather(p, &at, patches, staging, 2);
                gather(p, &at, patches + 1, staging, 2);
                pair(&job, packed, has_whole_block ? codes : spare);
            } else {
                gather(p, &at, patches, staging, 1);
                single(&job, packed, has_whole_block ? codes : spare);
            }
            for (int32_t i = 0; !has_whole_block && i < count; i++)
                copy_staged(codes + i * stride, spare + i * EMX_PATCH_FILTERS, filters);
        }
    }
    emx_dsp_narrow_range(out, pixels, p->groups * filters, stride, &p->output);
}

EMX_KERNEL void emx_conv_s8_dsp(const emx_patch_conv_params *p, const int8_t *in, const uint32_t *packed, int8_t *out,
                                void *scratch, int32_t first_row, int32_t rows)
{
    convolve(p, in, packed, out, scratch, first_row, rows, pair_product, single_product);
}

EMX_KERNEL void emx_conv_relu_s8_dsp(const emx_patch_conv_params *p, const int8_t *in, const uint32_t *packed,
                                     int8_t *out, void *scratch, int32_t first_row, int32_t rows)
{
    convolve(p, in, packed, out, scratch, first_row, rows, relu_pair_product, single_product);
}

EMX_KERNEL void emx_conv_wide_s8_dsp(const emx_patch_conv_params *p, const int8_t *in, const uint32_t *packed,
                                     int8_t *out, void *scratch, int32_t first_row, int32_t rows)
{
    convolve(p, in, packed, out, scratch, first_row, rows, wide_pair_product, wide_single_product);
}
