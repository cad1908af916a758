"""A table that numbers and counts keys of a few 64-bit words, in order of first appearance."""

from libc.stdint cimport int32_t, uint64_t
from libc.stdlib cimport calloc, free

from ..runtime.simd cimport prefetch


cdef enum:
    BATCH_KEYS = 256  # Looked up together, so that their cache misses overlap.


cdef struct Tally:  # The last word of an entry.
    int32_t count
    int32_t first_row


cdef struct HashTable:
    int32_t* slots  # A key's number, from 1, or else 0. At most a quarter are used.
    int shift  # 64 - log2(slots)
    Py_ssize_t count
    Py_ssize_t limit
    uint64_t* entries  # For each number from 0: a key, then its Tally.
    bint full


cdef inline uint64_t hash_of(const uint64_t* key, Py_ssize_t words) noexcept nogil:
    cdef uint64_t value = 0, factor = 1
    cdef Py_ssize_t j
    for j in range(words):
        factor *= 0x9e3779b97f4a7c15u
        value += (key[j] ^ (key[j] >> 32)) * factor
    return (value ^ (value >> 29)) * 0xbf58476d1ce4e5b9u


cdef inline uint64_t* key_of(
    const HashTable* table, Py_ssize_t number, Py_ssize_t words
) noexcept nogil:
    return table.entries + number * (words + 1)


cdef inline Tally* tally_of(
    const HashTable* table, Py_ssize_t number, Py_ssize_t words
) noexcept nogil:
    return <Tally*>(key_of(table, number, words) + words)


cdef inline bint are_equal(const uint64_t* a, const uint64_t* b, Py_ssize_t words) noexcept nogil:
    cdef uint64_t differs = 0
    cdef Py_ssize_t j
    for j in range(words):
        differs |= a[j] ^ b[j]
    return not differs


cdef inline int32_t* slot_of(
    const HashTable* table, const uint64_t* key, Py_ssize_t words
) noexcept nogil:
    """Return the slot that holds a key's number, or else the free one where it belongs."""
    cdef uint64_t at = hash_of(key, words) >> table.shift
    while table.slots[at] and not are_equal(key_of(table, table.slots[at], words), key, words):
        at = (at + 1) & (~<uint64_t>0 >> table.shift)
    return table.slots + at


cdef inline void grow(HashTable* table, Py_ssize_t words) noexcept nogil:
    """Take four times as many slots, or else set `full`."""
    cdef Py_ssize_t number
    free(table.slots)
    table.shift -= 2
    table.slots = <int32_t*>calloc(<size_t>1 << (64 - table.shift), sizeof(int32_t))
    table.full = not table.slots
    for number in range(1, 0 if table.full else table.count + 1):
        slot_of(table, key_of(table, number, words), words)[0] = <int32_t>number


cdef inline int32_t enter(
    HashTable* table, const uint64_t* key, Py_ssize_t words, Py_ssize_t row
) noexcept nogil:
    """Return a key's number, which is new if need be. Sets `full` if there is no room for it."""
    cdef int32_t* slot = slot_of(table, key, words)
    cdef Py_ssize_t j
    if slot[0]:
        return slot[0]
    if table.count == table.limit:
        table.full = True
        return 0
    table.count += 1
    slot[0] = <int32_t>table.count
    for j in range(words):
        key_of(table, table.count, words)[j] = key[j]
    tally_of(table, table.count, words)[0] = Tally(0, <int32_t>row)
    if <uint64_t>table.count > ~<uint64_t>0 >> (table.shift + 2):
        grow(table, words)
    return <int32_t>table.count


cdef inline Py_ssize_t probe(
    const HashTable* table, const uint64_t* keys, Py_ssize_t step, Py_ssize_t count,
    Py_ssize_t words, int32_t* numbers, int32_t* missed,
) noexcept nogil:
    """Try one slot for each of a batch of keys, `step` words apart, with no branch on the result.

    Lists those that it misses, and returns how many they are. The others get their numbers.
    """
    cdef uint64_t[BATCH_KEYS] places
    cdef Py_ssize_t i, misses = 0
    for i in range(count):
        places[i] = hash_of(keys + i * step, words) >> table.shift
        prefetch(table.slots + places[i])
    for i in range(count):
        numbers[i] = table.slots[places[i]]
        prefetch(key_of(table, numbers[i], words))
    for i in range(count):
        missed[misses] = <int32_t>i
        misses += (numbers[i] == 0) | (
            not are_equal(key_of(table, numbers[i], words), keys + i * step, words)
        )
    return misses
