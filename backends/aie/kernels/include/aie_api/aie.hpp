// Stands in for the vendor's header on the host. The model is in sf_aie/, which the flags have included already.
#include <sf_aie/builtins.h>
