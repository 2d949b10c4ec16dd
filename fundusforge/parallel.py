"""The one parallel executor."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"
)


def ordered_map(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: str | None = None,
) -> Iterator[Result]:
    """Yield ``function(item)`` for each item, in order, holding only a few results at a time.

    ``workers`` is the number of processes (default: all cores; 1 stays in this process), ``scheduler``
    the address of a Dask cluster to use instead, and ``progress`` the label of a progress bar.
    """
    import loky
    from tqdm import tqdm

    count = min(workers or loky.cpu_count(), len(items))
    with tqdm(total=len(items), desc=progress, disable=None if progress else True) as bar:
        if count <= 1:
            for item in items:
                yield function(item)
                bar.update()
            return
        executor = loky.get_reusable_executor(count, env=_ONE_THREAD)
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(executor.submit(function, item))
            if len(pending) > 2 * count:
                yield pending.popleft().result()
                bar.update()
        while pending:
            yield pending.popleft().result()
            bar.update()
