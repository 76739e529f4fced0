// As kernels have it: the promises mean something only to the AI Engine's compiler.
#ifndef OWN_KERNEL_UTILS
#define OWN_KERNEL_UTILS
#ifdef __AIECC__
#define PRAGMA(text) _Pragma(#text)
#define AIE_LOOP_MIN_ITERATION_COUNT(n) PRAGMA(clang loop min_iteration_count(n))
#define AIE_LOOP_UNROLL_FULL PRAGMA(clang loop unroll(full))
#else
#define AIE_LOOP_MIN_ITERATION_COUNT(n)
#define AIE_LOOP_UNROLL_FULL
#endif
#endif
