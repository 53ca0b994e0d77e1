/* Float Softmax of each line. */
#ifndef EMX_SOFTMAX_F32_H
#define EMX_SOFTMAX_F32_H

#include "emx_lines.h"

void emx_softmax_f32(const emx_lines *lines, const float *in, float *out);

#endif
