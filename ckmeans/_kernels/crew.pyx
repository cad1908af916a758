"""Hand the blocks of a job to threads, without the GIL.

A pass can take as little as 20 microseconds, less than waking a thread. So between jobs a helper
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
    HIRE_CYCLES = 1000000  # About twice the cost of starting and joining a thread.
    SIGNAL_CYCLES = 50000000  # Work between two looks for Ctrl-C.
    SPINS = 8000
    CARVING_SLACK = 2048  # Lets a job carve 32 pieces from its scratch space.


cdef class Job:
    """Work in blocks that may run in any order, on any thread."""

    def __cinit__(self):
        self.memory = []

    cdef void cut(self, Py_ssize_t n, double row_cycles, Py_ssize_t most, Py_ssize_t unit) noexcept:
        """Divide n rows into at most `most` blocks, each a multiple of `unit` rows."""
        self.cycles = n * row_cycles
        cdef Py_ssize_t wanted = max(1, <Py_ssize_t>min(self.cycles / BLOCK_CYCLES, <double>most))
        self.block_rows = round_up(max(1, (n + wanted - 1) // wanted), unit)
        self.blocks = max(1, (n + self.block_rows - 1) // self.block_rows)

    cdef void work(self, Py_ssize_t block, char* scratch) noexcept nogil:
        pass


cdef class Crew:
    """The caller, in seat 0, and up to `size - 1` helpers, which a subclass starts in `hire`."""

    def __init__(self, int size):
        self.size = size
        self.hired = 1
        self.memory = []
        self.seats = <Seat*>allocate(self.memory, size * sizeof(Seat), True)
        self.scratch_size = -1

    def __dealloc__(self):
        for seat in range(1, self.hired):
            PyThread_free_lock(self.seats[seat].bell)

    def hire(self, int seat):
        """Start a thread that calls `serve(seat)`."""
        raise NotImplementedError

    def serve(self, int seat):
        """Work on jobs until the crew is dismissed."""
        cdef Seat* own = &self.seats[seat]
        cdef int idle = 0
        with nogil:
            while not shared_read(&self.closed):
                if self.take_block(seat):
                    idle = 0
                elif idle < SPINS:
                    idle += 1
                    cpu_relax()
                else:
                    idle = 0
                    shared_swap(&own.asleep, 1)
                    # Whoever clears `asleep` decides: if `wake` did, the bell must be answered.
                    if not (
                        (shared_read(&self.waiting) > 0 or shared_read(&self.closed))
                        and shared_swap(&own.asleep, 0)
                    ):
                        PyThread_acquire_lock(own.bell, WAIT_LOCK)

    def dismiss(self):
        """Make every `serve` return. Later jobs run on the caller's thread."""
        shared_swap(&self.closed, 1)
        self.wake()

    cdef void wake(self) noexcept nogil:
        cdef int seat
        for seat in range(1, self.hired):
            if shared_read(&self.seats[seat].asleep) and shared_swap(&self.seats[seat].asleep, 0):
                PyThread_release_lock(self.seats[seat].bell)

    cdef bint take_block(self, int seat) noexcept nogil:
        if shared_read(&self.waiting) <= 0:
            return False
        cdef int64_t left = shared_add(&self.waiting, -1)
        if left <= 0:
            return False
        permit(self.seats[seat].scratch, self.scratch_size + CARVING_SLACK)
        # Holding a block keeps `job` in place: the caller waits for `unfinished` to reach zero.
        (<Job>self.job).work((<Job>self.job).blocks - left, self.seats[seat].scratch)
        shared_add(&self.unfinished, -1)
        return True

    cdef int run(self, Job job) except -1:
        cdef Py_ssize_t _block
        cdef int seat
        if job.blocks > 1:
            self.cycles_alone += job.cycles / self.hired
        while (
            self.hired < min(self.size, job.blocks)
            and self.cycles_alone > HIRE_CYCLES
            and not self.closed
        ):
            seat = self.hired
            self.seats[seat].bell = PyThread_allocate_lock()
            if self.seats[seat].bell == NULL:
                raise MemoryError
            PyThread_acquire_lock(self.seats[seat].bell, WAIT_LOCK)
            self.hired += 1
            self.cycles_alone -= HIRE_CYCLES
            self.scratch_size = -1
            self.hire(seat)
        if job.scratch_size > self.scratch_size:
            del self.memory[1:]
            self.scratch_size = -1
            for seat in range(self.hired):
                self.seats[seat].scratch = <char*>allocate(
                    self.memory, job.scratch_size + CARVING_SLACK
                )
            self.scratch_size = job.scratch_size
        if job.cycles >= BLOCK_CYCLES:
            return self.share(job)
        for _block in range(job.blocks):
            permit(self.seats[0].scratch, self.scratch_size + CARVING_SLACK)
            job.work(_block, self.seats[0].scratch)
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
