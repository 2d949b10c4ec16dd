"""Where the bundled models lie."""

from pathlib import Path

BUNDLED = Path(__file__).with_name("bundled")
MODEL = BUNDLED / "detector.model"
MODEL_FORMAT = ("detector model", 1)  # the kind and the version of its archive
