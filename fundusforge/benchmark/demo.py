"""The whole flow in one call: phantoms, two bundled algorithms, and their scores."""

from fundusforge.benchmark.algorithms.running import run
from fundusforge.benchmark.scoring.job import score
from fundusforge.benchmark.scoring.results import Scores
from fundusforge.datasets.formats.outputs import new_folder
from fundusforge.datasets.formats.pictures import StrPath
from fundusforge.datasets.galleries import show
from fundusforge.errors import InputError
from fundusforge.generator.writing import generate

EYES, SEED = 6, "demo"
ALGORITHMS = ("segment", "detect")  # `score` adds the mean shape, as the baseline of any landmarks


def demo(folder: StrPath = "fundusforge-demo", *, camera: str = "hrf") -> Scores:
    """Fill a new or empty folder with ``eyes.h5``, ``gallery.png``, ``predictions`` and ``report.html``.

    One worker does it all: more would each compile the same kernels on first use.
    """
    with new_folder(folder) as work:
        eyes = generate(work / "eyes.h5", EYES, seed=SEED, camera=camera, workers=1)
        show(eyes, work / "gallery.png", count=EYES)
        predictions = [work / "predictions" / name for name in ALGORITHMS]
        for output in predictions:
            failures = run(output.name, eyes, output, workers=1).failures
            if len(failures) == EYES:
                raise InputError(f"{output.name} failed on every eye: {failures[eyes.ids[0]]}")
        return score(eyes, predictions, work, worst=1, workers=1)
