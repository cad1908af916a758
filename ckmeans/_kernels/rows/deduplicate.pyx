"""Find repeated rows by hashing, and spread labels back over them.

Each thread hashes one stretch of the rows into a table of its own. Each table's keys are then
looked for in the earlier tables, and those not found are numbered in order.
"""

import numpy as np

cimport numpy as cnp
from libc.stdint cimport int32_t, uint8_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from ..runtime.buffers cimport allocate, doubles, ints, sizes, take_scratch
from ..runtime.thread_pool cimport Block, Job, ThreadPool
from .access cimport address, is_run, prefetch_bytes, read_rows
from .hash_table cimport (
    BATCH_KEYS,
    HashTable,
    Tally,
    enter,
    grow,
    key_of,
    probe,
    slot_of,
    tally_of,
)
from .rows cimport Rows
from .source cimport Source

cnp.import_array()


cdef enum:
    MOST_STRETCHES = 8  # More would find the same rows again and again.
    PARTS = 8  # Of a table, when it is compared with the earlier ones.


cdef struct Stretch:
    HashTable table
    Py_ssize_t before  # The entries of the earlier tables.


cdef inline void make_key(const char* row, Py_ssize_t size, uint64_t* key) noexcept nogil:
    """Cut a row's bytes into words. The last may overlap the one before."""
    cdef Py_ssize_t j
    cdef uint64_t short_key = 0
    for j in range((size + 7) // 8 if size >= 8 else 0):
        memcpy(key + j, row + min(8 * j, size - 8), 8)
    if size < 8:
        for j in range(size):
            short_key |= <uint64_t><uint8_t>row[j] << 8 * j
        key[0] = short_key


cdef class Hashing(Job):
    cdef Rows rows
    cdef bint in_place  # The stored bytes are the key. Otherwise the row's float64 values are.
    cdef Py_ssize_t size  # Of a row, in bytes.
    cdef Stretch* stretches
    cdef int32_t* numbers

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        if self.size == 3:  # The usual pixels.
            self.hash_rows(block, 3, scratch)
        elif self.size == 12:
            self.hash_rows(block, 12, scratch)
        elif self.size == 24:
            self.hash_rows(block, 24, scratch)
        else:
            self.hash_rows(block, self.size, scratch)

    cdef inline void hash_rows(self, Block block, Py_ssize_t size, char* scratch) noexcept nogil:
        cdef Py_ssize_t i, count, start = block.start, words = (size + 7) // 8
        cdef uint64_t* keys = <uint64_t*>take_scratch(&scratch, 8 * BATCH_KEYS * words)
        cdef HashTable table = self.stretches[block.index].table
        cdef int32_t[BATCH_KEYS] missed
        cdef int32_t* numbers
        cdef const char* rows
        table.shift = 52
        grow(&table, words)
        memset(table.entries, 0, 8 * (words + 1))
        while start < block.stop and not table.full:
            count, numbers = min(<Py_ssize_t>BATCH_KEYS, block.stop - start), self.numbers + start
            if self.in_place:
                rows = address(&self.rows, start)
            else:
                rows = <const char*>read_rows(&self.rows, start, count, <double*>scratch)
            prefetch_bytes(rows + count * size, count * size)
            for i in range(count):
                make_key(rows + i * size, size, keys + i * words)
            for i in range(probe(&table, keys, words, count, words, numbers, missed)):
                if not table.full:
                    numbers[missed[i]] = enter(
                        &table, keys + missed[i] * words, words, start + missed[i]
                    )
            for i in range(count):
                tally_of(&table, numbers[i], words).count += 1
            start += count
        self.stretches[block.index].table = table


cdef class Matching(Job):
    """Find for each entry of every table the first that has its key. They count as one list."""

    cdef const Stretch* stretches
    cdef Py_ssize_t words
    cdef int32_t* firsts

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        if self.words == 2:
            self.match(block.index, 2)
        elif self.words == 3:
            self.match(block.index, 3)
        else:
            self.match(block.index, self.words)

    cdef inline void match(self, Py_ssize_t block, Py_ssize_t words) noexcept nogil:
        cdef const Stretch* own = self.stretches + 1 + block // PARTS
        cdef const Stretch* other
        cdef Py_ssize_t i, count, start = own.table.count * (block % PARTS) // PARTS
        cdef Py_ssize_t stop = own.table.count * (block % PARTS + 1) // PARTS
        cdef int32_t[BATCH_KEYS] numbers, missed
        cdef const uint64_t* keys
        cdef int32_t* firsts
        while start < stop:
            count, other = min(<Py_ssize_t>BATCH_KEYS, stop - start), own
            keys, firsts = key_of(&own.table, start + 1, words), self.firsts + own.before + start
            for i in range(count):
                firsts[i] = <int32_t>(own.before + start + i)
            while other != self.stretches:
                other -= 1
                for i in range(probe(&other.table, keys, words + 1, count, words, numbers, missed)):
                    numbers[missed[i]] = slot_of(
                        &other.table, keys + missed[i] * (words + 1), words
                    )[0]
                for i in range(count):
                    firsts[i] = <int32_t>other.before + numbers[i] - 1 if numbers[i] else firsts[i]
            start += count


cdef class DistinctRows(Job):
    """Where each distinct row first appears, in order, and how often.

    Both are None if there are more than `limit`.
    """

    cdef Stretch* stretches
    cdef int32_t* numbers  # Of each row in its stretch's table.
    cdef int32_t* renumbering  # For the entries of all tables.
    cdef const int32_t* given
    cdef int32_t* spread_to
    cdef readonly object first_rows, counts

    def __init__(self, ThreadPool pool not None, Source source not None, Py_ssize_t limit):
        cdef Hashing job = Hashing()
        cdef const Rows* rows = &source.rows
        cdef Py_ssize_t block, words
        cdef HashTable* table
        cdef Py_ssize_t most = min(pool.size, <Py_ssize_t>MOST_STRETCHES)
        job.rows, job.in_place = rows[0], is_run(rows) and rows.itemsize <= 8 and not rows.factors
        job.size = rows.d * (rows.itemsize if job.in_place else 8)
        job.cut(rows.n, 10 + 2 * rows.d, most, 64)
        self.cut(rows.n, 10 + 2 * rows.d, most, 64)
        job.scratch_size, words = 16 * BATCH_KEYS * rows.d, (job.size + 7) // 8
        job.numbers = self.numbers = <int32_t*>allocate(self.memory, 4 * rows.n)
        job.stretches = self.stretches = <Stretch*>allocate(
            self.memory, (job.blocks + 1) * sizeof(Stretch), True
        )
        for block in range(job.blocks):
            table = &self.stretches[block].table
            table.limit = min(limit, job.block_rows)
            table.entries = <uint64_t*>allocate(job.memory, 8 * (table.limit + 1) * (words + 1))
        try:
            pool.run(job)
            for block in range(job.blocks):
                table = &self.stretches[block].table
                if table.full:
                    return
                self.stretches[block + 1].before = self.stretches[block].before + table.count
            self.match(pool, words)
        finally:
            for block in range(job.blocks):
                free(self.stretches[block].table.slots)
        self.number(words, limit)

    cdef int match(self, ThreadPool pool, Py_ssize_t words) except -1:
        cdef Matching job = Matching()
        cdef Py_ssize_t at, entries = self.stretches[self.blocks].before
        job.firsts = self.renumbering = <int32_t*>allocate(self.memory, 4 * entries)
        for at in range(self.stretches[1].before):
            job.firsts[at] = <int32_t>at
        job.stretches, job.words, job.blocks = self.stretches, words, (self.blocks - 1) * PARTS
        job.cycles = 15.0 * self.blocks * (entries - self.stretches[1].before)
        return pool.run(job)

    cdef int number(self, Py_ssize_t words, Py_ssize_t limit) except -1:
        """Turn each entry's first like entry into the number of a distinct row."""
        cdef Py_ssize_t block, at, entries = self.stretches[self.blocks].before
        cdef int32_t* renumbering = self.renumbering
        cdef int32_t count = 0
        cdef Stretch stretch
        cdef Tally tally
        cdef bint is_new
        first_rows, counts = np.empty(entries, np.intp), np.zeros(entries)
        cdef Py_ssize_t* first_row = sizes(first_rows, entries)
        cdef double* total = doubles(counts, entries)
        for block in range(self.blocks):
            stretch = self.stretches[block]
            for at in range(stretch.before, stretch.before + stretch.table.count):
                tally = tally_of(&stretch.table, at - stretch.before + 1, words)[0]
                is_new, first_row[count] = renumbering[at] == at, tally.first_row
                renumbering[at] = count if is_new else renumbering[renumbering[at]]
                total[renumbering[at]] += tally.count
                count += is_new
        if count <= limit:
            self.first_rows, self.counts = first_rows[:count], counts[:count]
        return 0

    def spread(self, ThreadPool pool not None, labels):
        """Return for every row the label of its distinct row."""
        result = np.empty(self.all_rows, np.int32)
        self.given, self.spread_to = ints(labels, len(self.counts)), ints(result, 0)
        self.scratch_size = 4 * (len(self.counts) + 1)
        pool.run(self)
        return result

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Stretch stretch = self.stretches[block.index]
        cdef int32_t* labels = <int32_t*>scratch
        cdef Py_ssize_t i
        for i in range(stretch.table.count):
            labels[i + 1] = self.given[self.renumbering[stretch.before + i]]
        for i in range(block.start, block.stop):
            self.spread_to[i] = labels[self.numbers[i]]
