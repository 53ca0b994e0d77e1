/* Checks the keyword spotter, then runs it on each stored clip. */
#include <zephyr/kernel.h>

#include "clips.h"
#include "keyword.h"

static const char *const words[] = {"silence", "rise", "fall", "arch", "warble", "steady"};
BUILD_ASSERT(KEYWORD_INPUT_0_ELEMENTS == CLIP_VALUES && KEYWORD_OUTPUT_0_ELEMENTS == ARRAY_SIZE(words));

static uint8_t arena[KEYWORD_ARENA_BYTES] __aligned(KEYWORD_ARENA_ALIGN);

int main(void)
{
    printk("self-test: %d\n", keyword_self_test(arena));
    for (const struct clip *clip = clips; clip < clips + CLIP_COUNT; clip++) {
        for (size_t i = 0; i < CLIP_VALUES; i++) {
            keyword_input_spectrogram(arena)[i] = (float)clip->tenth_decibels[i] / 100.0f;
        }
        const int status = keyword_run(arena);
        const float *const scores = keyword_output_0(arena);
        size_t best = 0;
        for (size_t i = 1; i < ARRAY_SIZE(words); i++) {
            best = scores[i] > scores[best] ? i : best;
        }
        printk("played %s, heard %s\n", clip->word, status == 0 ? words[best] : "(error)");
    }
    printk("done\n");
    return 0;
}
