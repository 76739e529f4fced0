/* For vectors of 256 bits. */
#include <riscv_vector.h>
#include <string.h>

#include "cases.h"

static volatile uint8_t sum;

/* t0 is the address and t1 is -3. v0 enables the even lanes, and the bytes of v10 count in threes. */
#define ASM(at, count, text)                                                                                         \
    __asm__ volatile("vsetivli zero, 31, e8, m1, ta, ma; li t0, 0x55; vmv.v.x v0, t0; li t1, 3; vid.v v10\n"         \
                     "vmul.vx v10, v10, t1; li t1, -3; mv t0, %0; vsetvli zero, %1, e16, m1, ta, mu\n"               \
                     text : : "r"((at) + by), "r"((long)(count))                                                     \
                     : "t0", "t1", "ft0", "v0", "v2", "v3", "v4", "v5", "v6", "v7", "v10", "vl", "vtype", "memory")

void f(const uint8_t *src, uint8_t *dst, int which, int by)
{
    switch (which) {
    default:
    CASE(vle) sum = __riscv_vmv_x(__riscv_vle8_v_u8m2(src + 27, 5 + by));
    CASE(vse) __riscv_vse32((uint32_t *)dst + 5, __riscv_vmv_v_x_u32m1(1, 8), 3 + by);
    CASE(vlseg) sum = __riscv_vmv_x(__riscv_vget_u8m1(__riscv_vlseg3e8_v_u8m1x3(src + 20, 4 + by), 2));
    CASE(wider) ASM(src + 8, 3, "vle64.v v4, (t0)");
    CASE(masked) ASM(dst + 22, 6, "vse16.v v2, (t0), v0.t");
    CASE(strided) ASM(src + 30, 9, "vlse16.v v2, (t0), t1 # ld t1, 0(t1)");
    CASE(strided_segments) ASM(dst + 29, 4, "vssseg3e8.v v2, (t0), t1");
    CASE(indexed) ASM(src + 21, 4, "vluxei8.v v2, (t0), v10");
    CASE(indexed_masked) ASM(dst + 22, 4, "vsoxseg2ei8.v v2, (t0), v10, v0.t");
    CASE(first_only) ASM(src + 31, 9, "vle8ff.v v2, (t0)");
    CASE(whole) ASM(src, 1, "vl1re8.v v2, (t0)");
    CASE(mask) ASM(dst + 30, 9, "vsm.v v0, (t0)");
    CASE(scalar_load) ASM(src + 40, 0, "1: lhu t1, -10(t0)");
    CASE(scalar_store) ASM(dst - 40, 0, "fsd ft0, 64(t0)");
    CASE(state) ASM(src + 26, 3, "vle16.v v2, (t0); vmv.x.s t0, v10; add t0, t0, t1; csrr t1, vl; add t0, t0, t1; li t1, 0x300; beq t0, t1, 2f; ebreak; 2:");
    }
    memcpy(dst, src, 32);
}
