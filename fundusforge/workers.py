"""Child processes: the workers of `fundusforge.parallel`, and the algorithms that `run` is given.

Each worker has its own pair of pipes, so a death on either side reads as the end of a file. The pools of
multiprocessing and loky share one queue, and hang if a worker is killed halfway through a large result.
"""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import IO, Any

import cloudpickle

ATTEMPTS = 3  # an item that kills this many workers is taken to be the cause

_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"
)
# Ctrl-C is the parent's to handle. SIG_IGN, like a PYTHONPATH, would reach the commands that a worker runs.
_PROGRAM = (
    "import signal, sys; signal.signal(signal.SIGINT, lambda *_: None); "
    f"sys.path[:] = sys.argv[1:]; del sys.argv[1:]; import {__name__} as w; w.serve()"
)
_BROKEN_PIPE = (EOFError, OSError, pickle.UnpicklingError)


class ChildFailed(ChildProcessError):
    """A child crashed, ended with an error or ran out of time."""


class Child:
    """A process, started with the options of `subprocess.Popen`. A ``leader`` ends with all it started."""

    def __init__(self, words: Sequence[str], *, leader: bool = True, **options: Any) -> None:
        self._leader = leader and hasattr(os, "killpg")
        self.process = subprocess.Popen(words, process_group=0 if self._leader else None, **options)

    def finish(self, limit_s: float) -> None:
        """Wait for the process to end by itself, and raise `ChildFailed` unless it succeeds in time."""
        try:
            with self._limited(limit_s):
                if self.process.wait():
                    raise self._failure()
        finally:
            self.close()

    def kill(self) -> None:
        """End the process at once. Any thread may call this."""
        if self._leader:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.kill()

    def close(self) -> None:
        """End the process, and free its pipes, which may be broken."""
        with suppress(OSError), self.process:
            self.kill()
        self.process.wait()

    @contextmanager
    def _limited(self, limit_s: float | None) -> Iterator[None]:
        def expire() -> None:
            late.set()
            self.kill()

        timer, late = threading.Timer(limit_s or 0, expire), threading.Event()
        timer.daemon = True
        if limit_s:
            timer.start()
        try:
            yield
        finally:
            timer.cancel()
            if late.is_set():
                raise ChildFailed(f"ran past the time limit of {limit_s:g} s") from None

    def _failure(self) -> ChildFailed:
        status = self.process.wait()
        return ChildFailed(
            f"crashed: {signal.strsignal(-status)}" if status < 0 else f"ended with exit status {status}"
        )


class Worker(Child):
    """A Python process that applies one pickled function. It ends with its parent, even in mid-item."""

    def __init__(self, function: bytes, **options: Any) -> None:
        # -P: import nothing from the current folder
        words = [sys.executable, "-P", "-u", "-c", _PROGRAM, *map(str, sys.path)]
        super().__init__(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)
        self._unsent = [function]

    def ask(self, item: object, limit_s: float | None = None) -> Any:
        """The function's result or exception; `ChildFailed` if the worker dies or runs out of time."""
        assert self.process.stdin and self.process.stdout
        messages, self._unsent = [*self._unsent, cloudpickle.dumps(item)], []
        with self._limited(limit_s):
            try:
                for message in messages:
                    pickle.dump(message, self.process.stdin)
                self.process.stdin.flush()
                result, error = pickle.load(self.process.stdout)
            except _BROKEN_PIPE:
                self.close()
                raise self._failure() from None
        if error:
            raise error
        return result


class WorkerPool:
    """Up to ``count`` processes that apply one function, each driven by a thread of this process."""

    def __init__(self, function: Callable[[Any], Any], count: int) -> None:
        self._function = cloudpickle.dumps(function)
        self._threads = ThreadPoolExecutor(count)
        self._workers: dict[int, Worker] = {}  # by the thread that drives it
        self._lock = threading.Lock()
        self._closed = False

    def submit(self, item: object) -> Future:
        """Queue one item."""
        return self._threads.submit(self._apply, item)

    def close(self) -> None:
        """End the workers at once, busy or not."""
        with self._lock:
            self._closed = True
            for worker in self._workers.values():
                worker.kill()
        self._threads.shutdown(cancel_futures=True)
        for worker in self._workers.values():
            worker.close()

    def _apply(self, item: object) -> object:
        for _ in range(ATTEMPTS):
            try:
                return self._worker().ask(item)
            except ChildFailed as error:
                cause = error
        raise ChildProcessError(
            f"{ATTEMPTS} workers died on the same item; the last {cause}. "
            "If memory ran out, use fewer --workers"
        )

    def _worker(self) -> Worker:
        thread = threading.get_ident()
        with self._lock:
            if self._closed:
                raise ChildProcessError("The workers were stopped")
            if thread not in self._workers or self._workers[thread].process.returncode is not None:
                self._workers[thread] = Worker(self._function, leader=False, env=os.environ | _ONE_THREAD)
            return self._workers[thread]


def serve() -> None:
    """A worker's main loop: read a function, then answer each item with a result or an exception."""
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # Whatever the function prints stays out of the answers.
    messages: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, messages), daemon=True).start()
    pickled, function = messages.get(), None
    while True:
        item = messages.get()
        try:
            function = function or pickle.loads(pickled)
            answer = cloudpickle.dumps((function(pickle.loads(item)), None))
        except BaseException as error:
            error.add_note(f"In a worker:\n{traceback.format_exc()}")
            answer = cloudpickle.dumps((None, error))
        with suppress(OSError):  # The parent is gone, and `_listen` is about to end this process.
            answers.write(answer)
            answers.flush()


def _listen(requests: IO[bytes], messages: queue.SimpleQueue[bytes]) -> None:
    """Pass messages on, and end the process, even in mid-item, once the parent is gone."""
    with suppress(*_BROKEN_PIPE):
        while True:
            messages.put(pickle.load(requests))
    os._exit(0)
