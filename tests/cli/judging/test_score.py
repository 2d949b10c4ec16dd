import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from fundusforge.datasets.formats.pictures import write_png

ROOT = Path(__file__).parents[3]


def follow(guide, cli, folder, monkeypatch, count):
    """Run a guide's shell commands, on fewer eyes, and return each one's result."""
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    (folder / "examples").symlink_to(ROOT / "examples")
    text = (ROOT / "docs" / guide).read_text(encoding="utf-8").replace("-n 20", f"-n {count}")
    lines = "".join(re.findall(r"^```sh\n(.*?)^```", text, re.MULTILINE | re.DOTALL)).splitlines()
    return [
        cli(*shlex.split(line)[1:], "--workers", 1)
        if line.startswith("fundusforge ")
        else subprocess.run(line, shell=True, capture_output=True, text=True)
        for line in lines
    ]


def test_the_commands_of_the_guide(cli, tmp_path, monkeypatch):
    done = follow("scoring.md", cli, tmp_path, monkeypatch, 2)
    assert [each.stderr for each in done if each.returncode] == [] and len(done) == 5
    assert "leaderboard" in (tmp_path / "report" / "report.html").read_text(encoding="utf-8")


def test_the_guides_challenge_of_three_teams(cli, tmp_path, monkeypatch):
    done = follow("challenge.md", cli, tmp_path, monkeypatch, 6)
    (refused,) = (each for each in done if each.returncode)
    assert "--check" in refused.args and refused.returncode == 1 and ".png" in refused.stderr
    ranking = pd.read_csv("leaderboard/ranking.csv")
    assert ranking["algorithm"][0] == "careful" and len(ranking) == 3
    assert ranking["first_share"].between(0, 1).all()
    failures = pd.read_csv("leaderboard/failures.csv")
    assert failures["algorithm"].value_counts().to_dict() == {"partial": 6, "hasty": 1}
    ids = [path.stem.encode() for path in Path("photographs/images").iterdir()]
    public = [path for path in Path("leaderboard").rglob("*.*") if path.name != "failures.csv"]
    named = {name for name in ids for path in public if name in path.read_bytes()}
    assert not named and len(pd.read_csv("photographs.results/leaderboard/per_image.csv")) == 18


def test_what_was_not_read_is_named_once_and_also_when_nothing_is_left_to_score(cli, tmp_path):
    for name in ("truth/images/a", "truth/fov/a", "truth/cup/a", "truth/rest/a", "p/cupp/a", "p/vessels/a"):
        write_png(tmp_path / f"{name}.png", np.full((20, 30), 255, np.uint8))
    words = ("score", tmp_path / "truth", tmp_path / "p", "-o", tmp_path / "r", "--worst", 0, "--workers", 1)
    assert "cupp/" in cli(*words).stderr
    (tmp_path / "p/cupp").rename(tmp_path / "p/cup")
    assert cli(*words).stderr.count("rest/") == 1
