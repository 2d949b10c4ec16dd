"""Times of tracing, the classical segmenters, each realism check, and a whole validation."""

import tempfile
import time
from functools import partial
from pathlib import Path

from unit import DATA, in_f, seconds, unit

from fundusforge.benchmark.realism.measures.eyes import HRF_FIELD_PX
from fundusforge.benchmark.realism.records import SCALED_CHECKS, measure_sample
from fundusforge.benchmark.realism.validation import validate
from fundusforge.datasets.hdf5.writer import write_dataset
from fundusforge.datasets.sources import open_dataset
from fundusforge.detector.classical.filters import FILTERS
from fundusforge.detector.segmentation import segment
from fundusforge.generator.phantoms import phantoms
from fundusforge.geometry.tracing import trace_vessels

LIMIT_S = 180  # for 15 photographs against 15 phantoms


def main() -> None:
    real = open_dataset(DATA / "HRF", "*_h")
    sample = real[0]
    actions = {
        "trace_vessels": partial(trace_vessels, sample.truth.vessels),
        **{f"segment, {name}": partial(segment, sample.image, name) for name in FILTERS},
        **{f"check, {name}": partial(measure_sample, sample, HRF_FIELD_PX, [name]) for name in SCALED_CHECKS},
        "all checks": partial(measure_sample, sample, HRF_FIELD_PX),
    }
    print(f"F = {unit():.3f} s. Processor time for one HRF photograph, in memory:")
    for name, action in actions.items():
        print(f"  {name:24}{in_f(action, clock=time.process_time):5.2f} F")
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder) / "phantoms.h5"
        write_dataset(data, phantoms(len(real), seed=0))
        whole = seconds(partial(validate, data, real, output=Path(folder) / "report"), repeats=1)
    print(f"validate, {len(real)} a side: {whole:.0f} s, {whole / unit():.0f} F (limit {LIMIT_S} s)")


if __name__ == "__main__":
    main()
