"""Rebuild the bundled statistics of lesions from IDRiD's masks."""

import argparse
import json
from dataclasses import asdict

import numpy as np

from fundusforge.datasets.sources import open_dataset
from fundusforge.generator.credits import credit
from fundusforge.generator.learning.lesions import fit_lesions
from fundusforge.generator.lesions.statistics import BUNDLED, SOURCE

DECIMALS = 4

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("idrid", help="the folder of IDRiD's photographs with lesion masks")
    photographs = open_dataset(parser.parse_args().idrid)
    kinds = {
        kind: {name: np.round(value, DECIMALS).tolist() for name, value in asdict(statistics).items()}
        for kind, statistics in fit_lesions(photographs).items()
    }
    content = {"source": credit(SOURCE), "photographs": len(photographs), "kinds": kinds}
    BUNDLED.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")
    print(f"Wrote the statistics of {len(photographs)} photographs to {BUNDLED}")
