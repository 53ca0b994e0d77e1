/* Runs the keyword spotter on each stored clip. Fails if it mistakes one. */
#include <stdint.h>
#include <string.h>

#include "board.h"
#include "clips.h"
#include "keyword.h"

static const char *const words[] = {"silence", "rise", "fall", "arch", "warble", "steady"};
#define WORD_COUNT (sizeof words / sizeof words[0])

_Static_assert(KEYWORD_INPUT_0_BYTES == CLIP_VALUES * sizeof(float), "the model takes one clip");
_Static_assert(KEYWORD_OUTPUT_0_BYTES == WORD_COUNT * sizeof(float), "the model scores each word");

/* All the RAM that the model needs. Between runs it is free for other uses. */
static _Alignas(KEYWORD_ARENA_ALIGN) uint8_t arena[KEYWORD_ARENA_BYTES];

static const char *recognise(const struct clip *clip)
{
    float *const spectrogram = keyword_input_0(arena);
    for (size_t i = 0; i < CLIP_VALUES; ++i) {
        spectrogram[i] = (float)clip->tenth_decibels[i] / 100.0f;
    }
    if (keyword_run(arena) != 0) {
        return "(error)";
    }
    const float *const scores = keyword_output_0(arena);
    size_t best = 0;
    for (size_t i = 1; i < WORD_COUNT; ++i) {
        if (scores[i] > scores[best]) {
            best = i;
        }
    }
    return words[best];
}

int main(void)
{
    int mistakes = 0;
    for (size_t i = 0; i < CLIP_COUNT; ++i) {
        const char *const heard = recognise(&clips[i]);
        board_print("played ");
        board_print(clips[i].word);
        board_print(", heard ");
        board_print(heard);
        board_print("\n");
        mistakes += strcmp(heard, clips[i].word) != 0;
    }
    return mistakes;
}
