"""The commands from a phantom to a score and a release. CI runs these on the oldest libraries too."""

import json
from pathlib import Path

import pandas as pd


def test_phantoms_are_made_found_scored_and_published(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("fundusforge.parallel._cores", lambda: 1)
    Path("recipe.toml").write_text(
        'name = "eyes"\nlicence = "MIT"\nauthors = ["A"]\nsplits.train = { n = 1, camera = "160x128" }'
    )
    for command in (
        "generate eyes.h5 -n 2 --seed 1 --camera drive",
        "verify eyes.h5 --regenerate 1",
        "show eyes.h5 -o eyes.png",
        "export eyes.h5 eyes",
        "detect eyes/images -o landmarks.csv",
        "segment eyes.h5 -o found",
        "score eyes found landmarks.csv -o report",
        "publish recipe.toml -o release",
        "verify release",
    ):
        outcome = cli(*command.split())
        assert outcome.returncode == 0, f"{command}: {outcome.stderr}"
    scores = pd.read_csv("report/per_image.csv").set_index("algorithm")
    assert scores.vessels_dice["found"].min() > 0.6
    assert scores.disc_error_px["landmarks"].max() < 20
    assert json.loads(Path("report/scores.json").read_text())
