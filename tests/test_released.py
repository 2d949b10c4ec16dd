"""What users stored with version 0.1.0 opens whole."""

import json
import shutil
import zlib
from pathlib import Path

import h5py
import numpy as np
import pytest

import fundusforge
from fundusforge import InputError, open_dataset, unblind
from fundusforge.datasets.hdf5.samples import to_arrays

RELEASED = Path(__file__).resolve().parents[2] / "shared" / "released" / "0.1.0"
pytestmark = pytest.mark.skipif(not RELEASED.is_dir(), reason="needs ../shared/released/0.1.0")


def test_every_array_of_every_dataset_is_read():
    paths = sorted(RELEASED.rglob("*.h5"))
    assert len(paths) == 5
    for path in paths:
        with h5py.File(path) as file:  # It may be open in plain h5py meanwhile.
            for sample in open_dataset(path):
                read = {name: zlib.crc32(array.tobytes()) for name, array in to_arrays(sample).items()}
                assert read == json.loads(file["samples"][sample.id].attrs["crc32"])


def test_verify_finds_them_intact_and_says_why_it_cannot_draw_them(cli):
    assert cli("verify", RELEASED / "eyes.h5", "--workers", 1).returncode == 0
    outcome = cli("verify", RELEASED / "eyes.h5", "--regenerate", 1, "--workers", 1)
    assert (outcome.returncode, outcome.stdout) == (2, "3 samples checked, all intact\n")
    assert "revision 1 of the generator" in outcome.stderr


@pytest.mark.parametrize(
    ("blind", "original", "key"),
    [
        ("blind", "secret.h5", "blind.key.json"),
        ("release/test", "release.private/test", "release.private/test.key.json"),
    ],
)
def test_a_key_still_gives_the_truth_of_its_original(blind, original, key):
    truth = unblind(RELEASED / original, RELEASED / key)
    for shared in open_dataset(RELEASED / blind):
        np.testing.assert_array_equal(truth[shared.id].image, shared.image)
        assert truth[shared.id].truth.vessels.any()
    with pytest.raises(InputError, match=r"revision 1.*still works: give the original"):
        unblind(RELEASED / blind, RELEASED / key)


def test_the_release_opens_with_its_folders_and_without(tmp_path):
    for path in (RELEASED / "release").rglob("*"):
        if path.is_file():
            shutil.copyfile(path, tmp_path / path.name)
    for root in (RELEASED / "release", tmp_path):
        assert repr(open_dataset(root)) == "<Release of test (2), train (2)>"
        assert open_dataset(root / "train")[1].truth.vessels.any()
        assert fundusforge.verify(root, workers=1).problems == []


@pytest.mark.parametrize(
    ("name", "fact"),
    [("chase.profile", "CHASE_DB1"), ("small.model", "detector model"), ("blind.key.json", "samples: 2")],
)
def test_info_describes_the_other_files_and_keeps_a_keys_secrets(cli, name, fact):
    outcome = cli("info", RELEASED / name)
    assert outcome.returncode == 0 and fact in outcome.stdout
    assert json.loads((RELEASED / "blind.key.json").read_text())["description"]["seed"] not in outcome.stdout


def test_the_profile_population_and_model_still_work():
    recipe = {"profile": RELEASED / "chase.profile", "population": RELEASED / "population.toml"}
    assert fundusforge.phantoms(1, seed=0, camera="160x128", **recipe)[0].truth.vessels.any()
    assert fundusforge.load_model(RELEASED / "small.model").record["data"]["count"] == 12


def test_the_predictions_are_scored_and_the_recipe_is_published(cli, tmp_path):
    outcome = cli(
        "score", RELEASED / "eyes.h5", RELEASED / "predictions", "-o", tmp_path / "a", "--workers", 1
    )
    assert outcome.returncode == 0 and (tmp_path / "a/per_image.csv").read_text().count("p439fbf") >= 3
    assert (
        len(open_dataset(fundusforge.publish(RELEASED / "release.toml", tmp_path / "b", workers=1).folder))
        == 4
    )
