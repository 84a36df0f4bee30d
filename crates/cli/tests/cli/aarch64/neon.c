// Intrinsics of arm_neon.h on arbitrary bytes. The output must be that of LLVM's build.
#include <arm_acle.h>
#include <arm_neon.h>
#include <stdio.h>
#include <string.h>

unsigned char input[4][64], output[64];
float reals[2][4] = {{1.5f, -2.5f, 1e9f, 0.3f}, {7.25f, 3.5f, -1e-3f, -8.f}};

__attribute__((noinline)) void show(const char *name, const void *result, int size) {
  printf("%s ", name);
  for (int i = 0; i < size; i++) printf("%02x", ((const unsigned char *)result)[i]);
  puts("");
}

#define IN(type, n) ({ type value; memcpy(&value, input[n], sizeof value); value; })
#define SHOW(call) { __auto_type result = call; show(#call, &result, sizeof result); }
#define ONE(name, type) SHOW(name(IN(type, 0)))
#define TWO(name, type) SHOW(name(IN(type, 0), IN(type, 1)))
#define BOTH(name) TWO(name##_s8, int8x8_t) TWO(name##q_u16, uint16x8_t) TWO(name##q_s32, int32x4_t)
#define LONG(name) TWO(name##_s8, int8x8_t) TWO(name##_u16, uint16x4_t) TWO(name##_high_s32, int32x4_t)
#define REAL(name) SHOW(name##q_f32(vld1q_f32(reals[0]), vld1q_f32(reals[1])))
#define ROUND(name) SHOW(name(vld1q_f32(reals[0])))
#define ACROSS(name) ROUND(name##q_f32) SHOW(name##_f32(vld1_f32(reals[1]))) SHOW(name##q_f64(vcvt_f64_f32(vld1_f32(reals[0]))))
#define SCALAR(name) SHOW(name##s_s32_f32(x)) SHOW(name##s_u32_f32(x)) SHOW(name##d_s64_f64(x)) SHOW(name##d_u64_f64(x))
#define SHIFT(name, type, count) SHOW(name(IN(type, 0), count))
#define LIST(load, store) SHOW(load((void *)input)) store((void *)output, load((void *)input[1])); show(#store, output, 64);

int main(void) {
  unsigned seed = 1;
  for (int i = 0; i < 256; i++) input[i / 64][i % 64] = (seed = seed * 1664525 + 1013904223) >> 24;
  for (int i = 0; i < 64; i++) input[3][i] %= 70;
  BOTH(vhadd) BOTH(vrhadd) BOTH(vhsub) BOTH(vqadd) BOTH(vqsub) BOTH(vabd) BOTH(vmax) BOTH(vmin)
  BOTH(vpadd) BOTH(vpmax) BOTH(vpmin) BOTH(vzip1) BOTH(vzip2) BOTH(vuzp1) BOTH(vuzp2) BOTH(vtrn1) BOTH(vtrn2)
  BOTH(vtst) BOTH(vcge) BOTH(vclt) BOTH(vbic) BOTH(vorn) BOTH(vmul)
  LONG(vmull) LONG(vaddl) LONG(vsubl) LONG(vabdl)
  TWO(vshlq_s8, int8x16_t) TWO(vqshlq_s8, int8x16_t) TWO(vrshlq_s8, int8x16_t) TWO(vqrshlq_s8, int8x16_t)
  TWO(vqdmulhq_s16, int16x8_t) TWO(vqrdmulh_s32, int32x2_t) TWO(vqdmull_s16, int16x4_t) TWO(vmulq_p8, poly8x16_t)
  TWO(vaddhn_s16, int16x8_t) TWO(vraddhn_u32, uint32x4_t) TWO(vrsubhn_s64, int64x2_t) TWO(vqaddq_u64, uint64x2_t)
  ONE(vabsq_s16, int16x8_t) ONE(vqabs_s8, int8x8_t) ONE(vqnegq_s32, int32x4_t) ONE(vclsq_s16, int16x8_t)
  ONE(vqmovn_s16, int16x8_t) ONE(vqmovn_u32, uint32x4_t) ONE(vqmovun_s64, int64x2_t) ONE(vmovl_high_u8, uint8x16_t)
  ONE(vpaddlq_s8, int8x16_t) ONE(vpaddl_u16, uint16x4_t) ONE(vaddlvq_s8, int8x16_t) ONE(vaddlvq_u32, uint32x4_t)
  ONE(vaddvq_s16, int16x8_t) ONE(vaddv_u8, uint8x8_t) ONE(vaddvq_u64, uint64x2_t) ONE(vmaxvq_s8, int8x16_t)
  ONE(vminvq_u16, uint16x8_t) ONE(vrev64q_u16, uint16x8_t) ONE(vrev32_u8, uint8x8_t) ONE(vrev16q_u8, uint8x16_t)
  SHIFT(vrshrn_n_s16, int16x8_t, 3) SHIFT(vqshrn_n_u32, uint32x4_t, 16) SHIFT(vqrshrn_n_s64, int64x2_t, 31)
  SHIFT(vqshrun_n_s16, int16x8_t, 5) SHIFT(vqrshrun_n_s32, int32x4_t, 15) SHIFT(vshrn_n_u16, uint16x8_t, 4)
  SHIFT(vrshrq_n_u16, uint16x8_t, 2) SHIFT(vdupq_laneq_s16, int16x8_t, 5) SHIFT(vshll_n_u8, uint8x8_t, 3)
  SHOW(vsliq_n_u16(IN(uint16x8_t, 0), IN(uint16x8_t, 1), 5)) SHOW(vsri_n_u8(IN(uint8x8_t, 0), IN(uint8x8_t, 1), 8))
  SHOW(vextq_u8(IN(uint8x16_t, 0), IN(uint8x16_t, 1), 5)) SHOW(vext_u16(IN(uint16x4_t, 0), IN(uint16x4_t, 1), 3))
  SHOW(vcopyq_laneq_u32(IN(uint32x4_t, 0), 1, IN(uint32x4_t, 1), 3)) SHOW(vld1q_dup_u16((void *)input[2]))
  SHOW(vaddw_high_u8(IN(uint16x8_t, 0), IN(uint8x16_t, 1))) SHOW(vmlsq_s16(IN(int16x8_t, 0), IN(int16x8_t, 1), IN(int16x8_t, 2)))
  SHOW(vqtbl1q_u8(IN(uint8x16_t, 0), IN(uint8x16_t, 3))) SHOW(vqtbl2_u8(IN(uint8x16x2_t, 0), IN(uint8x8_t, 3)))
  SHOW(vqtbl3q_u8(IN(uint8x16x3_t, 0), IN(uint8x16_t, 3))) SHOW(vqtbl4q_u8(IN(uint8x16x4_t, 0), IN(uint8x16_t, 3)))
  LIST(vld2q_u16, vst2q_u16) LIST(vld3_u8, vst3_u8) LIST(vld4q_u32, vst4q_u32) LIST(vld2_dup_u8, vst1_u8_x2)
  LIST(vld1q_u8_x2, vst1q_u8_x2) LIST(vld1q_u16_x3, vst1q_u16_x3) LIST(vld1q_u64_x4, vst1q_u64_x4)
  SHOW(vld3q_dup_u16((void *)input)) SHOW(vld4_dup_u32((void *)input))
  REAL(vmax) REAL(vmin) REAL(vmaxnm) REAL(vminnm) REAL(vpmax) REAL(vpmin) REAL(vpadd) REAL(vabd) REAL(vmulx)
  REAL(vrecps) REAL(vrsqrts) ROUND(vrecpeq_f32) ROUND(vrsqrteq_f32) ROUND(vcvtq_s32_f32) ROUND(vcvtnq_u32_f32)
  ROUND(vcvtaq_s32_f32) ROUND(vcvtmq_s32_f32) ROUND(vcvtpq_u32_f32) ROUND(vrndnq_f32) ROUND(vcvt_high_f64_f32)
  ACROSS(vaddv) ACROSS(vmaxv) ACROSS(vminv) ACROSS(vmaxnmv) ACROSS(vminnmv)
  for (int i = 0; i < 8; i++) {
    float x = reals[i / 4][i % 4];
    SCALAR(vcvt) SCALAR(vcvtn) SCALAR(vcvta) SCALAR(vcvtm) SCALAR(vcvtp)
    SHOW(vrecpes_f32(x)) SHOW(vrsqrted_f64(x * x)) SHOW(vabds_f32(x, 2)) SHOW(vmulxd_f64(x, 3)) SHOW(vrecpss_f32(x, 4))
  }
  SHOW(__crc32b(seed, input[0][0])) SHOW(__crc32cw(seed, IN(uint32_t, 0))) SHOW(__crc32d(seed, IN(uint64_t, 0)))
  puts("done");
}
