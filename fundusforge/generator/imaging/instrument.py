"""The numbers of the camera that no recipe sets."""

import tomllib
from pathlib import Path

from fundusforge.generator.tissue import Numbers

INSTRUMENT = Numbers(tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8")))
