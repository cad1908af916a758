"""The operations of simd.h."""

from cython cimport floating
from libc.stdint cimport int32_t, int64_t, uint16_t


cdef extern from "simd.h" nogil:
    enum:
        LANES
        HALF "(LANES / 2)"
        HAS_DOT_8
        DOT_8_PEAK  # The largest size of an entry for which `i_dot_8` is exact.
        DOT_8_IN_HALVES  # `i_dot_8` takes two steps, and can share the second.
        DOT_8_BIAS  # Added to the bytes of its first factor, which x86 takes as unsigned.
        IS_X86
        CAN_EMIT_AVX_VNNI
        SANITIZED

    const double* LANE_NUMBERS

    ctypedef double* own_doubles "double *__restrict"  # Overlaps no other argument.

    ctypedef struct vf:
        pass
    ctypedef struct vi:
        pass
    ctypedef struct vd:
        pass

    vf f_load(const float*)
    void f_store(float*, vf)
    vf f_splat(float)
    vf f_add(vf, vf)
    vf f_sub(vf, vf)
    vf f_mul(vf, vf)
    vf f_div(vf, vf)
    vf f_fma(vf, vf, vf)
    vf f_min(vf, vf)
    vf f_max(vf, vf)
    vf f_abs(vf)
    vf f_sqrt(vf)
    vf f_from_i(vi)
    float f_total(vf)
    void f_totals(float*, vf, vf, vf, vf)  # Store the four vectors' totals.
    float f_least(vf)
    void f_leasts(float*, vf, vf, vf, vf)  # The same for their least lanes.
    unsigned f_above(vf, vf)  # One bit for each lane where a > b.
    vf f_where_above(vf, vf, vf, vf)  # a > b ? x : y
    void f_keep(float*, unsigned, vf)  # Pack the marked lanes; may write a whole vector.
    vf f_zip_low(vf, vf)  # In each four lanes: a0, b0, a1, b1.
    vf f_zip_high(vf, vf)  # a2, b2, a3, b3.
    vf f_load_fours(const float*, const float*)  # Four from the first; in 8 lanes, from both.
    vf f_from_doubles(vd, vd)  # Also for up to 8 lanes.

    vd d_load(const double*)
    vd d_from_floats(const float*)
    vd d_load_first(const double*, Py_ssize_t)  # Fewer than HALF values, and then zeros.
    vd d_from_first_floats(const float*, Py_ssize_t)
    void d_store(double*, vd)
    void d_store_floats(float*, vd)
    vd d_splat(double)
    vd d_add(vd, vd)
    vd d_sub(vd, vd)
    vd d_mul(vd, vd)
    vd d_fma(vd, vd, vd)
    vd d_min(vd, vd)
    vd d_max(vd, vd)
    vd d_abs(vd)
    double d_least(vd)
    unsigned d_above(vd, vd)
    vd d_where_above(vd, vd, vd, vd)  # a > b ? x : y

    vi i_load(const int32_t*)
    void i_store(int32_t*, vi)
    vi i_splat(int32_t)
    vi i_add(vi, vi)
    vi i_add_16(vi, vi)  # Add the halves of the words apart.
    vi i_sub(vi, vi)
    vi i_and(vi, vi)
    vi i_round(vf)
    vi i_pair(vi, vi)  # The low halves of both words, as one word.
    vi i_quad(vi, vi, vi, vi)  # The same for their low bytes.
    int32_t i_total(vi)
    void i_totals(int32_t*, vi, vi, vi, vi)
    unsigned i_same(vi, vi)
    vi i_where_above(vf, vf, vi, vi)  # a > b ? x : y
    vi i_load_u16(const uint16_t*)
    void i_store_16(void*, vi)
    void i_store_8(void*, vi)
    vi i_dot_16(vi, vi, vi)  # Add to each word the dot product of two 16-bit pairs.
    vi i_dot_8(vi, vi, vi)  # The same for four biased by four signed bytes.
    vi i_dot_8_halves(vi, vi)  # Its first step leaves two products in each half of a word.
    vi i_dot_8_more(vi, vi, vi)  # The same, added to such halves.
    vi i_dot_8_widen(vi, vi)  # Its second adds both halves to a sum.

    int lowest_bit(unsigned)
    int bit_count(unsigned)
    void prefetch(const void*)
    void cpu_relax()
    void yield_cpu()
    int current_cpu()  # -1 where the system does not say.
    void move_to_other_cpu(unsigned long thread)
    int64_t shared_add(int64_t*, int64_t)
    int64_t shared_swap(int64_t*, int64_t)
    int64_t shared_read(int64_t*)
    void cpuid(int leaf, int subleaf, unsigned* eax_to_edx)
    unsigned saved_registers()  # XCR0: the register sets that the system preserves.
    bint has_neon_dot()
    void forbid(void*, size_t)  # Make AddressSanitizer, if built in, report any use of these bytes.
    void permit(void*, size_t)


cdef inline vd d_read(const floating* values) noexcept nogil:
    if floating is float:
        return d_from_floats(values)
    else:
        return d_load(values)


cdef inline vd d_read_first(const floating* values, Py_ssize_t count) noexcept nogil:
    if count == 0:
        return d_splat(0)
    if floating is float:
        return d_from_first_floats(values, count)
    else:
        return d_load_first(values, count)


cdef inline vd d_in_lane(Py_ssize_t lane, double value) noexcept nogil:
    """Return zeros, but for `value` in this lane if there is such a lane."""
    cdef vd apart = d_abs(d_sub(d_load(LANE_NUMBERS), d_splat(<double>lane)))
    return d_where_above(apart, d_splat(0), d_splat(0), d_splat(value))


cdef inline float f_greatest(vf values) noexcept nogil:
    return -f_least(f_sub(f_splat(0), values))


cdef inline double d_total(vd values) noexcept nogil:
    cdef double[8] lanes
    d_store(lanes, values)
    if HALF == 2:
        return lanes[0] + lanes[1]
    if HALF == 4:
        return (lanes[0] + lanes[2]) + (lanes[1] + lanes[3])
    return ((lanes[0] + lanes[4]) + (lanes[2] + lanes[6])) + (
        (lanes[1] + lanes[5]) + (lanes[3] + lanes[7])
    )


cdef inline unsigned first_lanes(Py_ssize_t count) noexcept nogil:
    """Return the bits of the first `count` lanes, or of all lanes if there are fewer."""
    return (1u << min(count, <Py_ssize_t>LANES)) - 1


cdef inline int keep_words(int32_t* out, unsigned lanes, const int32_t* words) noexcept nogil:
    """Pack the marked lanes, and return how many they are. It may write a whole vector."""
    if LANES > 4 or lanes:
        f_keep(<float*>out, lanes, f_load(<const float*>words))
    return bit_count(lanes)


cdef inline Py_ssize_t round_up(Py_ssize_t size, Py_ssize_t unit) noexcept nogil:
    return (size + unit - 1) // unit * unit
