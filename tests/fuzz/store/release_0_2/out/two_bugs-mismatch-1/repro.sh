#!/bin/sh
# Builds the kernel from its sources, and runs one call in guarded memory. Exits 1 on the bug.
here=$(cd "$(dirname "$0")" && pwd) && out=$(mktemp -d) || exit 2
trap 'rm -rf "$out"' EXIT
cd /project || exit 2
status=0

echo 'with own flags:'
cc -O2 -w -c -include /project/buggy.c -x c - -o "$out/0.o" <"$here/export.h" || exit 1
cc -w -c "$here/repro.c" -o "$out/main.o" || exit 2
cc -r -nostdlib "$out"/[0-9]*.o -o "$out/kernel.o" || exit 2
cc "$out/main.o" "$out/kernel.o" -Wl,-z,muldefs -o "$out/repro" -w -lm || exit 1
"$out/repro" || status=1

echo 'with access checks:'
cc -O2 -O0 -fsanitize=kernel-address --param=asan-instrumentation-with-call-threshold=0 --param=asan-stack=0 --param=asan-globals=0 -fno-tree-vectorize -fno-tree-slp-vectorize -U_FORTIFY_SOURCE -U__SANITIZE_ADDRESS__ -fasynchronous-unwind-tables -fno-plt -w -c -include /project/buggy.c -x c - -o "$out/0.o" <"$here/export.h" || exit 1
cc -w -c -D_GNU_SOURCE -DACCESS_CHECKS "$here/repro.c" -o "$out/main.o" || exit 2
cc -r -nostdlib -Wl,--wrap=memcpy,--wrap=memmove,--wrap=memset,--wrap=memcmp "$out"/[0-9]*.o -o "$out/kernel.o" || exit 2
cc "$out/main.o" "$out/kernel.o" -Wl,-z,muldefs -o "$out/repro" -w -lm || exit 1
"$out/repro" || status=1
exit $status
