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

EMX_OUTLINE void *copy_paired(void *to, const int8_t *from, int32_t count) { return widen(to, from, count, 2); }
static inline void *fill_paired(void *to, int32_t value, int32_t count) { return fill_widened(to, value, count, 2); }
EMX_OUTLINE void *copy_alone(void *to, const int8_t *from, int32_t count) { return widen(to, from, count, 1); }
static inline void *fill_alone(void *to, int32_t value, int32_t count) { return fill_widened(to, value, count, 1); }

EMX_INLINE void copy_up_to_three(int8_t *to, const int8_t *from, int32_t count)
{
    const int32_t last = (count - 1) & 3, middle = last >> 1;
    to[0] = from[0];
    to[middle] = from[middle];
    to[last] = from[last];
}

/* Short runs, for which a library call would cost more than the copy. */
static inline void *copy_staged(void *to, const int8_t *from, int32_t count)
{
    int8_t *const codes = to;
    if (count < 4) {
        copy_up_to_three(codes, from, count);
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

/* For any window, into every `pixels`th word from `to`. */
EMX_OUTLINE void gather(const emx_patch_conv_params *p, const emx_patch_cursor *at, int32_t top, int32_t left,
                        emx_word *to, int8_t *staging, int32_t pixels)
{
    if ((p->depth & 3) == 0) {
        emx_gather_patch(p, at, top, left, to, pixels == 2 ? copy_paired : copy_alone,
                         pixels == 2 ? fill_paired : fill_alone);
    } else if (p->is_pointwise) {
        (pixels == 2 ? copy_paired : copy_alone)(to, emx_input_pixel(p, at, top, left), p->length);
    } else {
        emx_gather_patch(p, at, top, left, staging, copy_staged, fill_staged);
        (pixels == 2 ? copy_paired : copy_alone)(to, staging, p->length);
    }
}

EMX_INLINE emx_word *widen_both(emx_word *to, uint32_t first, uint32_t second)
{
    widen_word(to + 1, second, 2);
    return widen_word(to, first, 2);
}

EMX_OUTLINE void gather_by_words(const emx_patch_conv_params *p, emx_word *to, const int8_t *first,
                                 const int8_t *second)
{
    const int32_t *offset = p->offsets, *const stop = offset + (p->length >> 2);
    if (p->length & 4) {
        to = widen_both(to, emx_load_four(first + *offset), emx_load_four(second + *offset));
        offset++;
    }
    for (; offset != stop; offset += 2) {
        const uint32_t a = emx_load_four(first + offset[0]), b = emx_load_four(second + offset[0]);
        const uint32_t c = emx_load_four(first + offset[1]), d = emx_load_four(second + offset[1]);
        to = widen_both(widen_both(to, a, b), c, d);
    }
}

EMX_OUTLINE void gather_by_bytes(const emx_patch_conv_params *p, emx_word *to, const int8_t *first,
                                 const int8_t *second)
{
    const int32_t *offset = p->offsets, *const stop = offset + p->length;
    emx_halfword *halves = (emx_halfword *)to;
    do {
        const int32_t a = offset[0], b = offset[1], c = offset[2], d = offset[3];
        const int16_t first_a = first[a], first_b = first[b], first_c = first[c], first_d = first[d];
        halves[EMX_LOWER_HALF] = first_a;
        halves[1 - EMX_LOWER_HALF] = first_c;
        halves[4 + EMX_LOWER_HALF] = first_b;
        halves[5 - EMX_LOWER_HALF] = first_d;
        const int16_t second_a = second[a], second_b = second[b], second_c = second[c], second_d = second[d];
        halves[2 + EMX_LOWER_HALF] = second_a;
        halves[3 - EMX_LOWER_HALF] = second_c;
        halves[6 + EMX_LOWER_HALF] = second_b;
        halves[7 - EMX_LOWER_HALF] = second_d;
        halves += 8;
        offset += 4;
    } while (offset < stop);
}

/* One group of one call. */
typedef struct {
    product_job job;
    const emx_patch_conv_params *params;
    const uint32_t *packed;
    emx_word *patches;
    int8_t *staging;
    product *pair, *single;
} group_job;

EMX_OUTLINE void pointwise_pairs(const group_job *g, const int8_t *in, int8_t *out, int32_t pairs)
{
    const int32_t length = g->params->length;
    for (; pairs > 0; pairs--, in += 2 * length, out += 2 * g->job.out_stride) {
        widen(g->patches, in, length, 2);
        widen(g->patches + 1, in + length, length, 2);
        g->pair(&g->job, g->packed, out);
    }
}

EMX_INLINE void window_pair(const group_job *g, emx_patch_cursor *at, int8_t *out)
{
    const emx_patch_conv_params *p = g->params;
    const emx_corner a = emx_next_corner(p, at), b = emx_next_corner(p, at);
    if (p->offsets && emx_is_inside(at, a.top, a.left) && emx_is_inside(at, b.top, b.left)) {
        const int8_t *first = emx_input_pixel(p, at, a.top, a.left), *second = emx_input_pixel(p, at, b.top, b.left);
        (p->offset_elements == 4 ? gather_by_words : gather_by_bytes)(p, g->patches, first, second);
    } else {
        gather(p, at, a.top, a.left, g->patches, g->staging, 2);
        gather(p, at, b.top, b.left, g->patches + 1, g->staging, 2);
    }
    g->pair(&g->job, g->packed, out);
}

EMX_INLINE void convolve_group(const group_job *g, const int8_t *in, int8_t *out, int32_t first_row, int32_t pixels)
{
    const emx_patch_conv_params *p = g->params;
    const int has_whole_block = p->filters >= EMX_PATCH_FILTERS;
    int32_t pairs = p->pixels_at_once == 2 ? pixels >> 1 : 0, pixel = 0;
    int8_t spare[2 * EMX_PATCH_FILTERS];
    emx_patch_cursor at;
    if (p->is_pointwise && has_whole_block && pairs > 0) {
        pointwise_pairs(g, in, out, pairs);
        pixel = 2 * pairs;
        in += pixel * p->length;
        pairs = 0;
    }
    emx_start_patches(p, &at, in, first_row);
    for (; pairs > 0; pairs--, pixel += 2) {
        int8_t *const codes = out + pixel * p->out_stride;
        window_pair(g, &at, has_whole_block ? codes : spare);
        if (!has_whole_block) {
            copy_up_to_three(codes, spare, p->filters);
            copy_up_to_three(codes + p->out_stride, spare + EMX_PATCH_FILTERS, p->filters);
        }
    }
    for (; pixel < pixels; pixel++) {
        int8_t *const codes = out + pixel * p->out_stride;
        const emx_corner corner = emx_next_corner(p, &at);
        gather(p, &at, corner.top, corner.left, g->patches, g->staging, 1);
        g->single(&g->job, g->packed, has_whole_block ? codes : spare);
        if (!has_whole_block)
            copy_up_to_three(codes, spare, p->filters);
    }
}

EMX_OUTLINE void convolve(const emx_patch_conv_params *p, const int8_t *in, const uint32_t *packed, int8_t *out,
                          emx_word *patches, int32_t first_row, int32_t rows, product *pair, product *single)
{
    const int32_t pixels = rows * p->columns.out;
    group_job g;
    g.job.out_stride = p->filters >= EMX_PATCH_FILTERS ? p->out_stride : EMX_PATCH_FILTERS;
    g.job.zero_point = p->output.zero_point;
    g.job.last_block = emx_max(p->filters - EMX_PATCH_FILTERS, 0);
    g.job.steps = (p->length + 3) >> 2 << 1;
    g.job.patches = g.patches = patches;
    g.staging = (int8_t *)(patches + g.job.steps * p->pixels_at_once);
    g.params = p;
    g.pair = pair;
    g.single = single;
    for (int32_t group = 0; group < p->groups; group++) {
        g.packed = packed + group * p->group_words;
        convolve_group(&g, in + group * p->depth, out + group * p->filters, first_row, pixels);
    }
    emx_dsp_narrow_range(out, pixels, p->groups * p->filters, p->out_stride, &p->output);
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
