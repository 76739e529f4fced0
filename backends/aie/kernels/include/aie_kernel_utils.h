// For a kernel that has no copy of its own. The loop macros are among the built-ins.
#include <sf_aie/builtins.h>
