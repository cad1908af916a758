/* Vector operations, and what else differs between processors, compilers and systems.
 * Compiler flags pick the instruction set.
 *
 * vf, vi and vd hold LANES floats, LANES 32-bit words and LANES / 2 doubles.
 * min(a, b) and max(a, b) return b when a is NaN. Comparisons are false for NaN.
 * Only names that contain dot_8 or dot_16, in either case, may differ between a set and the one
 * that it extends: setup.py looks for them to decide which modules to build again.
 */
#ifndef CKMEANS_SIMD_H
#define CKMEANS_SIMD_H
#include <stdint.h>
#include <string.h>

#if defined(__x86_64__) || defined(_M_X64)
#include <immintrin.h>
#define IS_X86 1
#if __GNUC__ >= 11 || __clang_major__ >= 13 || _MSC_VER >= 1930
#define CAN_EMIT_AVX_VNNI 1
#else
#define CAN_EMIT_AVX_VNNI 0
#endif
#if defined(__AVX512F__)
#define LANES 16
#define V(op) _mm512_##op
#define VI(op) _mm512_##op##_si512
typedef __m512 vf; typedef __m512i vi; typedef __m512d vd;
#define f_above(a, b) ((unsigned)V(cmp_ps_mask)(a, b, _CMP_GT_OQ))
#define d_above(a, b) ((unsigned)V(cmp_pd_mask)(a, b, _CMP_GT_OQ))
#define i_same(a, b) ((unsigned)V(cmpeq_epi32_mask)(a, b))
#define i_where_above(a, b, x, y) V(mask_blend_epi32)(f_above(a, b), y, x)
#define f_where_above(a, b, x, y) V(mask_blend_ps)(f_above(a, b), y, x)
#define d_where_above(a, b, x, y) V(mask_blend_pd)(d_above(a, b), y, x)
#define f_keep(p, bits, a) f_store(p, V(maskz_compress_ps)(bits, a))
#define i_load_u16(p) V(cvtepu16_epi32)(_mm256_loadu_si256((const __m256i *)(p)))
#define i_store_16(p, a) _mm256_storeu_si256((__m256i *)(p), V(cvtepi32_epi16)(a))
#define i_store_8(p, a) _mm_storeu_si128((__m128i *)(p), V(cvtepi32_epi8)(a))
#define d_from_floats(p) V(cvtps_pd)(_mm256_loadu_ps(p))
#define d_store_floats(p, a) _mm256_storeu_ps(p, V(cvtpd_ps)(a))
/* A load waits even for the cache lines that it masks, so it should be narrow. */
#define d_load_first(p, n) ((n) > 4 ? V(maskz_loadu_pd)((1 << (n)) - 1, p) \
    : V(insertf64x4)(V(setzero_pd)(), _mm256_maskz_loadu_pd((1 << (n)) - 1, p), 0))
#define d_from_first_floats(p, n) V(cvtps_pd)(_mm256_maskz_loadu_ps((1 << (n)) - 1, p))
#define f_total V(reduce_add_ps)
#define f_least V(reduce_min_ps)
#define d_least V(reduce_min_pd)
#define i_total V(reduce_add_epi32)
#ifdef __GNUC__ /* GCC 12 copies the accumulator around each of these intrinsics. */
#define DOT(name, op) static inline vi name(vi s, vi a, vi b) { \
    __asm__("vp" #op " %2, %1, %0" : "+v"(s) : "v"(a), "v"(b)); return s; }
#else
#define DOT(name, op) static inline vi name(vi s, vi a, vi b) { return V(op##_epi32)(s, a, b); }
#endif
#else
#if defined(__AVX2__)
#define LANES 8
#define V(op) _mm256_##op
#define VI(op) _mm256_##op##_si256
typedef __m256 vf; typedef __m256i vi; typedef __m256d vd;
#define ABOVE(type, a, b) V(cmp_##type)(a, b, _CMP_GT_OQ)
#define i_where_above(a, b, x, y) V(blendv_epi8)(y, x, V(castps_si256)(ABOVE(ps, a, b)))
#define i_same(a, b) ((unsigned)V(movemask_ps)(V(castsi256_ps)(V(cmpeq_epi32)(a, b))))
#define i_load_u16(p) V(cvtepu16_epi32)(_mm_loadu_si128((const __m128i *)(p)))
#define d_from_floats(p) V(cvtps_pd)(_mm_loadu_ps(p))
#define d_store_floats(p, a) _mm_storeu_ps(p, V(cvtpd_ps)(a))
#define FIRST_OF_4(n) _mm_cmpgt_epi32(_mm_set1_epi32((int)(n)), _mm_setr_epi32(0, 1, 2, 3))
#define d_load_first(p, n) V(maskload_pd)(p, V(cvtepi32_epi64)(FIRST_OF_4(n)))
#define d_from_first_floats(p, n) V(cvtps_pd)(_mm_maskload_ps(p, FIRST_OF_4(n)))
#define HALVES(op, a) _mm_##op(V(castps256_ps128)(a), V(extractf128_ps)(a, 1))
#define I_HALVES(op, a) _mm_##op(V(castsi256_si128)(a), V(extracti128_si256)(a, 1))
#define STORE_16(p, a) _mm_storeu_si128((__m128i *)(p), I_HALVES(packs_epi32, a))
static inline void i_store_8(void *p, vi a) {
    __m128i h = I_HALVES(packs_epi32, a);
    _mm_storel_epi64((__m128i *)p, _mm_packs_epi16(h, h));
}
#if defined(USE_AVX_VNNI) && CAN_EMIT_AVX_VNNI
#ifdef __GNUC__
#define DOT(name, op) static inline vi name(vi s, vi a, vi b) { \
    __asm__("%{vex%} vp" #op " %2, %1, %0" : "+x"(s) : "x"(a), "x"(b)); return s; }
#else
#define DOT(name, op) static inline vi name(vi s, vi a, vi b) { return V(op##_avx_epi32)(s, a, b); }
#endif
#else /* Two products are added in 16 bits, which hold 2 * (90 + 90) * 90. */
#define DOT_8_PEAK 90
#define DOT_8_BIAS 90
#define DOT_8_IN_HALVES 1
#define i_dot_8_halves V(maddubs_epi16)
#ifdef __GNUC__ /* Left to itself, GCC starts many products at once and spills the sums. */
#define DOT_16_BY_HAND
#define MULTIPLY_ADD(name, multiply, add) static inline vi name(vi s, vi a, vi b) { vi t; \
    __asm__(#multiply " %3, %2, %1; " #add " %1, %0, %0" : "+x"(s), "=&x"(t) : "x"(a), "x"(b)); return s; }
MULTIPLY_ADD(i_dot_16, vpmaddwd, vpaddd)
MULTIPLY_ADD(i_dot_8_more, vpmaddubsw, vpaddw)
#else
#define i_dot_8_more(s, a, b) i_add_16(s, i_dot_8_halves(a, b))
#endif
#define i_dot_8_widen(s, a) i_dot_16(s, a, V(set1_epi16)(1))
#define i_dot_8(s, a, b) i_dot_8_widen(s, i_dot_8_halves(a, b))
#endif
#else
#define LANES 4
#define V(op) _mm_##op
#define VI(op) _mm_##op##_si128
typedef __m128 vf; typedef __m128i vi; typedef __m128d vd;
#define ABOVE(type, a, b) V(cmpgt_##type)(a, b)
static inline vi i_where_above(vf a, vf b, vi x, vi y) {
    vi m = V(castps_si128)(ABOVE(ps, a, b));
    return VI(or)(VI(and)(m, x), VI(andnot)(m, y));
}
#define i_same(a, b) ((unsigned)V(movemask_ps)(V(castsi128_ps)(V(cmpeq_epi32)(a, b))))
#define i_load_u16(p) V(unpacklo_epi16)(V(loadl_epi64)((const vi *)(p)), VI(setzero)())
#define d_from_floats(p) V(cvtps_pd)(V(castsi128_ps)(V(loadl_epi64)((const vi *)(p))))
#define d_store_floats(p, a) V(storel_epi64)((vi *)(p), V(castps_si128)(V(cvtpd_ps)(a)))
#define HALVES(op, a) (a)
#define I_HALVES(op, a) (a)
#define STORE_16(p, a) V(storel_epi64)((vi *)(p), V(packs_epi32)(a, a))
#define i_store_8 i_store_16 /* Never reached. */
#endif
#define f_above(a, b) ((unsigned)V(movemask_ps)(ABOVE(ps, a, b)))
#define WHERE(type, m, x, y) V(or_##type)(V(and_##type)(m, x), V(andnot_##type)(m, y))
#define f_where_above(a, b, x, y) WHERE(ps, ABOVE(ps, a, b), x, y)
#define d_where_above(a, b, x, y) WHERE(pd, ABOVE(pd, a, b), x, y)
#define d_above(a, b) ((unsigned)V(movemask_pd)(ABOVE(pd, a, b)))
static inline void i_store_16(void *p, vi a) {
    a = V(srai_epi32)(V(slli_epi32)(a, 16), 16);
    STORE_16(p, a);
}
#define FOLD(name, op) static inline float name(vf a) { __m128 h = HALVES(op, a); \
    h = _mm_##op(h, _mm_movehl_ps(h, h)); return _mm_cvtss_f32(_mm_##op(h, _mm_shuffle_ps(h, h, 1))); }
FOLD(f_total, add_ps)
FOLD(f_least, min_ps)
static inline int32_t i_total(vi a) {
    __m128i h = I_HALVES(add_epi32, a);
    h = _mm_add_epi32(h, _mm_shuffle_epi32(h, 0x4e));
    return _mm_cvtsi128_si32(_mm_add_epi32(h, _mm_shuffle_epi32(h, 0xb1)));
}
#endif
#ifdef DOT
DOT(i_dot_8, dpbusd)
DOT(i_dot_16, dpwssd)
#define DOT_8_PEAK 127
#define DOT_8_BIAS 128
#elif !defined(DOT_16_BY_HAND)
#define i_dot_16(s, a, b) V(add_epi32)(s, V(madd_epi16)(a, b))
#endif
#define F(op) V(op##_ps)
#define D(op) V(op##_pd)
#define f_load F(loadu)
#define f_store F(storeu)
#define f_splat F(set1)
#define f_min F(min)
#define f_max F(max)
#define f_abs(a) F(andnot)(f_splat(-0.0f), a)
#define f_from_i V(cvtepi32_ps)
#define d_load D(loadu)
#define d_store D(storeu)
#define d_splat D(set1)
#define d_min D(min)
#define d_max D(max)
#define d_abs(a) D(andnot)(d_splat(-0.0), a)
#define i_load(p) VI(loadu)((const vi *)(p))
#define i_store(p, a) VI(storeu)((vi *)(p), a)
#define i_splat V(set1_epi32)
#define i_add V(add_epi32)
#define i_add_16 V(add_epi16)
#define i_sub V(sub_epi32)
#define i_and VI(and)
#define i_round V(cvtps_epi32)
#define JOIN(a, b, bits) VI(or)(VI(and)(a, i_splat((1 << bits) - 1)), V(slli_epi32)(b, bits))
#if LANES > 4
#define f_fma F(fmadd)
#define d_fma D(fmadd)
#else
#define f_fma(a, b, c) f_add(f_mul(a, b), c)
#define d_fma(a, b, c) d_add(d_mul(a, b), c)
#endif
/* Interleaving leaves the four results in each 128 bits, which are then combined. */
#if LANES == 16
#define F_NARROW(op, a) _mm_##op(_mm_##op(V(castps512_ps128)(a), V(extractf32x4_ps)(a, 1)), \
    _mm_##op(V(extractf32x4_ps)(a, 2), V(extractf32x4_ps)(a, 3)))
#define I_NARROW(a) _mm_add_epi32(_mm_add_epi32(V(castsi512_si128)(a), V(extracti32x4_epi32)(a, 1)), \
    _mm_add_epi32(V(extracti32x4_epi32)(a, 2), V(extracti32x4_epi32)(a, 3)))
#else
#define F_NARROW HALVES
#define I_NARROW(a) I_HALVES(add_epi32, a)
#endif
#define ZIP(op, type, a, b) V(op)(V(unpacklo_##type)(a, b), V(unpackhi_##type)(a, b))
#define FOLD_4(name, op) static inline void name(float *p, vf a, vf b, vf c, vf d) { \
    a = ZIP(op, ps, a, c), b = ZIP(op, ps, b, d), a = ZIP(op, ps, a, b); \
    _mm_storeu_ps(p, F_NARROW(op, a)); }
FOLD_4(f_totals, add_ps)
FOLD_4(f_leasts, min_ps)
static inline void i_totals(int32_t *p, vi a, vi b, vi c, vi d) {
    a = ZIP(add_epi32, epi32, a, c), b = ZIP(add_epi32, epi32, b, d);
    a = ZIP(add_epi32, epi32, a, b);
    _mm_storeu_si128((__m128i *)p, I_NARROW(a));
}
#define f_zip_low F(unpacklo)
#define f_zip_high F(unpackhi)
#if LANES == 8
#define JOIN_FOURS(a, b) V(insertf128_ps)(V(castps128_ps256)(a), b, 1)
#define f_load_fours(p, q) JOIN_FOURS(_mm_loadu_ps(p), _mm_loadu_ps(q))
#define f_from_doubles(a, b) JOIN_FOURS(V(cvtpd_ps)(a), V(cvtpd_ps)(b))
#elif LANES == 4
#define f_load_fours(p, q) f_load(p)
#define f_from_doubles(a, b) F(movelh)(V(cvtpd_ps)(a), V(cvtpd_ps)(b))
#else
#define f_load_fours(p, q) f_splat(0) /* These two are never reached. */
#define f_from_doubles(a, b) f_splat(0)
#endif
#define cpu_relax _mm_pause
#define prefetch(p) _mm_prefetch((const char *)(p), _MM_HINT_T0)

#elif defined(__aarch64__)
#include <arm_neon.h>
#define IS_X86 0
#define CAN_EMIT_AVX_VNNI 0
#define LANES 4
typedef float32x4_t vf; typedef int32x4_t vi; typedef float64x2_t vd;
#define F(op) v##op##q_f32
#define D(op) v##op##q_f64
#define f_load F(ld1)
#define f_store F(st1)
#define f_splat vdupq_n_f32
#define f_min F(minnm)
#define f_max F(maxnm)
#define f_abs F(abs)
#define f_fma(a, b, c) F(fma)(c, a, b)
#define f_from_i vcvtq_f32_s32
#define f_zip_low F(zip1)
#define f_zip_high F(zip2)
#define f_load_fours(p, q) f_load(p)
#define f_from_doubles(a, b) vcvt_high_f32_f64(vcvt_f32_f64(a), b)
#define f_total F(addv)
#define f_least F(minnmv)
#define d_load D(ld1)
#define d_from_floats(p) vcvt_f64_f32(vld1_f32(p))
#define d_store D(st1)
#define d_store_floats(p, a) vst1_f32(p, vcvt_f32_f64(a))
#define d_splat vdupq_n_f64
#define d_min D(minnm)
#define d_max D(maxnm)
#define d_abs D(abs)
#define d_fma(a, b, c) D(fma)(c, a, b)
#define i_load(p) vld1q_s32((const int32_t *)(p))
#define i_store(p, a) vst1q_s32((int32_t *)(p), a)
#define i_splat vdupq_n_s32
#define i_add vaddq_s32
#define i_add_16(a, b) vreinterpretq_s32_s16(vaddq_s16(vreinterpretq_s16_s32(a), vreinterpretq_s16_s32(b)))
#define i_sub vsubq_s32
#define i_and vandq_s32
#define i_round vcvtnq_s32_f32
#define JOIN vsliq_n_s32
#define i_total vaddvq_s32
#define BITS(m) vaddvq_u32(vandq_u32(m, (uint32x4_t){1, 2, 4, 8}))
#define f_above(a, b) BITS(F(cgt)(a, b))
#define d_above(a, b) ((unsigned)vaddvq_u64(vandq_u64(D(cgt)(a, b), (uint64x2_t){1, 2})))
#define i_same(a, b) BITS(vceqq_s32(a, b))
#define i_where_above(a, b, x, y) vbslq_s32(F(cgt)(a, b), x, y)
#define f_where_above(a, b, x, y) vbslq_f32(F(cgt)(a, b), x, y)
#define d_where_above(a, b, x, y) vbslq_f64(D(cgt)(a, b), x, y)
#define i_load_u16(p) vreinterpretq_s32_u32(vmovl_u16(vld1_u16((const uint16_t *)(p))))
#define i_store_16(p, a) vst1_s16((int16_t *)(p), vmovn_s32(a))
static inline vi i_dot_16(vi s, vi a, vi b) {
    int16x8_t x = vreinterpretq_s16_s32(a), y = vreinterpretq_s16_s32(b);
    return i_add(s, vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y)));
}
static inline void i_store_8(void *p, vi a) {
    int8x8_t bytes = vmovn_s16(vcombine_s16(vmovn_s32(a), vdup_n_s16(0)));
    int32_t word = vget_lane_s32(vreinterpret_s32_s8(bytes), 0);
    memcpy(p, &word, 4);
}
#ifdef __ARM_FEATURE_DOTPROD
#define i_dot_8(s, a, b) vdotq_s32(s, vreinterpretq_s8_s32(a), vreinterpretq_s8_s32(b))
#define DOT_8_PEAK 127
#define DOT_8_BIAS 0
#endif
#define f_totals(p, a, b, c, d) f_store(p, F(padd)(F(padd)(a, b), F(padd)(c, d)))
#define f_leasts(p, a, b, c, d) f_store(p, F(pminnm)(F(pminnm)(a, b), F(pminnm)(c, d)))
#define i_totals(p, a, b, c, d) i_store(p, vpaddq_s32(vpaddq_s32(a, b), vpaddq_s32(c, d)))
#define cpu_relax() __asm__ volatile("isb")
#define prefetch __builtin_prefetch
#else
#error "ckmeans needs x86-64, or aarch64 with GCC or Clang"
#endif

#define i_pair(a, b) JOIN(a, b, 16)
#define i_quad(a, b, c, d) i_pair(JOIN(a, b, 8), JOIN(c, d, 8))
#define f_add F(add)
#define f_sub F(sub)
#define f_mul F(mul)
#define f_div F(div)
#define f_sqrt F(sqrt)
#define d_add D(add)
#define d_sub D(sub)
#define d_mul D(mul)

#ifndef DOT_8_IN_HALVES
#define DOT_8_IN_HALVES 0
#define i_dot_8_halves i_add /* These three are never reached. */
#define i_dot_8_more i_dot_16
#define i_dot_8_widen i_add
#endif
#ifdef DOT_8_PEAK
#define HAS_DOT_8 1
#else
#define HAS_DOT_8 0
#define DOT_8_PEAK 1 /* These three are never reached. */
#define DOT_8_BIAS 0
#define i_dot_8 i_dot_16
#endif

static const double LANE_NUMBERS[8] = {0, 1, 2, 3, 4, 5, 6, 7};
#if LANES == 4
static inline vd d_first(double value) { double x[2] = {value, 0}; return d_load(x); }
#define d_load_first(p, n) d_first((n) ? *(p) : 0)
#define d_from_first_floats d_load_first
#endif

#if LANES == 8 /* A table lists the set bits of each byte, lowest first, in four bits each. */
#define PUT(b, i, rest) ((rest) << 4 * ((b) >> i & 1) | i * ((b) >> i & 1))
#define SET_1(b) PUT(b, 0, PUT(b, 1, PUT(b, 2, PUT(b, 3, PUT(b, 4, PUT(b, 5, PUT(b, 6, PUT(b, 7, 0))))))))
#define SET_4(b) SET_1(b), SET_1(b + 1), SET_1(b + 2), SET_1(b + 3)
#define SET_16(b) SET_4(b), SET_4(b + 4), SET_4(b + 8), SET_4(b + 12)
#define SET_64(b) SET_16(b), SET_16(b + 16), SET_16(b + 32), SET_16(b + 48)
static const int32_t SET_BITS[256] = {SET_64(0), SET_64(64), SET_64(128), SET_64(192)};
#define f_keep(p, bits, a) f_store(p, V(permutevar8x32_ps)(a, \
    V(srlv_epi32)(i_splat(SET_BITS[bits]), V(setr_epi32)(0, 4, 8, 12, 16, 20, 24, 28))))
#elif LANES == 4
static inline void f_keep(float *p, unsigned bits, vf a) {
    float x[LANES];
    f_store(x, a);
    for (int i = 0; i < LANES; i++) { memcpy(p, x + i, 4); p += bits >> i & 1; }
}
#endif

#if LANES < 16
static inline double d_least(vd a) {
    double x[LANES / 2];
    d_store(x, a);
    for (int i = 1; i < LANES / 2; i++) x[0] = x[i] < x[0] ? x[i] : x[0];
    return x[0];
}
#endif

#ifdef _MSC_VER
#include <intrin.h>
static inline int lowest_bit(unsigned bits) { unsigned long i; _BitScanForward(&i, bits); return i; }
#ifdef __AVX2__
#define bit_count(bits) ((int)__popcnt(bits))
#else /* The baseline may lack the instruction. */
static inline int bit_count(unsigned bits) { int n = 0; for (; bits; bits &= bits - 1) n++; return n; }
#endif
#define shared_add(p, x) _InterlockedExchangeAdd64(p, x)
#define shared_swap(p, x) _InterlockedExchange64(p, x)
#define shared_read(p) (*(volatile int64_t *)(p))
#define cpuid(leaf, subleaf, out) __cpuidex((int *)(out), leaf, subleaf)
#define saved_registers() ((unsigned)_xgetbv(0))
#pragma fp_contract(off) /* Before Visual Studio 2022, /fp:precise allows it. */
#else
#define lowest_bit __builtin_ctz
#define bit_count __builtin_popcount
#define shared_add(p, x) __atomic_fetch_add(p, x, __ATOMIC_SEQ_CST)
#define shared_swap(p, x) __atomic_exchange_n(p, x, __ATOMIC_SEQ_CST)
#define shared_read(p) __atomic_load_n(p, __ATOMIC_SEQ_CST)
#if IS_X86
#include <cpuid.h>
#define cpuid(leaf, subleaf, out) __cpuid_count(leaf, subleaf, out[0], out[1], out[2], out[3])
static inline unsigned saved_registers(void) {
    unsigned low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
#ifdef __APPLE__
    low |= 0xe0; /* macOS turns on AVX-512's registers at their first use. */
#endif
    return low;
}
#else
#define cpuid(leaf, subleaf, out) memset(out, 0, 16)
#define saved_registers() 0
#endif
#endif

#if !IS_X86 && defined(__linux__)
#include <sys/auxv.h>
#define has_neon_dot() ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0)
#elif defined(__ARM_FEATURE_DOTPROD) /* The compiler's default for Apple silicon. */
#define has_neon_dot() 1
#else
#define has_neon_dot() 0
#endif

#ifdef _WIN32
__declspec(dllimport) int __stdcall SwitchToThread(void); /* windows.h would define many names. */
#define yield_cpu SwitchToThread
#else
#include <sched.h>
#define yield_cpu sched_yield
#endif

/* When no processor is idle, as while a BLAS's threads spin after a matrix product, Linux leaves a
 * new thread queued behind its creator for milliseconds. Move it once, then give it all back. */
#ifdef __linux__
#include <pthread.h>
#define current_cpu sched_getcpu
static inline void move_to_other_cpu(unsigned long thread) {
    cpu_set_t allowed, others;
    int own = sched_getcpu();
    if (own < 0 || sched_getaffinity(0, sizeof allowed, &allowed)) return;
    others = allowed;
    CPU_CLR(own, &others);
    if (!pthread_setaffinity_np((pthread_t)thread, sizeof others, &others))
        pthread_setaffinity_np((pthread_t)thread, sizeof allowed, &allowed);
}
#else
#define current_cpu() (-1)
#define move_to_other_cpu(thread) ((void)0)
#endif

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#define SANITIZED 1
#define forbid __asan_poison_memory_region
#define permit __asan_unpoison_memory_region
#else
#define SANITIZED 0
#define forbid(p, size) ((void)0)
#define permit(p, size) ((void)0)
#endif

/* Register tiles rely on Cython's inline functions really being inlined. */
#if defined(__GNUC__) && !SANITIZED
#undef CYTHON_INLINE
#define CYTHON_INLINE inline __attribute__((always_inline))
#elif defined(_MSC_VER)
#undef CYTHON_INLINE
#define CYTHON_INLINE __forceinline
#endif
#endif
