"""Whole commands on `drive` phantoms, at a usual count and at ten times that. Run it on a quiet machine."""

import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

from storage import run

USUAL = 20
RECIPE = """
name = "timed"
title = "Timed"
licence = "CC0-1.0"
authors = ["Fundusforge"]
splits.train = {{ n = {count}, population = "screening", camera = "drive" }}
"""
COMMANDS = (
    "export eyes.h5 observed --labels observer",
    "segment observed/images -o team --lesions",
    "grade eyes.h5 -o grades.csv",
    "measure eyes.h5 -o measurements.csv --overlays overlays",
    "score observed team.zip --check --task vessels",
    "score eyes.h5 team.zip --labels observer --task vessels --task disc -o report",
    "learn observed/images -o twin.profile",
    "validate eyes.h5 --real observed --limit 200 --check measures --algorithm segment -o realism",
    "publish release.toml -o release",
    "verify release",
)


def times(count: int) -> list[tuple[float, float]]:
    """The seconds and the peak MB of each command, in the current folder."""
    Path("release.toml").write_text(RECIPE.format(count=count))
    run("generate", "eyes.h5", "-n", count, "--seed", 0, "--profile", "drive", "--population", "diabetic")
    found = []
    for command in COMMANDS:
        found.append(run(*command.split()))
        if command.startswith("segment"):
            shutil.make_archive("team", "zip", "team")
    return found


def main() -> None:
    columns = []
    for count in (USUAL, 10 * USUAL):
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            columns.append(times(count))
    for command, (few, _), (many, memory) in zip(COMMANDS, *columns, strict=True):
        print(f"{command}: {few:.1f} s, and {many:.1f} s with {memory:.0f} MB")


if __name__ == "__main__":
    main()
