/* Inner loops that need every register are naked functions, which save what they use themselves. So they build at
 * any optimisation level and with a frame pointer. Each has a twin in plain C that reads the same packed weights. */
#ifndef EMX_ASSEMBLY_H
#define EMX_ASSEMBLY_H

#include "emx_kernel.h"

/* GCC puts stack guards and coverage counters even into naked functions, where they destroy the arguments. */
#ifdef __has_attribute
#if __has_attribute(no_stack_protector)
#define EMX_UNGUARDED __attribute__((no_stack_protector))
#endif
#if __has_attribute(no_profile_instrument_function)
#define EMX_UNCOUNTED __attribute__((no_profile_instrument_function))
#endif
#endif
#if !defined(EMX_UNGUARDED) && !defined(__SSP_ALL__)
#define EMX_UNGUARDED
#endif
#ifndef EMX_UNCOUNTED
#define EMX_UNCOUNTED
#endif

/* The loops are entered through computed branches, which branch protection forbids. They also borrow r9: where an
 * interrupt handler relies on it, define EMX_NO_ASSEMBLY. */
#if defined(__GNUC__) && defined(__thumb__) && defined(EMX_UNGUARDED) && !defined(__ARM_BIG_ENDIAN) && \
    !defined(__ARM_FEATURE_BTI_DEFAULT) && !defined(__ARM_RWPI) && !defined(EMX_NO_ASSEMBLY)
#define EMX_THUMB_ASSEMBLY 1
#define EMX_NAKED static __attribute__((naked, noinline, no_instrument_function)) EMX_UNGUARDED EMX_UNCOUNTED EMX_PLACED
#define EMX_IN_REGISTER __attribute__((unused))

/* For Armv6-M, which can only push the low registers. The first takes 36 bytes of stack and keeps r0-r3. */
#define EMX_SAVE_REGISTERS \
    ".syntax unified\n push {r4-r7, lr}\n mov r4, r8\n mov r5, r9\n mov r6, r10\n mov r7, r11\n push {r4-r7}\n"
#define EMX_RESTORE_AND_RETURN "pop {r4-r7}\n mov r8, r4\n mov r9, r5\n mov r10, r6\n mov r11, r7\n pop {r4-r7, pc}\n"
#else
#define EMX_THUMB_ASSEMBLY 0
#endif

/* Byte `index` of a packed word, counted from the least significant. */
EMX_INLINE int32_t emx_unsigned_byte(uint32_t word, int32_t index) { return (int32_t)(word >> (8 * index) & 0xFF); }
EMX_INLINE int32_t emx_signed_byte(uint32_t word, int32_t index) { return (int8_t)emx_unsigned_byte(word, index); }

#endif
