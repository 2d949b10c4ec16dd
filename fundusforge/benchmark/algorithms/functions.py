"""A Python function as an algorithm. It runs in a child process, which is kept between photographs."""

import inspect
import os
import pickle
import queue
import subprocess
import sys
import threading
import time
import traceback
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import reduce
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import IO, Any

import cloudpickle

from fundusforge.benchmark.algorithms.answers import as_prediction
from fundusforge.benchmark.algorithms.base import DECLINED, TIME_LIMIT_S, Algorithm, Attempt, time_failure
from fundusforge.benchmark.algorithms.processes import end_tree, exit_text
from fundusforge.datasets.types import Photograph
from fundusforge.errors import InputError

LOAD_LIMIT_S = 600.0  # for importing the function, which may load a model
_IDLE_LIMIT_S = 600.0  # a cluster's workers outlive the run, and must not keep its children for ever
_CHILDREN: dict[tuple[str, int], "_Child"] = {}  # by algorithm and thread, so that a worker keeps its own


@dataclass(frozen=True)
class Function(Algorithm):
    """``target`` is a callable, ``module:function`` or ``file.py:function``, as seen from ``folder``."""

    name: str  # type: ignore[misc]
    target: Callable[..., Any] | str
    task: str | None = None
    time_limit_s: float = TIME_LIMIT_S
    folder: Path = field(default_factory=Path.cwd)
    key: str = field(default_factory=lambda: uuid.uuid4().hex)

    def attempts(self, photographs: Iterable[Photograph]) -> Iterator[Attempt]:
        for photograph in photographs:
            child, start = self._child(), time.perf_counter()
            try:
                attempt = child.ask(photograph, self.time_limit_s)
            except ChildProcessError as error:
                self.close()
                attempt = Attempt(photograph.id, None, time.perf_counter() - start, str(error))
            yield attempt

    def close(self) -> None:
        if child := _CHILDREN.pop((self.key, threading.get_ident()), None):
            child.close()

    def _child(self) -> "_Child":
        owner = self.key, threading.get_ident()
        if owner not in _CHILDREN or not _CHILDREN[owner].alive:
            self.close()
            _CHILDREN[owner] = _Child()
            try:
                _CHILDREN[owner].ask(sys.path, LOAD_LIMIT_S)
                problem = _CHILDREN[owner].ask(cloudpickle.dumps(self), LOAD_LIMIT_S)
            except ChildProcessError as error:
                problem = str(error)
            if problem:
                self.close()
                raise InputError(f"{self.name}: cannot be loaded: {problem}")
        return _CHILDREN[owner]


class _Child:
    """A Python process that answers each pickled request. It ends when its input closes."""

    def __init__(self) -> None:
        command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, process_group=0
        )
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def ask(self, request: object, limit_s: float) -> Any:
        """The reply; ChildProcessError if the child dies or runs out of time."""
        timer = threading.Timer(limit_s, end_tree, [self._process])
        timer.daemon, start = True, time.perf_counter()
        timer.start()
        try:
            _send(self._requests, request)
            return pickle.load(self._replies)
        except (EOFError, OSError, pickle.UnpicklingError):
            late = time.perf_counter() - start >= limit_s
            raise ChildProcessError(
                time_failure(limit_s) if late else exit_text(self._process.wait())
            ) from None
        finally:
            timer.cancel()

    def close(self) -> None:
        end_tree(self._process)
        self._replies.close()
        with suppress(BrokenPipeError):
            self._requests.close()


def serve() -> None:
    """The child's side. The function's own input and output are kept off the two pipes."""
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(os.fdopen(os.dup(0), "rb"), requests), daemon=True).start()
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    sys.path[:] = requests.get()
    _send(replies, None)
    try:
        algorithm = pickle.loads(requests.get())
        call = _caller(_load(algorithm.target, algorithm.folder))
    except (Exception, SystemExit) as error:
        return _send(replies, _error_text(error))
    _send(replies, None)
    with suppress(queue.Empty):
        while True:
            _send(replies, _attempt(call, requests.get(timeout=_IDLE_LIMIT_S), algorithm.task))
    os._exit(0)


def _listen(pipe: IO[bytes], requests: queue.SimpleQueue[Any]) -> None:
    """Pass requests on. When the parent is gone, end this process, even in the middle of a photograph."""
    try:
        while True:
            requests.put(pickle.load(pipe))
    finally:
        os._exit(0)


def _send(pipe: IO[bytes], message: object) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def _attempt(call: Callable[[Photograph], Any], photograph: Photograph, task: str | None) -> Attempt:
    start = time.perf_counter()
    try:
        answer = call(photograph)
        seconds = time.perf_counter() - start
        prediction = as_prediction(answer, task)
    except (Exception, SystemExit) as error:
        return Attempt(photograph.id, None, time.perf_counter() - start, _error_text(error))
    return Attempt(photograph.id, prediction, seconds, "" if prediction else DECLINED)


def _load(target: Callable[..., Any] | str, folder: Path) -> Callable[..., Any]:
    if not isinstance(target, str):
        return target
    source, _, name = target.rpartition(":")
    path = folder / source
    sys.path.insert(0, str(path.parent if source.endswith(".py") else folder))
    if source.endswith(".py") and (spec := spec_from_file_location(path.stem, path)) and spec.loader:
        module = module_from_spec(spec)
        sys.modules.setdefault(path.stem, module)
        spec.loader.exec_module(module)
    else:
        module = import_module(source)
    return reduce(getattr, name.split("."), module)  # type: ignore[return-value]


def _caller(function: Callable[..., Any]) -> Callable[[Photograph], Any]:
    """A function gets the image; or the `Photograph`, if its first parameter is so named or annotated."""
    parameters = inspect.signature(function).parameters
    first = next(iter(parameters.values()), None)
    if first and (first.name == "photograph" or "Photograph" in str(first.annotation)):
        return function
    if "um_per_px" in parameters:
        return lambda photograph: function(photograph.image, um_per_px=photograph.um_per_px)
    return lambda photograph: function(photograph.image)


def _error_text(error: BaseException) -> str:
    if isinstance(error, InputError):
        return str(error)
    place = traceback.extract_tb(error.__traceback__)[-1]
    own = place.filename != __file__ and not place.filename.startswith("<")
    where = f" ({Path(place.filename).name}, line {place.lineno})" if own else ""
    return " ".join(f"{type(error).__name__}: {error}{where}".split())
