/* Included by a library whose scratch was sized for a core without Helium. */
#if defined(__ARM_FEATURE_MVE) && (__ARM_FEATURE_MVE & 1)
#error "CMSIS-NN's Helium kernels need more scratch than this model planned: compile it with --target cortex-m55"
#endif
