"""A Python function as an algorithm. It runs in a child process, which is kept between photographs."""

import inspect
import os
import pickle
import sys
import threading
import time
import traceback
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from hashlib import sha256
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from pickletools import genops
from typing import Any

import cloudpickle

from fundusforge.benchmark.algorithms.answers import as_prediction
from fundusforge.benchmark.algorithms.base import TIME_LIMIT_S, Algorithm, Attempt
from fundusforge.benchmark.algorithms.provenance import Stamps, Watch, module_files, named_files
from fundusforge.datasets.types import Photograph
from fundusforge.errors import InputError
from fundusforge.workers import ChildFailed, Worker

LOAD_LIMIT_S = 600.0  # for importing the function, which may load a model
_IDLE_LIMIT_S = 600.0  # a cluster's workers outlive the run, and must not keep its children for ever
_CHILDREN: dict[tuple[str, int], Worker] = {}  # by algorithm and thread, so that a worker keeps its own


@dataclass(frozen=True)
class Function(Algorithm):
    """``target`` is a callable, ``module:function`` or ``file.py:function``, as seen from ``folder``."""

    name: str  # type: ignore[misc]
    target: Callable[..., Any] | str
    task: str | None = None
    time_limit_s: float = TIME_LIMIT_S
    codes: Sequence[str] = ()
    folder: Path = field(default_factory=Path.cwd)
    key: str = field(default_factory=lambda: uuid.uuid4().hex)

    def attempts(self, photographs: Iterable[Photograph]) -> Iterator[Attempt]:
        for photograph in photographs:
            child, start = self._child(), time.perf_counter()
            try:
                attempt = child.ask(photograph, self.time_limit_s)
            except ChildFailed as error:
                self.close()
                attempt = Attempt(photograph.id, None, time.perf_counter() - start, str(error))
            yield attempt

    def check(self) -> None:
        self._child()
        self.close()

    def plan(self) -> dict[str, object]:
        code = None if isinstance(self.target, str) else sha256(cloudpickle.dumps(self.target)).hexdigest()
        return {
            "algorithm": self.name,
            "function": code,
            "task": self.task,
            "--codes": self.codes,
            "working folder": str(self.folder),
        }

    def files(self) -> Stamps:
        if not isinstance(self.target, str):
            # Its code is in the plan. The script that holds the code may be edited, if only to resume.
            texts = (text for _, text, _ in genops(cloudpickle.dumps(self.target)) if isinstance(text, str))
            return named_files((text for text in texts if not text.endswith(".py")), self.folder)
        source = self.target.rpartition(":")[0]
        roots = [self.folder, *map(Path, sys.path)]
        return named_files([source] if source.endswith(".py") else module_files(source, roots), self.folder)

    def close(self) -> None:
        if child := _CHILDREN.pop((self.key, threading.get_ident()), None):
            child.close()

    def _child(self) -> Worker:
        owner = self.key, threading.get_ident()
        if owner not in _CHILDREN or _CHILDREN[owner].process.poll() is not None:
            self.close()
            _CHILDREN[owner] = Worker(cloudpickle.dumps(_Host()))
            try:
                _CHILDREN[owner].ask(cloudpickle.dumps(self), LOAD_LIMIT_S)
            except (ChildFailed, InputError) as error:
                self.close()
                raise InputError(f"{self.name}: cannot be loaded: {error}") from None
        return _CHILDREN[owner]


class _Host:
    """The child's side. It is sent a pickled `Function`, and then photographs."""

    _call: Callable[[Photograph], Any]
    _algorithm: Function
    _watch: Watch
    _idle: threading.Timer | None = None

    def __call__(self, request: bytes | Photograph) -> Attempt | None:
        if self._idle:
            self._idle.cancel()
        try:
            if isinstance(request, Photograph):
                attempt = _attempt(self._call, request, self._algorithm)
                return attempt if attempt.failure else replace(attempt, files=self._watch.news())
            self._watch = Watch()
            algorithm = pickle.loads(request)
            self._call, self._algorithm = _caller(_load(algorithm.target, algorithm.folder)), algorithm
            return None
        except (Exception, SystemExit) as error:
            raise InputError(_error_text(error)) from None
        finally:
            self._idle = threading.Timer(_IDLE_LIMIT_S, os._exit, [0])
            self._idle.start()


def _attempt(call: Callable[[Photograph], Any], photograph: Photograph, algorithm: Function) -> Attempt:
    start = time.perf_counter()
    try:
        answer = call(photograph)
        seconds = time.perf_counter() - start
        prediction = as_prediction(answer, algorithm.task, algorithm.codes)
    except (Exception, SystemExit) as error:
        return Attempt(photograph.id, None, time.perf_counter() - start, _error_text(error))
    return Attempt.of(photograph.id, prediction, seconds)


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
