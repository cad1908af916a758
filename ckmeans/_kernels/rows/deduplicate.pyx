"""Find repeated rows by hashing, and spread labels back over them."""

import numpy as np

cimport numpy as cnp
from libc.stdint cimport int32_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy

from ..runtime.buffers cimport allocate, doubles, ints, take_scratch
from ..runtime.simd cimport prefetch
from ..runtime.thread_pool cimport Block, Job, ThreadPool
from .access cimport batch_rows, read_rows
from .rows cimport Rows
from .source cimport Source

cnp.import_array()


cdef struct HashTable:
    int32_t* slots  # 1 + the number of a distinct row, or 0.
    int shift  # 64 - log2(slots)
    Py_ssize_t count
    Py_ssize_t limit
    uint64_t* entries  # For each distinct row: its d values' bits, then how often it occurs.
    bint full


cdef inline uint64_t hash_of(const uint64_t* x, Py_ssize_t d) noexcept nogil:
    cdef uint64_t value = 0, factor = 1
    cdef Py_ssize_t j
    for j in range(d):
        factor *= 0x9e3779b97f4a7c15u
        value += (x[j] ^ (x[j] >> 32)) * factor
    return (value ^ (value >> 29)) * 0xbf58476d1ce4e5b9u


cdef bint grow(HashTable* table, Py_ssize_t d) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint64_t slot
    free(table.slots)
    table.shift -= 2
    table.slots = <int32_t*>calloc(<size_t>1 << (64 - table.shift), sizeof(int32_t))
    for i in range(table.count if table.slots else 0):
        slot = hash_of(table.entries + i * (d + 1), d) >> table.shift
        while table.slots[slot]:
            slot = (slot + 1) & (~<uint64_t>0 >> table.shift)
        table.slots[slot] = <int32_t>(i + 1)
    return table.slots != NULL


cdef inline int32_t enter(
    HashTable* table, const uint64_t* x, uint64_t hashed, Py_ssize_t d, uint64_t times
) noexcept nogil:
    """Count a row and return its number. Sets `full` when the table can take no more."""
    cdef uint64_t differs, slot = hashed >> table.shift
    cdef uint64_t* entry
    cdef Py_ssize_t j
    while table.slots[slot]:
        entry = table.entries + (table.slots[slot] - 1) * (d + 1)
        differs = 0
        for j in range(d):
            differs |= entry[j] ^ x[j]
        if not differs:
            entry[d] += times
            return table.slots[slot] - 1
        slot = (slot + 1) & (~<uint64_t>0 >> table.shift)
    if table.count == table.limit:
        table.full = True
        return 0
    entry = table.entries + table.count * (d + 1)
    for j in range(d):
        entry[j] = x[j]
    entry[d] = times
    table.count += 1
    table.slots[slot] = <int32_t>table.count
    if <uint64_t>table.count > ~<uint64_t>0 >> (table.shift + 2):
        table.full = not grow(table, d)
    return <int32_t>(table.count - 1)


cdef class DistinctRows(Job):
    """The distinct rows in order of first appearance, unless there are more than `limit`.

    Each thread hashes one stretch, and the stretches are then entered in order into the first.
    """

    cdef Rows rows
    cdef HashTable* tables
    cdef int32_t* numbers  # Of each row within its stretch.
    cdef int32_t** renumbering
    cdef const int32_t* given
    cdef int32_t* spread_to
    cdef readonly object values
    cdef readonly object counts

    def __init__(self, ThreadPool pool not None, Source source not None, Py_ssize_t limit):
        self.rows = source.rows
        cdef Py_ssize_t i, block, d = self.rows.d
        cdef list temporary = []
        cdef HashTable* first
        cdef uint64_t* entry
        self.cut(self.rows.n, 10 + 2 * d, min(pool.size, 8), 64)
        self.scratch_size = batch_rows(&self.rows) * (2 * d + 1) * sizeof(double)
        self.numbers = <int32_t*>allocate(self.memory, self.rows.n * sizeof(int32_t))
        self.renumbering = <int32_t**>allocate(self.memory, self.blocks * sizeof(void*), True)
        first = self.tables = <HashTable*>allocate(
            self.memory, self.blocks * sizeof(HashTable), True
        )
        for block in range(self.blocks):
            self.tables[block].limit = min(limit, self.block_rows) if block else limit
            self.tables[block].entries = <uint64_t*>allocate(
                temporary, self.tables[block].limit * (d + 1) * sizeof(uint64_t)
            )
        try:
            pool.run(self)
            for block in range(1, self.blocks):
                first.full |= self.tables[block].full
                self.renumbering[block] = <int32_t*>allocate(
                    self.memory, self.tables[block].count * sizeof(int32_t)
                )
                for i in range(self.tables[block].count):
                    if first.full:
                        break
                    entry = self.tables[block].entries + i * (d + 1)
                    self.renumbering[block][i] = enter(first, entry, hash_of(entry, d), d, entry[d])
        finally:
            for block in range(self.blocks):
                free(self.tables[block].slots)
        if first.full:
            return
        self.values, self.counts = np.empty((first.count, d)), np.empty(first.count)
        cdef double* values = doubles(self.values, 0)
        cdef double* counts = doubles(self.counts, 0)
        for i in range(first.count):
            memcpy(values + i * d, first.entries + i * (d + 1), d * sizeof(double))
            counts[i] = first.entries[i * (d + 1) + d]

    def spread(self, ThreadPool pool not None, labels):
        """Return for every row the label of its distinct row."""
        result = np.empty(self.rows.n, np.int32)
        self.given, self.spread_to = ints(labels, len(self.values)), ints(result, 0)
        self.scratch_size = len(self.values) * sizeof(int32_t)
        pool.run(self)
        return result

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t i
        cdef const int32_t* labels = self.given
        if self.spread_to:
            if block.index:
                for i in range(self.tables[block.index].count):
                    (<int32_t*>scratch)[i] = self.given[self.renumbering[block.index][i]]
                labels = <int32_t*>scratch
            for i in range(block.start, block.stop):
                self.spread_to[i] = labels[self.numbers[i]]
        elif self.rows.d == 3:
            self.hash_rows(block.index, block.start, block.stop, 3, scratch)
        else:
            self.hash_rows(block.index, block.start, block.stop, self.rows.d, scratch)

    cdef inline void hash_rows(
        self, Py_ssize_t block, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t d, char* scratch
    ) noexcept nogil:
        cdef Py_ssize_t i, count, batch = batch_rows(&self.rows)
        cdef double* buffer = <double*>take_scratch(&scratch, batch * d * sizeof(double))
        cdef uint64_t* bits = <uint64_t*>take_scratch(&scratch, batch * d * sizeof(double))
        cdef uint64_t* hashes = <uint64_t*>scratch
        cdef HashTable table = self.tables[block]
        table.shift = 52
        table.full = not grow(&table, d)
        while start < stop and not table.full:
            count = min(batch, stop - start)
            memcpy(bits, read_rows(&self.rows, start, count, buffer), count * d * sizeof(double))
            for i in range(count):
                hashes[i] = hash_of(bits + i * d, d)
            for i in range(count):
                prefetch(table.entries + (table.slots[hashes[i] >> table.shift] - 1) * (d + 1))
            for i in range(count):
                self.numbers[start + i] = enter(&table, bits + i * d, hashes[i], d, 1)
                if table.full:
                    break
            start += count
        self.tables[block] = table
