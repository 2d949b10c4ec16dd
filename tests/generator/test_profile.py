from dataclasses import replace

import numpy as np
import pytest

from fundusforge import InputError, load_profile, phantoms
from fundusforge.generator.profile import BUNDLED


def test_the_bundled_profile_is_credited_statistics():
    profile = load_profile()
    assert not profile.real_tiles and len(profile.colour_modes) <= 5
    assert "Budai" in profile.sources[0]["citation"]
    assert len(profile.grain.dictionary.tiles) > 4000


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
        {"mottle": np.full((5, 3, 3), np.nan)},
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
