"""F, the unit of time of every benchmark. Run this file to print it.

F is the time that h5py takes, on one core, to write one real 3504x2336 photograph with gzip level 1 in
chunks of 292x438x3. Set FUNDUSFORGE_DATA to the folder that holds ``HRF/images``.
"""

import os
import tempfile
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

import h5py
import numpy as np
from PIL import Image

DATA = Path(os.environ.get("FUNDUSFORGE_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))
PHOTOGRAPH = DATA / "HRF" / "images" / "01_h.jpg"

Clock = Callable[[], float]


def seconds(action: Callable[[], object], *, repeats: int = 3, clock: Clock = time.perf_counter) -> float:
    """The shortest of ``repeats`` runs. Pass ``clock=time.process_time`` for this process's CPU time."""
    times = []
    for _ in range(repeats):
        start = clock()
        action()
        times.append(clock() - start)
    return min(times)


@cache
def unit(clock: Clock = time.perf_counter) -> float:
    """F in seconds, measured once a process."""
    if not PHOTOGRAPH.is_file():
        raise SystemExit(f"F needs {PHOTOGRAPH}; set FUNDUSFORGE_DATA to the folder that holds HRF")
    image = np.asarray(Image.open(PHOTOGRAPH))

    with tempfile.TemporaryDirectory() as folder:

        def write() -> None:
            with h5py.File(Path(folder) / "unit.h5", "w") as file:
                file.create_dataset("image", data=image, chunks=(292, 438, 3), compression=1)

        return seconds(write, clock=clock)


def in_f(action: Callable[[], object], *, repeats: int = 3, clock: Clock = time.perf_counter) -> float:
    """The time of ``action`` in F."""
    return seconds(action, repeats=repeats, clock=clock) / unit(clock)


if __name__ == "__main__":
    print(f"F = {unit():.3f} s")
