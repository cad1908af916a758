"""Find the rows of some clusters."""

cimport numpy as cnp
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memmove

from .buffers cimport allocate, checked, ints, new_vector, sizes
from .thread_pool cimport Block, Job, ThreadPool

cnp.import_array()


cdef class Select(Job):
    cdef const int32_t* labels
    cdef const uint8_t* is_wanted
    cdef Py_ssize_t* rows  # Each block writes from the place of its own first row.
    cdef Py_ssize_t* counts

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef const int32_t* labels = self.labels
        cdef const uint8_t* is_wanted = self.is_wanted
        cdef Py_ssize_t* rows = self.rows + block.start
        cdef Py_ssize_t i, count = 0
        for i in range(block.start, block.stop):
            rows[count] = i
            count += is_wanted[labels[i]]
        self.counts[block.index] = count


def rows_of(ThreadPool pool not None, labels, is_wanted):
    """Return `np.flatnonzero(is_wanted[labels])`."""
    cdef Select job = Select()
    cdef Py_ssize_t block, size, count = 0, n = len(labels)
    job.labels, job.is_wanted = ints(labels, n), <uint8_t*>checked(is_wanted, cnp.NPY_BOOL, 0)
    job.cut(n, 3, 64, 16)
    job.counts = <Py_ssize_t*>allocate(job.memory, job.blocks * sizeof(size_t))
    rows = new_vector(n, cnp.NPY_INTP)
    job.rows = sizes(rows, n)
    pool.run(job)
    for block in range(job.blocks):
        size = job.counts[block]
        memmove(job.rows + count, job.rows + block * job.block_rows, size * sizeof(size_t))
        count += size
    return rows[:count]
