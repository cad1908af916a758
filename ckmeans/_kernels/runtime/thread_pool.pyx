"""Hand the blocks of a job to threads, without the GIL.

A pass can take as little as 20 microseconds, less than waking a thread. So a thread that waits
spins for a moment before it sleeps, and a job never waits for a thread that holds no block.
Workers run no Python: they start in microseconds, and cannot fail once they exist.
"""

from time import perf_counter

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cpython.pythread cimport (
    WAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_release_lock,
)
from libc.stdlib cimport calloc, free

from .buffers cimport allocate
from .simd cimport (
    cpu_relax,
    current_cpu,
    move_to_other_cpu,
    permit,
    round_up,
    shared_add,
    shared_read,
    shared_swap,
    yield_cpu,
)


cdef extern from "pythread.h":
    const unsigned long PYTHREAD_INVALID_THREAD_ID
    unsigned long PyThread_start_new_thread(void (*)(void*) noexcept nogil, void*)
    void PyThread_free_lock(PyThread_type_lock) nogil


cnp.import_array()

cdef enum:
    BLOCK_CYCLES = 20000  # The least work that is worth handing over.
    START_CYCLES = 200000  # About the cost of starting and joining a thread.
    SIGNAL_CYCLES = 50000000  # Work between two looks for Ctrl-C.
    SPINS = 8000  # Before a waiting thread sleeps.
    YIELD_SPINS = 64  # Between an idle worker's looks at which processor it is on.
    CYCLES_PER_CLOSE_SPIN = 10000  # Waiting for threads to end adds about 1% to the work.
    SCRATCH_PADDING = 2048  # Lets a job take 32 pieces from its scratch space.

cdef object observer = None


def observe(callback):
    """For benchmarks: run each job on the caller alone, then call `callback(job, block_seconds)`.

    None ends that.
    """
    global observer
    observer = callback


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


cdef inline void work_on(void* job, Py_ssize_t index, Worker* worker) noexcept nogil:
    permit(worker.scratch, worker.scratch_size)
    (<Job>job).work((<Job>job).block_at(index), worker.scratch)


cdef bint provide_lock(Worker* worker) noexcept:
    """Give a worker the lock that it sleeps on, and say whether there was memory for it."""
    if not worker.wakeup:
        worker.wakeup = PyThread_allocate_lock()
        if worker.wakeup:
            PyThread_acquire_lock(worker.wakeup, WAIT_LOCK)
    return worker.wakeup != NULL


# To sleep, a thread sets `asleep`, looks once more for what it awaits, and calls `finish_sleep`.
# Whoever clears `asleep` decides: if `wake` did, it releases the lock and the sleeper must take it.
cdef inline void finish_sleep(Worker* worker, bint cancel) noexcept nogil:
    if not (cancel and shared_swap(&worker.asleep, 0)):
        PyThread_acquire_lock(worker.wakeup, WAIT_LOCK)


cdef inline void wake(Worker* worker) noexcept nogil:
    if shared_read(&worker.asleep) and shared_swap(&worker.asleep, 0):
        PyThread_release_lock(worker.wakeup)


cdef bint take_block(Worker* worker) noexcept nogil:
    cdef Shared* shared = worker.shared
    if shared_read(&shared.waiting) <= 0:
        return False
    cdef int64_t left = shared_add(&shared.waiting, -1)
    if left <= 0:
        return False
    # Holding a block keeps `job` in place: the caller waits for `unfinished` to reach zero.
    work_on(shared.job, (<Job>shared.job).blocks - left, worker)
    if shared_add(&shared.unfinished, -1) == 1:
        wake(shared.workers)
    return True


cdef void await_blocks(Shared* shared) noexcept nogil:
    """Drop the blocks that no thread has taken, and wait for the others.

    Sleeping frees this processor for a worker that lost its own in the middle of a block.
    """
    cdef int64_t dropped = shared_swap(&shared.waiting, 0)
    cdef int idle = 0
    shared_add(&shared.unfinished, -max(dropped, 0))
    while shared_read(&shared.unfinished):
        idle += 1
        if idle < SPINS:
            cpu_relax()
        else:
            shared_swap(&shared.workers[0].asleep, 1)
            finish_sleep(shared.workers, not shared_read(&shared.unfinished))


cdef void close_shared(Shared* shared) noexcept nogil:
    cdef int index
    shared_swap(&shared.closed, 1)
    for index in range(1, shared.size):
        wake(&shared.workers[index])


cdef void release_shared(Shared* shared) noexcept nogil:
    cdef int index
    if shared_add(&shared.references, -1) == 1:
        for index in range(shared.size):
            if shared.workers[index].wakeup:
                PyThread_free_lock(shared.workers[index].wakeup)
        free(shared)


cdef void serve(void* argument) noexcept nogil:
    """A thread's whole life: work on jobs until the pool is closed."""
    cdef Worker* worker = <Worker*>argument
    cdef Shared* shared = worker.shared
    cdef int idle = 0
    while not shared_read(&shared.closed):
        idle += 1
        if take_block(worker):
            idle = 0
        elif idle < SPINS:
            cpu_relax()
            # On the caller's processor, spinning holds it up. On another, yielding loses a turn.
            if idle % YIELD_SPINS == 0 and current_cpu() == shared_read(&shared.caller_cpu):
                yield_cpu()
        else:
            idle = 0
            shared_swap(&worker.asleep, 1)
            finish_sleep(worker, shared_read(&shared.waiting) > 0 or shared_read(&shared.closed))
    release_shared(shared)


cdef class ThreadPool:
    """The caller, as worker 0, and up to `size - 1` threads. `started` counts them all."""

    def __init__(self, int size):
        self.memory = [None] * size
        self.shared = <Shared*>calloc(1, sizeof(Shared) + size * sizeof(Worker))
        if not self.shared:
            raise MemoryError
        self.size = self.limit = self.shared.size = size
        self.started = self.shared.references = 1
        self.shared.workers = <Worker*>(self.shared + 1)
        self.shared.workers[0].shared = self.shared

    def __dealloc__(self):
        if self.shared:
            close_shared(self.shared)
            release_shared(self.shared)

    def close(self):
        """End the threads. Later jobs run on the caller's.

        A thread that is waiting for a processor, which can take milliseconds, ends when it has one.
        """
        cdef int _spin
        self.limit = 1
        close_shared(self.shared)
        for _spin in range(<int>min(self.cycles / CYCLES_PER_CLOSE_SPIN, <double>SPINS)):
            if shared_read(&self.shared.references) == 1:
                break
            cpu_relax()

    cdef void start_thread(self) noexcept:
        """Start one more thread. If the system refuses, make do with those that run."""
        cdef Worker* workers = self.shared.workers
        cdef Worker* worker = &workers[self.started]
        cdef unsigned long thread = PYTHREAD_INVALID_THREAD_ID
        worker.shared = self.shared
        shared_add(&self.shared.references, 1)
        if provide_lock(workers) and provide_lock(worker):
            thread = PyThread_start_new_thread(serve, worker)
        if thread != PYTHREAD_INVALID_THREAD_ID:
            move_to_other_cpu(thread)
            self.started += 1
        else:
            self.limit = self.started
            shared_add(&self.shared.references, -1)

    cdef int provide_scratch(self, int index, Py_ssize_t size) except -1:
        cdef Worker* worker = &self.shared.workers[index]
        cdef list owner
        size += SCRATCH_PADDING
        if size > worker.scratch_size:
            self.memory[index] = owner = []
            worker.scratch_size = 0
            worker.scratch = <char*>allocate(owner, size)
            worker.scratch_size = size
        return 0

    cdef int run(self, Job job) except -1:
        cdef Py_ssize_t index
        cdef int worker
        self.provide_scratch(0, job.scratch_size)
        if observer is not None:
            return self.run_observed(job)
        if job.cycles < BLOCK_CYCLES:
            for index in range(job.blocks):
                work_on(<void*>job, index, self.shared.workers)
            return 0
        if job.blocks > 1:
            self.cycles += max(job.cycles - 2 * BLOCK_CYCLES, 0.0)  # Less the handing over.
        # With n threads, one more would have saved cycles / n - cycles / (n + 1).
        while (
            self.started < min(self.limit, job.blocks)
            and self.cycles > <double>START_CYCLES * self.started * (self.started + 1)
        ):
            self.start_thread()
        for worker in range(1, self.started):
            self.provide_scratch(worker, job.scratch_size)
        return self.share(job)

    cdef int run_observed(self, Job job) except -1:
        cdef Py_ssize_t index
        seconds = []
        for index in range(job.blocks):
            began = perf_counter()
            work_on(<void*>job, index, self.shared.workers)
            seconds.append(perf_counter() - began)
        observer(job, seconds)
        return 0

    cdef int share(self, Job job) except -1:
        cdef Shared* shared = self.shared
        cdef double since_look = 0
        cdef int worker
        shared.job = <void*>job
        with nogil:
            shared_swap(&shared.caller_cpu, current_cpu())
            shared_swap(&shared.unfinished, job.blocks)
            shared_swap(&shared.waiting, job.blocks)
            for worker in range(1, min(self.started, job.blocks)):
                if shared_read(&shared.waiting) > 0:
                    wake(&shared.workers[worker])
            try:
                while take_block(shared.workers):
                    since_look += job.cycles / job.blocks
                    if since_look > SIGNAL_CYCLES:
                        since_look = 0
                        with gil:
                            PyErr_CheckSignals()
            finally:
                await_blocks(shared)
        return 0
