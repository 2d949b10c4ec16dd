"""The one parallel executor: this process, local worker processes, or a Dask cluster."""

import os
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import closing
from contextvars import ContextVar
from functools import cache, partial
from typing import TypeVar

from fundusforge.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

RESULTS_AHEAD = 3  # per worker: enough to ride out one slow item, few enough to keep memory flat
CONNECT_TIMEOUT_S = 10

_is_working = ContextVar("is_working", default=False)


def ordered_map(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: str | None = None,
) -> Generator[Result, None, None]:
    """Yield ``function(item)`` for each item, in order, holding only a few results at a time.

    ``workers`` is the number of processes (default: all cores; 1 stays in this process), ``scheduler``
    the address of a Dask cluster to use instead, and ``progress`` the label of a progress bar.

    Each worker uses one thread. An item whose worker dies is given to another, so ``function`` must be
    safe to repeat. Local workers end when the generator does, or when this process is killed.
    """
    if workers is not None and workers < 1:
        raise InputError(f"The number of workers must be at least 1, not {workers}")
    from tqdm import tqdm

    count = min(workers or _cores(), len(items))
    if scheduler:
        results = _on_cluster(partial(_in_worker, function), items, scheduler)
    elif count > 1:
        results = _in_processes(partial(_in_worker, function), items, count)
    else:
        results = _in_this_process(function, items)
    with closing(results), tqdm(total=len(items), desc=progress, disable=None if progress else True) as bar:
        for result in results:
            bar.update()
            yield result


def threads() -> int:
    """How many threads a library may use: one for an item of `ordered_map`, and otherwise every core.

    ``OMP_NUM_THREADS`` lowers that. OpenCV's own count is no guide: on macOS and Windows it ignores limits.
    """
    limit = "1" if _is_working.get() else os.environ.get("OMP_NUM_THREADS", "")
    return min(int(limit), _cores()) if limit.isdecimal() and int(limit) else _cores()


def _cores() -> int:
    """The cores that this process may use, within the limits of its container or cluster job."""
    import cv2

    return cv2.getNumberOfCPUs()


def _as_item(function: Callable[[Item], Result], item: Item) -> Result:
    token = _is_working.set(True)
    try:
        return function(item)
    finally:
        _is_working.reset(token)


def _in_worker(function: Callable[[Item], Result], item: Item) -> Result:
    """Apply the function in a process that is ours to limit for good, however it was started."""
    _limit_libraries()
    return _as_item(function, item)


@cache
def _limit_libraries() -> None:
    import cv2
    from threadpoolctl import threadpool_limits

    cv2.setNumThreads(1)
    threadpool_limits(1)


def _in_this_process(
    function: Callable[[Item], Result], items: Sequence[Item]
) -> Generator[Result, None, None]:
    """Work as a worker would: the number of BLAS threads changes the last bit of sums."""
    from threadpoolctl import ThreadpoolController

    blas = ThreadpoolController().select(user_api="blas")
    opencv = sys.modules.get("cv2")
    before = opencv.getNumThreads() if opencv else 1
    try:
        if opencv:
            opencv.setNumThreads(1)
        for item in items:
            with blas.limit(limits=1):
                result = _as_item(function, item)
            yield result
    finally:
        if opencv:
            opencv.setNumThreads(before)


def _in_processes(
    function: Callable[[Item], Result], items: Sequence[Item], count: int
) -> Generator[Result, None, None]:
    from fundusforge.workers import WorkerPool

    with closing(WorkerPool(function, count)) as pool:
        yield from _in_order(pool.submit, items, lambda: count)


def _on_cluster(
    function: Callable[[Item], Result], items: Sequence[Item], address: str
) -> Generator[Result, None, None]:
    try:
        from distributed import Client, KilledWorker
        from distributed.client import ClosedClientError
    except ImportError as error:
        raise InputError("--scheduler needs Dask: install Fundusforge with its `cluster` extra") from error
    try:
        client = Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from error
    with client:
        try:
            yield from _in_order(
                lambda item: client.submit(partial(function, item), pure=False),
                items,
                lambda: max(1, sum(client.nthreads().values())),  # workers come and go
            )
        except KilledWorker as error:
            raise ChildProcessError(f"Workers of {address} keep dying on one item: {error}") from error
        except (CancelledError, ClosedClientError) as error:
            raise ConnectionError(f"The Dask scheduler at {address} was lost") from error


def _in_order(
    submit: Callable[[Item], Future[Result]], items: Sequence[Item], workers: Callable[[], int]
) -> Iterator[Result]:
    pending: deque[Future[Result]] = deque()
    for item in items:
        pending.append(submit(item))
        if len(pending) >= RESULTS_AHEAD * workers():
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()
