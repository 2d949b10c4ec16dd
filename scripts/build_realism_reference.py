"""Rebuild the figures that `validate` uses when it is given no photographs."""

import argparse

from fundusforge.benchmark.realism.measures.eyes import HRF_FIELD_PX
from fundusforge.benchmark.realism.reference import REFERENCE_CHECKS, REFERENCE_PATH, reference_text
from fundusforge.benchmark.realism.validation import measure_dataset
from fundusforge.datasets.sources import open_dataset

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hrf", help="the HRF folder")
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    healthy = open_dataset(arguments.hrf, "*_h")
    records = measure_dataset(healthy, HRF_FIELD_PX, REFERENCE_CHECKS, workers=arguments.workers)
    REFERENCE_PATH.write_text(reference_text(records), encoding="utf-8")
    print(f"Wrote the figures of {len(records)} photographs to {REFERENCE_PATH}")
