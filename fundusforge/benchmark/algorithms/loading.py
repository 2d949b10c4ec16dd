"""From what a user types to an `Algorithm`."""

import os
import re
import shlex
from collections.abc import Callable, Sequence
from typing import Any

from fundusforge.benchmark.algorithms.base import TIME_LIMIT_S, Algorithm
from fundusforge.benchmark.algorithms.bundled import bundled_algorithms
from fundusforge.benchmark.algorithms.commands import PLACEHOLDER, Command
from fundusforge.benchmark.algorithms.functions import Function
from fundusforge.benchmark.scoring.tasks.catalogue import task_name
from fundusforge.datasets.arguments import listed
from fundusforge.datasets.formats.masks.codes import parse_codes
from fundusforge.datasets.formats.pictures import StrPath
from fundusforge.errors import InputError

MAX_TIME_LIMIT_S = 1e6
_FUNCTION = re.compile(r"(.+\.py|[\w.]+):[\w.]+")


def load_algorithm(
    algorithm: str | Callable[..., Any] | Algorithm,
    *,
    task: str | None = None,
    tool: StrPath | None = None,
    codes: str | Sequence[str] = (),
    time_limit_s: float = TIME_LIMIT_S,
) -> Algorithm:
    """Prepare a bundled name, a callable, ``module:function``, ``file.py:function`` or a command.

    Parameters
    ----------
    algorithm
        As for `run`.
    task, tool
        What a bare answer is (by default the vessels), and the tool whose layout a command writes.
    codes
        What the values of its masks mean, such as ``"1=microaneurysm,2=haemorrhage"``, if no usual code does.
    time_limit_s
        For one photograph.

    Returns
    -------
    Algorithm
        It runs in a process of its own, which ``close`` ends. ``attempt`` gives it one photograph.

    Examples
    --------
    >>> algorithm = fundusforge.load_algorithm(lambda image: 0.8, task="glaucoma")
    >>> eye = fundusforge.phantoms(1, seed=0, camera="96x96")[0]
    >>> algorithm.attempt(eye.photograph).prediction.grades
    {'glaucoma': 0.8}
    >>> algorithm.close()
    """
    if isinstance(algorithm, Algorithm):
        return algorithm
    task = task_name(task) if task else None
    parse_codes(codes := listed(codes))  # fails now, and not once for each photograph
    if not 0 < time_limit_s <= MAX_TIME_LIMIT_S:
        raise InputError(f"The time limit is above 0 and at most {MAX_TIME_LIMIT_S:g} s, not {time_limit_s}")
    if isinstance(algorithm, str) and PLACEHOLDER.search(algorithm):
        if tool is not None:
            from fundusforge.datasets.predictions.tools import load_tool

            load_tool(tool)  # fails now, and not once for each photograph
        return Command(algorithm, _words(algorithm), task, tool, time_limit_s, codes)
    if tool is not None:
        raise InputError("--from describes the files that a command writes, but this algorithm is no command")
    if not isinstance(algorithm, str):
        return Function(
            getattr(algorithm, "__qualname__", type(algorithm).__name__), algorithm, task, time_limit_s, codes
        )
    if _FUNCTION.fullmatch(algorithm):
        return Function(algorithm, algorithm, task, time_limit_s, codes)
    name, bundled = algorithm.lower(), bundled_algorithms()
    if name not in bundled:
        raise InputError(
            f"Unknown algorithm {algorithm!r}. Give one of {', '.join(bundled)}; module:function or "
            "file.py:function; or a command with {image} and {output}, or {images} and {output_dir}"
        )
    return Function(name, bundled[name], task, time_limit_s)


def _words(command: str) -> list[str]:
    try:
        return shlex.split(command.replace("\\", "\\\\") if os.name == "nt" else command)
    except ValueError as error:
        raise InputError(f"{command}: cannot be split into words: {error}") from error
