/* The k largest or smallest elements of each line, by a heap: no scratch, and length * log(k) comparisons. */
#ifndef EMX_TOP_K_H_T
#define EMX_TOP_K_H_T

#include "emx_lines.h"
#include "emx_types.h"

/* values, places: [outer][k][inner], best first. Equal values keep their order, and NaN is the largest. */
void emx_top_k_T(const emx_lines *lines, int32_t k, int largest, const emx_T *in, emx_T *values, int32_t *places);

#endif
