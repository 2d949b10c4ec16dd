"""Local worker processes for `fundusforge.parallel`.

Each worker has its own pair of pipes, so a death on either side reads as the end of a file. The pools of
multiprocessing and loky share one queue, and hang if a worker is killed halfway through a large result.
"""

import os
import pickle
import queue
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import IO, Any

import cloudpickle

ATTEMPTS = 3  # an item that kills this many workers is taken to be the cause

_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"
)
# Ctrl-C is the parent's to handle. SIG_IGN would be inherited by the commands that a worker runs.
_PROGRAM = f"import signal; signal.signal(signal.SIGINT, lambda *_: None); import {__name__} as w; w.serve()"
_BROKEN_PIPE = (EOFError, OSError, pickle.UnpicklingError)


class WorkerPool:
    """Up to ``count`` processes that apply one function, each driven by a thread of this process."""

    def __init__(self, function: Callable[[Any], Any], count: int) -> None:
        self._function = cloudpickle.dumps(function)
        self._threads = ThreadPoolExecutor(count)
        self._processes: dict[int, subprocess.Popen] = {}  # by the thread that drives it
        self._lock = threading.Lock()
        self._closed = False

    def submit(self, item: object) -> Future:
        """Queue one item."""
        return self._threads.submit(self._apply, cloudpickle.dumps(item))

    def close(self) -> None:
        """End the workers at once, busy or not."""
        with self._lock:
            self._closed = True
            for process in self._processes.values():
                process.kill()
        self._threads.shutdown(cancel_futures=True)
        for process in self._processes.values():
            _reap(process)

    def _apply(self, item: bytes) -> object:
        thread = threading.get_ident()
        for _ in range(ATTEMPTS):
            messages = [item] if thread in self._processes else [self._function, item]
            process = self._processes.get(thread) or self._start(thread)
            try:
                result, error = _exchange(process, messages)
            except _BROKEN_PIPE:
                with self._lock:
                    del self._processes[thread]
                _reap(process)
                continue
            if error:
                raise error
            return result
        raise ChildProcessError(
            f"{ATTEMPTS} workers died on the same item, the last with exit status {process.returncode}. "
            "If memory ran out, use fewer --workers"
        )

    def _start(self, thread: int) -> subprocess.Popen:
        environment = {**os.environ, **_ONE_THREAD, "PYTHONPATH": os.pathsep.join(map(str, sys.path))}
        with self._lock:
            if self._closed:
                raise ChildProcessError("The workers were stopped")
            self._processes[thread] = subprocess.Popen(
                [sys.executable, "-P", "-u", "-c", _PROGRAM],  # -P: import nothing from the current folder
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=environment,
            )
            return self._processes[thread]


def _exchange(process: subprocess.Popen, messages: list[bytes]) -> tuple[object, BaseException | None]:
    assert process.stdin and process.stdout
    for message in messages:
        pickle.dump(message, process.stdin)
    process.stdin.flush()
    return pickle.load(process.stdout)


def _reap(process: subprocess.Popen) -> None:
    with suppress(OSError), process:  # Leaving the block closes the pipes, which may be broken.
        process.kill()
    process.wait()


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
