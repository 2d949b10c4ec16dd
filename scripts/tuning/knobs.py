"""Numbers in the generator's source, which can be changed in a running process and written back."""

import ast
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from itertools import cycle
from pathlib import Path
from types import ModuleType

from fundusforge.generator.parameters import PARAMETERS

LIST = Path(__file__).with_suffix(".txt")


@dataclass(frozen=True)
class Knob:
    """The number at ``position`` in a constant, or in a parameter's default."""

    module: str
    name: str
    position: int
    step: float
    relative: bool
    disc_only: bool

    @property
    def label(self) -> str:
        return f"{self.module}.{self.name}[{self.position}]"

    def written(self) -> float:
        """Its value in the source."""
        return ast.literal_eval(_literals(self.module, self.name)[self.position])

    def moved(self, value: float, steps: float) -> float:
        """A value, some steps on."""
        return value * math.exp(steps * self.step) if self.relative else value + steps * self.step

    def steps(self, start: float, end: float) -> float:
        """The inverse of `moved`."""
        return (math.log(end / start) if self.relative else end - start) / self.step


def read_knobs() -> list[Knob]:
    """Those of the list beside this file."""
    knobs = []
    for line in LIST.read_text().splitlines():
        if line and not line.startswith("#"):
            module, name, steps, *disc = line.split()
            for position, step in zip(range(len(_literals(module, name))), cycle(steps.split(","))):
                if step != "-":
                    size = float(step[:-1]) / 100 if "%" in step else float(step)
                    knobs.append(Knob(module, name, position, size, "%" in step, bool(disc)))
    return knobs


def set_values(knobs: Sequence[Knob], values: Sequence[float]) -> None:
    """Give the knobs these values in this process."""
    for knob, value in zip(knobs, values, strict=True):
        holder, key = (
            (PARAMETERS[knob.name], "default") if "." in knob.name else (_module(knob.module), knob.name)
        )
        vars(holder)[key] = _replaced(getattr(holder, key), [knob.position], float(value))


def write_values(knobs: Sequence[Knob], values: Sequence[float]) -> None:
    """Put the values in the source, each rounded to a twentieth of its step or finer."""
    for module in {knob.module for knob in knobs}:
        lines = _path(module).read_text().split("\n")
        edits = [
            (_literals(module, k.name)[k.position], k, v)
            for k, v in zip(knobs, values, strict=True)
            if k.module == module
        ]
        for node, knob, value in sorted(edits, key=lambda edit: -edit[0].col_offset):
            digits = -math.floor(math.log10(abs(knob.moved(value, 0.05) - value)))
            line = lines[node.lineno - 1]
            lines[node.lineno - 1] = (
                f"{line[: node.col_offset]}{round(float(value), digits) + 0.0}{line[node.end_col_offset :]}"
            )
        _path(module).write_text("\n".join(lines))


def _replaced(item: object, countdown: list[int], value: float) -> object:
    """Nested numbers with one replaced: that at which ``countdown`` runs out."""
    if isinstance(item, dict):
        return {key: _replaced(part, countdown, value) for key, part in item.items()}
    if isinstance(item, tuple | list):
        return type(item)(_replaced(part, countdown, value) for part in item)
    countdown[0] -= 1
    return value if countdown[0] == -1 else item


def _module(module: str) -> ModuleType:
    return import_module(f"fundusforge.generator.{module}")


def _path(module: str) -> Path:
    return Path(_module(module).__file__)


@cache
def _literals(module: str, name: str) -> list[ast.expr]:
    """The numbers that a constant or a parameter's default is written with, in order."""
    for node in ast.walk(ast.parse(_path(module).read_text())):
        if isinstance(node, ast.Dict):
            for key, value in zip(node.keys, node.values, strict=True):
                if getattr(key, "value", None) == name:
                    return _numbers(value.args[0])
        if isinstance(node, ast.Assign):
            target = node.targets[0]
            several = isinstance(target, ast.Tuple) and isinstance(node.value, ast.Tuple)
            for one, value in (
                zip(target.elts, node.value.elts, strict=True) if several else [(target, node.value)]
            ):
                if getattr(one, "id", None) == name:
                    return _numbers(value)
    raise LookupError(f"{LIST} names {name}, which {module} does not define")


def _numbers(node: ast.AST) -> list[ast.expr]:
    if isinstance(node, ast.UnaryOp | ast.Constant):
        return [node]
    return [number for child in ast.iter_child_nodes(node) for number in _numbers(child)]
