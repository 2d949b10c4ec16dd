"""The cost of drawing phantoms in Python and of `learn`. Run it on a quiet machine.

python timings/generation.py           drawing, in about half a minute
python timings/generation.py --learn   also a profile from 20 photographs of HRF, without their labels
"""

import resource
import sys
from functools import partial

import cv2
from unit import DATA, in_f, seconds, unit

from fundusforge import Dataset, learn, phantoms

COUNTS = {"drive": 40, "chase": 20, "hrf": 6, "idrid": 4, "8192x8192": 1}


def draw_all(dataset: Dataset) -> None:
    for _ in dataset:
        pass


def main() -> None:
    cv2.setNumThreads(1)
    print(f"F = {unit():.3f} s")
    if "--learn" in sys.argv:
        took = seconds(partial(learn, sorted((DATA / "HRF" / "images").iterdir())[:20]), repeats=1)
        own, worker = (resource.getrusage(who).ru_maxrss / 1e6 for who in (0, resource.RUSAGE_CHILDREN))
        print(f"learn: {took:.0f} s; {own:.1f} GB at most, and {worker:.1f} GB in each worker")
    for camera, count in COUNTS.items():
        dataset = phantoms(count, seed="benchmark", camera=camera)
        print(
            f"{camera}, one core, no file: {in_f(partial(draw_all, dataset), repeats=2) / count:.2f} F each"
        )


if __name__ == "__main__":
    main()
