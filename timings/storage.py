"""The cost of writing and reading datasets, and how it grows. Run it on a quiet machine.

python timings/storage.py           writing, reading, exporting and start-up, in about a minute
python timings/storage.py --scale   also 5,000 `drive` phantoms against 500, which needs 10 GB of disk
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from unit import in_f, seconds, unit

from fundusforge import Dataset, Sample, export, open_dataset, phantoms, verify, write_dataset


@dataclass(frozen=True)
class Repeated(Dataset):
    """One phantom many times over, so that drawing costs nothing."""

    phantom: Sample
    count: int

    @property
    def ids(self) -> Sequence[str]:
        return [f"copy-{index}" for index in range(self.count)]

    def sample(self, index: int) -> Sample:
        return self.phantom


def run(*arguments: object) -> tuple[float, float]:
    """A command's wall time in seconds, and the peak memory of its largest process in MB."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "fundusforge", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(command)} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1000


def each_step(folder: Path, camera: str, count: int) -> None:
    path = folder / f"{camera}.h5"
    copies = Repeated(phantoms(1, seed=0, camera=camera)[0], count)
    steps = {
        "write": lambda: write_dataset(path, copies, overwrite=True, workers=1),
        "read": lambda: [sample.id for sample in open_dataset(path)],
        "read photographs": lambda: [open_dataset(path).photograph(index).id for index in range(count)],
        "verify": lambda: verify(path, workers=1),
        "export": lambda: export(path, tempfile.mkdtemp(dir=folder), workers=1),
    }
    costs = ", ".join(f"{name} {in_f(step, repeats=2) / count:.3f} F" for name, step in steps.items())
    print(f"{camera}, one core, each: {costs}; {path.stat().st_size / count / 1e6:.2f} MB")


def whole_phantoms(folder: Path, camera: str, few: int, many: int) -> None:
    """The difference between two counts leaves start-up out."""
    costs = {}
    for workers in (1, 2):
        options = (folder / "whole.h5", "--overwrite", "--seed", 0, "--camera", camera, "--workers", workers)
        (short, _), (long, memory) = (run("generate", *options, "-n", n) for n in (few, many))
        costs[workers] = (long - short) / (many - few) / unit()
        print(f"generate {camera}, {workers} workers: {costs[workers]:.3f} F each, {memory:.0f} MB at most")
    print(f"  two workers are {costs[1] / costs[2]:.2f} times as fast")


def growth(folder: Path) -> None:
    for count in (50, 500, 5000):
        path = folder / f"{count}.h5"
        took, memory = run("generate", path, "-n", count, "--seed", 0, "--camera", "drive")
        indices = np.random.default_rng(0).integers(count, size=50).tolist()
        read = np.median([seconds(partial(open_and_read, path, index)) for index in indices])
        print(
            f"{count} drive phantoms: {took / count / unit():.3f} F each, {memory:.0f} MB at most; "
            f"one opened and read in {1000 * read:.1f} ms; info {seconds(partial(run, 'info', path)):.2f} s"
        )


def open_and_read(path: Path, index: int) -> Sample:
    return open_dataset(path)[index]


def main() -> None:
    print(f"F = {unit():.3f} s")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run("generate", folder / "compile.h5", "-n", 1, "--camera", "drive")
        # These come first: a child's peak memory is never reported below this process's own.
        whole_phantoms(folder, "hrf", 4, 20)
        whole_phantoms(folder, "drive", 10, 110)
        if "--scale" in sys.argv:
            growth(folder)
        each_step(folder, "hrf", 4)
        each_step(folder, "drive", 40)
        for command in (("--help",), ("info", folder / "hrf.h5")):
            print(f"{command[0]}: {seconds(partial(run, *command), repeats=5):.2f} s")


if __name__ == "__main__":
    main()
