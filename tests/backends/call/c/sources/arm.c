/* For vectors of 256 bits. */
#include <arm_neon.h>
#include <arm_sve.h>
#include <string.h>

#include "cases.h"

static volatile uint8_t sum;

/* x0 is the address, x1 is 2, and x2 is -2. z1.s and z2.d count from 0 and z3.s from -4; z4.d are addresses. */
#define ASM(at, count, text)                                                                                         \
    __asm__ volatile("mov x0, %0; mov x1, #2; mov x2, #-2; index z1.s, #0, #1; index z2.d, #0, #1\n"                 \
                     "index z3.s, #-4, #1; index z4.d, x0, #3; mov x3, %1\n"                                         \
                     "whilelt p1.b, xzr, x3; whilelt p2.h, xzr, x3; whilelt p3.s, xzr, x3; whilelt p4.d, xzr, x3\n"  \
                     text : : "r"((at) + by), "r"((long)(count))                                                     \
                     : "x0", "x1", "x2", "x3", "v0", "v1", "v2", "v3", "v4", "p1", "p2", "p3", "p4", "cc", "memory")

void f(const uint8_t *src, uint8_t *dst, int which, int by)
{
    switch (which) {
    default:
    CASE(vld1) sum = vaddvq_u8(vld1q_u8(src + 16 + by));
    CASE(vld3) sum = vaddv_u8(vld3_u8(src + 8 + by).val[2]);
    CASE(vld4_dup) sum = vaddv_u8(vld4_dup_u8(src + 28 + by).val[2]);
    CASE(vst2_lane) vst2_lane_u16((uint16_t *)(dst + 28 + by), (uint16x4x2_t){0}, 1);
    CASE(svld1) sum = svaddv(svptrue_b8(), svld1(svwhilelt_b8(0, 5 + by), src + 27));
    CASE(svst1_narrow) svst1b(svwhilelt_b32(0, 3 + by), dst + 29, svdup_u32(1));
    CASE(ld1_three) ASM(src + 8, 0, "ld1 {v0.8b-v2.8b}, [x0], #24");
    CASE(ld1_lane) ASM(src + 24, 0, "ld1 {v0.d}[1], [x0]");
    CASE(st3_lane) ASM(dst + 20, 0, "st3 {v0.s-v2.s}[3], [x0], x1");
    CASE(ld2r) ASM(src + 28, 0, "ld2r {v0.8h, v1.8h}, [x0]");
    CASE(ldp) ASM(src + 32, 0, "ldp q0, q1, [x0, #-32]!");
    CASE(stp_after) ASM(dst + 24, 0, "stp w1, w2, [x0], #64");
    CASE(ldpsw) ASM(src + 20, 0, "ldpsw x1, x2, [x0, #4]");
    CASE(ldr_scaled) ASM(src, 0, "ldr q0, [x0, #16]");
    CASE(ldur) ASM(src + 33, 0, "ldursh x1, [x0, #-3]");
    CASE(str_after) ASM(dst + 31, 0, "1: strb w1, [x0], #9 // ldr x1, [x2]");
    CASE(ldr_extended) ASM(src + 36, 0, "ldr s0, [x0, w2, sxtw #2]");
    CASE(prefetch_only) ASM(src + 99, 9, "prfm pldl1keep, [x0]; prfb pldl1keep, p1, [x0]; ldnf1b z0.b, p1/z, [x0]");
    CASE(ld1h_index) ASM(src + 22, 3, "ld1h z0.s, p3/z, [x0, x1, lsl #1]");
    CASE(ld1sb_vl) ASM(src + 20, 4, "ld1sb z0.d, p4/z, [x0, #2, mul vl]");
    CASE(ld3b) ASM(src + 113, 5, "ld3b {z0.b-z2.b}, p1/z, [x0, #-3, mul vl]");
    CASE(st2w) ASM(dst + 8, 2, "st2w {z0.s, z1.s}, p3, [x0, x1, lsl #2]");
    CASE(stnt1) ASM(dst - 6, 3, "stnt1h z0.h, p2, [x0, #1, mul vl]");
    CASE(st1w_wide) ASM(dst + 4, 3, "st1w z0.d, p4, [x0, #1, mul vl]");
    CASE(ld1rw) ASM(src + 20, 8, "ld1rw z0.s, p3/z, [x0, #8]");
    CASE(ld1rq) ASM(src, 32, "ld1rqb z0.b, p1/z, [x0, #16]");
    CASE(ldff1) ASM(src + 29, 32, "setffr; ldff1b z0.b, p1/z, [x0, x1]");
    CASE(ldr_z) ASM(src + 32, 0, "ldr z0, [x0, #-1, mul vl]");
    CASE(str_p) ASM(dst + 20, 0, "str p1, [x0, #2, mul vl]");
    CASE(gather) ASM(src + 12, 5, "ld1w z0.s, p3/z, [x0, z1.s, uxtw #2]");
    CASE(gather_signed) ASM(src + 33, 3, "ld1b z0.s, p3/z, [x0, z3.s, sxtw]");
    CASE(gather_wide) ASM(src + 26, 3, "ld1h z0.d, p4/z, [x0, z2.d, lsl #1]");
    CASE(gather_bases) ASM(src + 20, 3, "ld1h z0.d, p4/z, [z4.d, #4]");
    CASE(scatter) ASM(dst + 34, 3, "st1h z0.s, p3, [x0, z3.s, sxtw #1]");
    CASE(scatter_wide) ASM(dst + 21, 4, "st1d z0.d, p4, [x0, z2.d]");
    CASE(scatter_bases) ASM(dst + 21, 2, "st1w z0.d, p4, [z4.d, #4]");
    CASE(scatter_streaming) ASM(dst + 26, 2, "stnt1b z0.d, p4, [z4.d, x1]");
    CASE(state) ASM(src + 16, 9, "cmp x1, x1; ldr q0, [x0]; b.ne 2f; lastb w1, p1, z3.b; cntp x2, p1, p1.b; add x1, x1, x2; cmp x1, #263; b.eq 3f; 2: brk #0; 3:");
    }
    memcpy(dst, src, 32);
}
