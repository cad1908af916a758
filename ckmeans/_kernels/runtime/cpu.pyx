"""Which instruction sets this processor runs."""

from .simd cimport CAN_EMIT_AVX_VNNI, IS_X86, cpuid, has_neon_dot, saved_registers

cdef enum:
    EAX, EBX, ECX


cdef bint has(unsigned word, tuple bits):
    return all([word >> bit & 1 for bit in bits])


cdef list x86_sets():
    cdef unsigned[4] highest, basic, extended, later
    names = ["baseline"]
    cpuid(0, 0, highest)
    cpuid(1, 0, basic)
    if highest[EAX] < 7 or not has(basic[ECX], (12, 23, 27, 28)):  # FMA, POPCNT, OSXSAVE, AVX
        return names
    cpuid(7, 0, extended)
    if not (has(extended[EBX], (5,)) and has(saved_registers(), (1, 2))):  # AVX2; XMM, YMM
        return names
    names.append("avx2")
    if CAN_EMIT_AVX_VNNI and extended[EAX] >= 1:
        cpuid(7, 1, later)
        if has(later[EAX], (4,)):  # AVX-VNNI
            names.append("avx2_vnni")
    if (
        has(extended[EBX], (16, 17, 30, 31))  # F, DQ, BW, VL
        and has(extended[ECX], (11,))  # VNNI
        and has(saved_registers(), (5, 6, 7))  # Masks, ZMM
    ):
        names.append("avx512")
    return names


def supported():
    """Return the names of the usable instruction sets, slowest first."""
    if IS_X86:
        return x86_sets()
    return ["neon", "neon_dot"] if has_neon_dot() else ["neon"]


def has_spare_adders():
    """Say whether two vector units that cannot multiply stand idle in a loop of dot products.

    That is so for AMD's cores. On Intel's, additions would take the multipliers' turns.
    """
    cdef unsigned[4] vendor
    cpuid(0, 0, vendor)
    return vendor[EBX] == 0x68747541  # "Auth", of "AuthenticAMD".
