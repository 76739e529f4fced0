#ifdef __cplusplus
__attribute__((used, visibility("default"))) auto *sf_kernel = &two_bugs;
#else
__attribute__((used, visibility("default"))) __typeof__(two_bugs) *sf_kernel = &two_bugs;
#endif
