"""A pool of Python threads that run coarse `nogil` tasks, and the means to stop them."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t
from libc.stdlib cimport free

from fasttree._core.memory cimport allocate, fetch_add

from queue import Empty, SimpleQueue
from threading import Thread
from time import sleep

from fasttree._core.thread_start import check_room_for_thread


class Stopped(Exception):
    """Unwinds a thread after another one failed or was interrupted."""


@cython.final
cdef class ParallelLoop:
    """A parallel loop whose threads each take the next free item."""

    cdef ThreadPool pool
    cdef Job job
    cdef void* context
    cdef int64_t next_item, n_items

    def __cinit__(self, ThreadPool pool, int64_t n_items):
        self.pool, self.n_items = pool, n_items

    def work(self, int thread):
        cdef int64_t item
        with nogil:
            item = fetch_add(&self.next_item, 1)
            while item < self.n_items and not fetch_add(&self.pool.stopping, 0):
                self.job(self.context, thread, item)
                item = fetch_add(&self.next_item, 1)
        return ()


@cython.final
cdef class PerThread:
    """One object for each thread of a pool. `items` lets a job reach its own without the GIL."""

    def __cinit__(self, list objects):
        self.objects, self.items = objects, <void**>allocate(len(objects), sizeof(void*))
        for thread, item in enumerate(objects):
            self.items[thread] = <void*>item

    def __dealloc__(self):
        free(self.items)


@cython.final
cdef class ThreadPool:
    """The threads of one call, as a context manager. None outlives it, so forking is safe.

    `report` is called now and then with the number of rows that have reached a leaf. Tasks pass through plain
    queues, because a fit makes thousands and a future for each would be most of its serial work.
    """

    def __cinit__(self, int size=1, report=None):
        self.size = max(size, 1)
        self.report, self.threads = report, []

    @property
    def n_helpers(self):
        """How many threads work beside the calling one, which waits for them unless it is alone."""
        return self.size if self.size > 1 else 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._join_threads()
        if self.report is not None:
            self.report(self.progress)

    def finish(self, task, items):
        """Call `task(item)` for all the items, and for all that those calls return in turn.

        Whatever goes wrong, no task is still running when this returns.
        """
        cdef Py_ssize_t n_open = 0
        if not self.threads:
            self.tasks, self.outcomes = SimpleQueue(), SimpleQueue()
        try:
            while True:
                for item in items:
                    n_open += 1
                    if len(self.threads) < min(n_open, self.size):
                        self._start_thread()
                    self.tasks.put((task, item))
                if n_open == 0:
                    return
                try:
                    items = self.outcomes.get(timeout=0.1)
                    n_open -= 1
                except Empty:
                    items = ()
                if isinstance(items, BaseException):
                    raise items
                self.poll()
        except BaseException:
            fetch_add(&self.stopping, 1)
            items = None
            self._join_threads()
            raise

    def map(self, function, items):
        """The result of `function` for each item, in their order."""
        results = [None] * len(items)

        def task(position):
            results[position] = function(items[position])
            return ()

        if self.size > 1:
            self.finish(task, range(len(items)))
            return results
        for position in range(len(items)):
            task(position)
            self.poll()
        return results

    def _start_thread(self):
        check_room_for_thread()
        thread = Thread(target=self._work, args=(self.tasks, self.outcomes), name="fasttree", daemon=True)
        self.threads.append(thread)
        try:
            thread.start()
        except RuntimeError as error:
            raise MemoryError(f"Cannot start {self.size} threads. Lower n_jobs.") from error

    def _work(self, tasks, outcomes):
        for task, item in iter(tasks.get, None):
            fetch_add(&self.n_busy, 1)  # This precedes the read of `stopping`, so a join misses no task.
            try:
                outcomes.put(() if fetch_add(&self.stopping, 0) else task(item))
            except BaseException as error:
                outcomes.put(error)
            finally:
                task = item = None
                fetch_add(&self.n_busy, -1)

    def _join_threads(self):
        # Tasks use memory that the caller is about to free, so not even a second Ctrl-C ends this wait.
        for _ in self.threads:
            self.tasks.put(None)
        while fetch_add(&self.n_busy, 0):
            try:
                sleep(0.001)
            except KeyboardInterrupt:
                pass
        threads, self.threads, self.tasks, self.outcomes = self.threads, [], None, None
        for thread in threads:
            if thread.is_alive():
                thread.join()

    cdef int run(self, Job job, void* context, Py_ssize_t n_items) except -1 nogil:
        """Do every item of `job`, on all the threads."""
        cdef Py_ssize_t item
        if self.size == 1 or n_items == 1:
            for item in range(n_items):
                job(context, 0, item)
        else:
            with gil:
                run_loop(self, job, context, n_items)
        return 0

    cdef int poll(self) except -1 nogil:
        """Raise if the user pressed Ctrl-C or another thread failed."""
        with gil:
            if fetch_add(&self.stopping, 0):
                raise Stopped
            PyErr_CheckSignals()
            if self.report is not None:
                self.report(fetch_add(&self.progress, 0))
        return 0


cdef run_loop(ThreadPool pool, Job job, void* context, Py_ssize_t n_items):
    cdef ParallelLoop loop = ParallelLoop(pool, n_items)
    loop.job, loop.context = job, context
    pool.finish(loop.work, range(min(pool.size, n_items)))
