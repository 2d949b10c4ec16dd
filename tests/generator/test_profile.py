from dataclasses import replace

import numpy as np
import pytest

from fundusforge import InputError, load_profile, phantoms
from fundusforge.generator.loading import BUNDLED
from fundusforge.generator.tissue import usual_tissue


@pytest.mark.parametrize("name", ["hrf", "drive", "chase", "idrid", "fives"])
def test_a_bundled_profile_is_credited_statistics(name):
    profile = load_profile(name)
    assert not profile.real_tiles and 2 * len(profile.colour_modes) < len(profile.photographs)
    assert profile.sources[0]["name"].lower().startswith(name) and "20" in profile.sources[0]["citation"]
    assert (profile.observer is None) == ("vessels" in profile.model_labelled) == (name == "idrid")


@pytest.mark.parametrize("name", BUNDLED)
def test_a_bundled_profile_has_todays_tissue(name):
    """It stores its own copy, so a change of data/tissue needs scripts/build_profiles.py."""
    own, usual = (dict(tissue.flat()) for tissue in (load_profile(name).tissue, usual_tissue()))
    fitted = ("trees.", "vessels.darkness.blur_correlation")
    assert {key for key in usual if own[key] != usual[key] and not key.startswith(fitted)} == set()


def test_tissue_numbers_are_the_profiles_and_change_its_hash_and_its_phantoms(tmp_path):
    load_profile().with_tissue({"retina.fibres.strength": 0.2}).save(tmp_path / "striped")
    assert load_profile(tmp_path / "striped").tissue.retina.fibres.strength == 0.2
    plain, striped = (phantoms(1, seed=0, camera="drive", profile=p)[0] for p in (None, tmp_path / "striped"))
    assert plain.id != striped.id and np.abs(plain.image.astype(int) - striped.image).max() > 20
    with pytest.raises(InputError, match=r"no tissue number is called retina\.stripes"):
        load_profile().with_tissue({"retina.stripes": 1})
    with pytest.raises(InputError, match="should be finite"):
        load_profile().with_tissue({"retina.fibres.strength": "much"})


def test_a_profile_brings_its_camera_unless_told_otherwise():
    own, other = (phantoms(1, seed=0, profile="chase", camera=camera) for camera in (None, "drive"))
    assert own[0].image.shape == (960, 999, 3) and other[0].image.shape == (584, 565, 3)
    assert own[0].truth.measurements["crve_um"] == pytest.approx(
        other[0].truth.measurements["crve_um"], rel=1e-3
    )
    assert (
        other.description["observer"] == vars(load_profile("drive").observer) != own.description["observer"]
    )
    assert [source["name"] for source in other.description["sources"]] == ["DRIVE"]
    with pytest.raises(InputError, match="nikon is neither a file nor one of the profiles: chase, drive"):
        phantoms(1, profile="nikon")


def test_bundled_files_stay_under_twenty_megabytes():
    package = BUNDLED["hrf"].parents[2]
    files = [*BUNDLED.values(), *(package / "detector" / "bundled").iterdir()]
    assert sum(file.stat().st_size for file in files) < 20e6


def test_a_saved_profile_draws_the_same_phantoms(tmp_path):
    load_profile().save(tmp_path / "copy")
    first, second = (
        phantoms(1, seed=0, camera="96x64", profile=path)[0] for path in (None, tmp_path / "copy")
    )
    assert first.id == second.id and np.array_equal(first.image, second.image)


@pytest.mark.parametrize(
    "change",
    [
        {"vessel_colours": np.ones((1, 3, 4))},
        {"vessel_depths": np.full((2, 7), np.nan)},
        {"camera": {"camera.width_px": 1e9}},
        {"eyes": np.ones((4, 2))},
    ],
)
def test_a_damaged_profile_is_named(tmp_path, change):
    replace(load_profile(), **change).save(tmp_path / "bad.profile")
    with pytest.raises(InputError, match=rf"bad\.profile is a damaged profile: {next(iter(change))}"):
        phantoms(1, profile=tmp_path / "bad.profile")


def test_a_foreign_file_is_no_profile(tmp_path):
    (tmp_path / "notes.txt").write_text("no profile")
    with pytest.raises(InputError, match=r"notes\.txt is not a Fundusforge profile"):
        load_profile(tmp_path / "notes.txt")


def test_tiles_of_a_wrong_shape_never_reach_the_compiled_loop(tmp_path):
    mottle = load_profile().mottle
    replace(load_profile(), mottle=replace(mottle, factors=mottle.factors[:, :9])).save(tmp_path / "bad")
    with pytest.raises(InputError, match="damaged profile: a texture's arrays"):
        load_profile(tmp_path / "bad")
