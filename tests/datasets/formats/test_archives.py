import io
import zipfile
from pathlib import Path

import numpy as np
import pytest

from fundusforge import InputError
from fundusforge.datasets.formats import archives
from fundusforge.datasets.formats.archives import load_arrays, save_arrays

ARRAYS = {"tiles/0": np.arange(6, dtype=np.float16).reshape(2, 3), "scale": np.float64(2.5)}


@pytest.fixture
def saved(tmp_path):
    save_arrays(tmp_path / "a.profile", "profile", 1, {"name": "é"}, ARRAYS)
    return tmp_path / "a.profile"


def test_round_trip_is_exact_and_repeatable(saved, tmp_path):
    meta, arrays = load_arrays(saved, "profile", 1)
    assert meta == {"name": "é"}
    np.testing.assert_equal(arrays, ARRAYS)
    save_arrays(tmp_path / "b.profile", "profile", 1, meta, arrays)
    assert (tmp_path / "b.profile").read_bytes() == saved.read_bytes()


def test_the_first_format_still_opens():
    loaded = load_arrays(Path(__file__).parents[1] / "frozen" / "archive-1.zip", "profile", 1)
    np.testing.assert_equal(loaded, ({"name": "é"}, ARRAYS))


def test_another_kind_or_version_is_named(saved):
    with pytest.raises(InputError, match="is a profile, not a model"):
        load_arrays(saved, "model", 1)
    save_arrays(saved, "profile", 3, {}, {}, overwrite=True)
    with pytest.raises(InputError, match="format 3"):
        load_arrays(saved, "profile", 2)


def test_an_existing_file_is_kept(saved):
    with pytest.raises(InputError, match="already exists"):
        save_arrays(saved, "profile", 1, {}, {})
    assert load_arrays(saved, "profile", 1)[0] == {"name": "é"}


def test_a_truncated_file_is_refused(saved):
    saved.write_bytes(saved.read_bytes()[:-30])
    with pytest.raises(InputError, match="damaged"):
        load_arrays(saved, "profile", 1)


def test_pickled_arrays_are_refused(saved):
    with zipfile.ZipFile(saved, "a") as file, file.open("objects.npy", "w") as member:
        np.save(member, np.array([{}], dtype=object))
    with pytest.raises(InputError, match="allow_pickle"):
        load_arrays(saved, "profile", 1)


def test_sizes_are_refused_before_they_are_allocated(saved, monkeypatch):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (2**40,)})
    with zipfile.ZipFile(saved, "a") as file:
        file.writestr("huge.npy", header.getvalue())
    with pytest.raises(InputError, match="claims more"):
        load_arrays(saved, "profile", 1)
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 10)
    with pytest.raises(InputError, match="limit"):
        load_arrays(saved, "profile", 1)
