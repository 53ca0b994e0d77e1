#include "emx_mve_pool_s8.h"

#include "emx_mve.h"

/* One run. The assembly knows these offsets. */
typedef struct {
    int32_t height, width;          /*  0 */
    int32_t down_step, across_step; /*  8 */
    int32_t channels, pixel_step;   /* 16 */
    int32_t low, high;              /* 24 */
    int32_t reciprocal;             /* 32: just above 2^31 / cells, which sends ties away from zero */
} pool_job;

#ifdef EMX_HAS_MVE

/* r1 pixel, r2 out, r3 pixels, r4 channels left, r5 block, r6 row, r7 cell, r8 rows left, r10 width, r11 and r12 steps. */
#define POOL(start, take, finish)                                                  \
    "ldrd r11, r12, [r0, #8]\n"                                                    \
    "1: ldr r4, [r0, #16]\n mov r5, r1\n"                                          \
    "2: vctp.8 r4\n ldrd r8, r10, [r0]\n" start "mov r6, r5\n"                     \
    "3: mov r7, r6\n dls lr, r10\n"                                                \
    "4: vpst\n vldrbt.8 q0, [r7]\n" take "add r7, r12\n le lr, 4b\n"               \
    "add r6, r11\n subs r8, #1\n bne 3b\n" finish                                  \
    "vpst\n vstrbt.8 q1, [r2], #16\n"                                              \
    "adds r5, #16\n subs r4, #16\n bgt 2b\n"                                       \
    "ldr r5, [r0, #20]\n add r2, r4\n add r1, r5\n subs r3, #1\n bne 1b\n" EMX_RESTORE_ALL

EMX_NAKED void pool_maxima(EMX_IN_REGISTER const pool_job *job, EMX_IN_REGISTER const int8_t *in,
                           EMX_IN_REGISTER int8_t *out, EMX_IN_REGISTER int32_t pixels)
{
    __asm__(EMX_SAVE_ALL POOL("vmov.i8 q1, #0x80\n", "vmax.s8 q1, q1, q0\n", ""));
}

/* The 16-bit sums of the even channels are in q1 and those of the odd ones in q2. */
#define DIVIDE(sums)                                                               \
    "vmovlb.s16 q0, " sums "\n vqrdmulh.s32 q0, q0, q5\n"                          \
    "vmovlt.s16 q3, " sums "\n vqrdmulh.s32 q3, q3, q5\n"                          \
    "vmovnb.i32 " sums ", q0\n vmovnt.i32 " sums ", q3\n"

EMX_NAKED void pool_means(EMX_IN_REGISTER const pool_job *job, EMX_IN_REGISTER const int8_t *in,
                          EMX_IN_REGISTER int8_t *out, EMX_IN_REGISTER int32_t pixels)
{
    __asm__(EMX_SAVE_ALL
            "ldrd r4, r5, [r0, #24]\n vdup.8 q6, r4\n ldr r6, [r0, #32]\n vdup.8 q7, r5\n"
            "vdup.32 q5, r6\n vmov.i8 q4, #1\n"
            POOL("vmov.i16 q1, #0\n vmov.i16 q2, #0\n",
                 "vmullb.s8 q3, q0, q4\n vadd.i16 q1, q1, q3\n vmullt.s8 q3, q0, q4\n vadd.i16 q2, q2, q3\n",
                 DIVIDE("q1") DIVIDE("q2") "vmovnt.i16 q1, q2\n vmax.s8 q1, q1, q6\n vmin.s8 q1, q1, q7\n"));
}

#else

EMX_LOCAL void pool(const pool_job *job, const int8_t *in, int8_t *out, int32_t pixels, int is_mean)
{
    for (int32_t pixel = 0; pixel < pixels; pixel++) {
        for (int32_t channel = 0; channel < job->channels; channel++) {
            const int8_t *window = in + pixel * job->pixel_step + channel;
            int32_t sum = 0, most = -128;
            for (int32_t row = 0; row < job->height; row++) {
                for (int32_t column = 0; column < job->width; column++) {
                    sum += window[row * job->down_step + column * job->across_step];
                    most = emx_max(most, window[row * job->down_step + column * job->across_step]);
                }
            }
            *out++ = (int8_t)(is_mean ? emx_clamp(emx_doubling_high_multiply(sum, job->reciprocal), job->low, job->high)
                                      : most);
        }
    }
}

#define pool_maxima(job, in, out, pixels) pool(job, in, out, pixels, 0)
#define pool_means(job, in, out, pixels) pool(job, in, out, pixels, 1)

#endif

EMX_KERNEL void emx_mve_pool_s8(const emx_mve_pool_s8_params *p, const int8_t *in, int8_t *out, int32_t first_row,
                                int32_t rows)
{
    const emx_sweep *s = &p->sweep;
    pool_job job;
    job.down_step = emx_down_step(s);
    job.across_step = emx_across_step(s);
    job.channels = s->channels;
    job.pixel_step = emx_pixel_step(s);
    job.low = p->low;
    job.high = p->high;
    emx_run run;
    emx_begin_runs(s, &run, first_row, rows);
    for (; emx_next_run(s, &run); out += run.pixels * s->channels) {
        const int8_t *first = in + (run.offset + run.down.first * job.down_step + run.across.first * job.across_step);
        job.height = run.down.stop - run.down.first;
        job.width = run.across.stop - run.across.first;
        if (p->is_mean) {
            const int32_t cells = job.height * job.width;
            job.reciprocal = cells == 1 ? INT32_MAX : INT32_MAX / cells + 2;
            pool_means(&job, first, out, run.pixels);
        } else {
            pool_maxima(&job, first, out, run.pixels);
        }
    }
}
