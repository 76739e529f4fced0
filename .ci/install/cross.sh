# Kernels for AArch64 and RISC-V. Debian 12's gcc has no intrinsics for RISC-V's vectors, and clang 19 does.
for program in qemu-aarch64 aarch64-linux-gnu-g++ riscv64-linux-gnu-g++ clang-19; do
    if ! command -v "$program" >/dev/null; then
        apt-get update -qq
        apt-get install -y -qq --no-install-recommends \
            qemu-user g++-aarch64-linux-gnu g++-riscv64-linux-gnu clang-19 >/dev/null
    fi
done
