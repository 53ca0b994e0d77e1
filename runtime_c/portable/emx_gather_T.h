/* Gathers along one axis, with indices of this type. */
#ifndef EMX_GATHER_H_T
#define EMX_GATHER_H_T

#include "emx_lines.h"
#include "emx_types.h"

/* `inner` counts bytes. A negative index counts from the end; one out of range gives EMX_ERROR_INDEX. */
int emx_gather_T(const emx_lines *lines, const void *in, const emx_T *indices, int32_t count, void *out);

#endif
