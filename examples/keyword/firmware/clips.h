/* Stands in for a microphone and its front end. */
#ifndef CLIPS_H
#define CLIPS_H

#include <stdint.h>

#define CLIP_COUNT 6
#define CLIP_VALUES (32 * 16) /* frames by bands */

struct clip {
    const char *word;
    int16_t tenth_decibels[CLIP_VALUES]; /* above the clip's median */
};

extern const struct clip clips[CLIP_COUNT];

#endif
