import json
import runpy
from pathlib import Path

from fundusforge.generator.phantoms import REVISION


def test_the_phantoms_are_those_of_this_revision():
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "pin_phantoms.py"))
    pins = json.loads(script["PINS"].read_text())
    advice = "The generator has changed: raise REVISION, and run `python scripts/pin_phantoms.py`"
    assert pins["revision"] == REVISION, advice
    assert not script["changed"](pins["figures"], script["figures"]()), advice
