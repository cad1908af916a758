"""Hand the blocks of a job to threads, without the GIL.

A pass can take as little as 20 microseconds, less than waking a thread. So between jobs a worker
spins for a moment before it sleeps, and the caller never waits for one that has not started.
"""

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cpython.pythread cimport (
    WAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_free_lock,
    PyThread_release_lock,
)

from .buffers cimport allocate
from .simd cimport cpu_relax, permit, round_up, shared_add, shared_read, shared_swap

cnp.import_array()

cdef enum:
    BLOCK_CYCLES = 20000  # The least work that is worth handing over.
    START_CYCLES = 1000000  # About twice the cost of starting and joining a thread.
    SIGNAL_CYCLES = 50000000  # Work between two looks for Ctrl-C.
    SPINS = 8000
    SCRATCH_PADDING = 2048  # Lets a job take 32 pieces from its scratch space.


cdef class Job:
    """Work in blocks that may run in any order, on any thread."""

    def __cinit__(self):
        self.memory = []

    cdef void cut(self, Py_ssize_t n, double row_cycles, Py_ssize_t most, Py_ssize_t unit) noexcept:
        """Divide n rows into at most `most` blocks, each a multiple of `unit` rows."""
        self.cycles, self.all_rows = n * row_cycles, n
        cdef Py_ssize_t wanted = max(1, <Py_ssize_t>min(self.cycles / BLOCK_CYCLES, <double>most))
        self.block_rows = round_up(max(1, (n + wanted - 1) // wanted), unit)
        self.blocks = max(1, (n + self.block_rows - 1) // self.block_rows)

    cdef Block block_at(self, Py_ssize_t index) noexcept nogil:
        cdef Py_ssize_t start = index * self.block_rows
        return Block(index, start, min(start + self.block_rows, self.all_rows))

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        pass


cdef class ThreadPool:
    """The caller, as worker 0, and up to `size - 1` threads that a subclass starts."""

    def __init__(self, int size):
        self.size = size
        self.started = 1
        self.memory = []
        self.workers = <Worker*>allocate(self.memory, size * sizeof(Worker), True)
        self.scratch_size = -1

    def __dealloc__(self):
        for worker in range(1, self.started):
            PyThread_free_lock(self.workers[worker].wakeup)

    def start_worker(self, int worker):
        """Start a thread that calls `run_worker(worker)`."""
        raise NotImplementedError

    def run_worker(self, int worker):
        """Work on jobs until the pool is closed."""
        cdef Worker* own = &self.workers[worker]
        cdef int idle = 0
        with nogil:
            while not shared_read(&self.closed):
                if self.take_block(worker):
                    idle = 0
                elif idle < SPINS:
                    idle += 1
                    cpu_relax()
                else:
                    idle = 0
                    shared_swap(&own.asleep, 1)
                    # Whoever clears `asleep` decides: if `wake` did, it releases the lock.
                    if not (
                        (shared_read(&self.waiting) > 0 or shared_read(&self.closed))
                        and shared_swap(&own.asleep, 0)
                    ):
                        PyThread_acquire_lock(own.wakeup, WAIT_LOCK)

    def close(self):
        """Make every `run_worker` return. Later jobs run on the caller's thread."""
        shared_swap(&self.closed, 1)
        self.wake()

    cdef void wake(self) noexcept nogil:
        cdef int worker
        for worker in range(1, self.started):
            if shared_read(&self.workers[worker].asleep) and shared_swap(
                &self.workers[worker].asleep, 0
            ):
                PyThread_release_lock(self.workers[worker].wakeup)

    cdef bint take_block(self, int worker) noexcept nogil:
        if shared_read(&self.waiting) <= 0:
            return False
        cdef int64_t left = shared_add(&self.waiting, -1)
        if left <= 0:
            return False
        permit(self.workers[worker].scratch, self.scratch_size + SCRATCH_PADDING)
        # Holding a block keeps `job` in place: the caller waits for `unfinished` to reach zero.
        (<Job>self.job).work(
            (<Job>self.job).block_at((<Job>self.job).blocks - left), self.workers[worker].scratch
        )
        shared_add(&self.unfinished, -1)
        return True

    cdef int run(self, Job job) except -1:
        cdef Py_ssize_t index
        cdef int worker
        if job.blocks > 1:
            self.cycles_alone += job.cycles / self.started
        while (
            self.started < min(self.size, job.blocks)
            and self.cycles_alone > START_CYCLES
            and not self.closed
        ):
            worker = self.started
            self.workers[worker].wakeup = PyThread_allocate_lock()
            if self.workers[worker].wakeup == NULL:
                raise MemoryError
            PyThread_acquire_lock(self.workers[worker].wakeup, WAIT_LOCK)
            self.started += 1
            self.cycles_alone -= START_CYCLES
            self.scratch_size = -1
            self.start_worker(worker)
        if job.scratch_size > self.scratch_size:
            del self.memory[1:]
            self.scratch_size = -1
            for worker in range(self.started):
                self.workers[worker].scratch = <char*>allocate(
                    self.memory, job.scratch_size + SCRATCH_PADDING
                )
            self.scratch_size = job.scratch_size
        if job.cycles >= BLOCK_CYCLES:
            return self.share(job)
        for index in range(job.blocks):
            permit(self.workers[0].scratch, self.scratch_size + SCRATCH_PADDING)
            job.work(job.block_at(index), self.workers[0].scratch)
        return 0

    cdef int share(self, Job job) except -1:
        cdef double since_look = 0
        cdef int64_t dropped
        self.job = <void*>job
        with nogil:
            shared_swap(&self.unfinished, job.blocks)
            shared_swap(&self.waiting, job.blocks)
            if job.blocks > 1:
                self.wake()
            try:
                while self.take_block(0):
                    since_look += job.cycles / job.blocks
                    if since_look > SIGNAL_CYCLES:
                        since_look = 0
                        with gil:
                            PyErr_CheckSignals()
            finally:
                dropped = shared_swap(&self.waiting, 0)
                shared_add(&self.unfinished, -max(dropped, 0))
                while shared_read(&self.unfinished):
                    cpu_relax()
        return 0
