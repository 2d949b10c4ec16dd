"""Rebuild the bundled profiles from the databases in a folder.

python scripts/build_profiles.py DATA [NAME...]
"""

import sys
from pathlib import Path

from fundusforge import learn, open_dataset
from fundusforge.generator.loading import BUNDLED

# Each profile's database, the photographs that it is fitted on, and their scale where it is known.
SOURCES = {
    "hrf": ("HRF", "*_h", 4.7),
    "drive": ("DRIVE", "*_training", None),
    "chase": ("CHASE_DB1", "*", None),
    "fives": ("FIVES", "*", None),
    "idrid": ("IDRiD/localisation", "*[16]", None),
}

for name in sys.argv[2:] or SOURCES:
    folder, match, um_per_px = SOURCES[name]
    # With no output, `learn` writes no sheet, which would put real photographs in the package.
    profile = learn(open_dataset(Path(sys.argv[1], folder), match), um_per_px=um_per_px, statistics_only=True)
    profile.save(BUNDLED["hrf"].with_stem(name), overwrite=True)
    print(f"{name}: {len(profile.photographs)} photographs", *profile.notes, sep="\n  ")
