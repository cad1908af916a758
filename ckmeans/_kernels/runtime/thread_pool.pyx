"""Hand the blocks of a job to threads, without the GIL.

A pass can take as little as 20 microseconds, less than waking a thread. So a thread that waits
spins for a moment before it sleeps, and a job never waits for a thread that holds no block.
Each thread has the same share of the rows in every job, which then stay in its own cache.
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


cdef struct Tour:  # One thread's way through the shares of a job, starting with its own.
    int visited  # Shares that have no blocks left.
    int64_t done


cdef object observer = None


def observe(callback):
    """For benchmarks: run each job on the caller alone, and call `callback(job, began, seconds)`.

    `began` is a `perf_counter` time, and `seconds` has one entry a block. None ends that.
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


cdef inline bint reserve(Worker* owner) noexcept nogil:
    return shared_read(&owner.waiting) > 0 and shared_add(&owner.waiting, -1) > 0


cdef void fetch_common(void* job) noexcept nogil:
    """Read in order what other cores have written, which is far quicker than on demand."""
    cdef Py_ssize_t line
    for line in range((<Job>job).common_size // 64):
        shared_read(<int64_t*>((<Job>job).common + 64 * line))


cdef bint take_block(Worker* worker, Tour* tour) noexcept nogil:
    """Work on the next block of a worker's own share, or else on the last of another's.

    Until `finish_tour` reports its blocks, the caller waits, so the job stays in place.
    """
    cdef Worker* workers = worker.shared.workers
    cdef Worker* owner
    if tour.visited == 0 and reserve(worker):
        if tour.done == 0 and worker.sharers > 1:
            fetch_common(worker.shared.job)
        work_on(worker.shared.job, worker.first + tour.done, worker)
        tour.done += 1
        return True
    tour.visited = max(tour.visited, 1)
    while (tour.done or worker == workers) and tour.visited < worker.sharers:
        owner = workers + (worker - workers + tour.visited) % worker.sharers
        if reserve(owner):
            work_on(worker.shared.job, shared_add(&owner.stop, -1) - 1, worker)
            tour.done += 1
            return True
        tour.visited += 1
    return False


cdef inline void finish_tour(Shared* shared, int64_t done) noexcept nogil:
    if shared_add(&shared.unfinished, -done) == done:
        wake(shared.workers)


cdef void await_blocks(Shared* shared, Tour* tour) noexcept nogil:
    """Drop any blocks that an interrupted caller has left, and wait for those that were taken.

    Sleeping frees this processor for a worker that lost its own in the middle of a block.
    """
    cdef int index, idle = 0
    for index in range(tour.visited, shared.workers.sharers):
        tour.done += max(shared_swap(&shared.workers[index].waiting, 0), 0)
    shared_add(&shared.unfinished, -tour.done)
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
    cdef Tour tour
    while not shared_read(&shared.closed):
        idle += 1
        tour = Tour(0, 0)
        while take_block(worker, &tour):
            pass
        if tour.done:
            finish_tour(shared, tour.done)
            idle = 0
        elif idle < SPINS:
            cpu_relax()
            # On the caller's processor, spinning holds it up. On another, yielding loses a turn.
            if idle % YIELD_SPINS == 0 and current_cpu() == shared_read(&shared.caller_cpu):
                yield_cpu()
        else:
            idle = 0
            shared_swap(&worker.asleep, 1)
            finish_sleep(worker, shared_read(&worker.waiting) > 0 or shared_read(&shared.closed))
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
        started, seconds = perf_counter(), []
        for index in range(job.blocks):
            began = perf_counter()
            work_on(<void*>job, index, self.shared.workers)
            seconds.append(perf_counter() - began)
        observer(job, started, seconds)
        return 0

    cdef int share(self, Job job) except -1:
        cdef Shared* shared = self.shared
        cdef double since_look = 0
        cdef int index, sharers = <int>min(self.started, job.blocks)
        cdef Worker* worker
        cdef Tour tour = Tour(0, 0)
        shared.job = <void*>job
        with nogil:
            if shared_read(&shared.caller_cpu) != current_cpu():
                shared_swap(&shared.caller_cpu, current_cpu())
            shared_swap(&shared.unfinished, job.blocks)
            for index in range(sharers):
                worker = &shared.workers[index]
                worker.first = job.blocks * index // sharers
                worker.stop = job.blocks * (index + 1) // sharers
                worker.sharers = sharers
                shared_swap(&worker.waiting, worker.stop - worker.first)
            for index in range(1, sharers):
                wake(&shared.workers[index])
            try:
                while take_block(shared.workers, &tour):
                    since_look += job.cycles / job.blocks
                    if since_look > SIGNAL_CYCLES:
                        since_look = 0
                        with gil:
                            PyErr_CheckSignals()
            finally:
                await_blocks(shared, &tour)
        return 0
