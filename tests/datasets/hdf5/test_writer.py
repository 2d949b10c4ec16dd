import resource
import time

import pytest

from fundusforge import InputError, open_dataset, write_dataset
from fundusforge.datasets.hdf5 import writer as hdf5_writer
from fundusforge.datasets.hdf5.reader import journal_of


@pytest.fixture
def interrupted(tmp_path, toys):
    """A file of five samples, stopped after three."""
    with pytest.raises(KeyboardInterrupt):
        write_dataset(tmp_path / "a.h5", toys(5, fails_at=3), workers=1)
    return tmp_path / "a.h5"


def test_an_unfinished_file_does_not_open(interrupted):
    assert not interrupted.exists()
    with pytest.raises(InputError, match="unfinished"):
        open_dataset(interrupted)


def test_resuming_keeps_finished_samples_and_leaves_one_file(interrupted, toys, assert_same):
    write_dataset(interrupted, toys(5, fails_at=1), resume=True, workers=1)  # 1 is not drawn again
    assert_same(open_dataset(interrupted), toys(5))
    write_dataset(interrupted, toys(5, fails_at=4), resume=True, workers=1)  # nothing is
    assert list(interrupted.parent.iterdir()) == [interrupted]


def test_parts_cut_short_by_a_power_failure_are_drawn_again(interrupted, toys, assert_same):
    first, second, _ = sorted(journal_of(interrupted).folder.glob("*.part"))
    first.write_bytes(b"")
    second.write_bytes(second.read_bytes()[:-99] + bytes(99))
    write_dataset(interrupted, toys(5), resume=True, workers=1)
    assert_same(open_dataset(interrupted), toys(5))


def test_unfinished_work_is_not_mixed_or_dropped_unasked(interrupted, toys, assert_same, monkeypatch):
    with pytest.raises(InputError, match="--resume"):
        write_dataset(interrupted, toys(5), workers=1)
    with pytest.raises(InputError, match=r"another .*seed"):
        write_dataset(interrupted, toys(5, seed="11"), resume=True, workers=1)
    with pytest.raises(InputError, match=r"another .*total"):
        write_dataset(interrupted, toys(6), resume=True, workers=1)
    monkeypatch.setattr(hdf5_writer, "version", lambda name: "0")
    with pytest.raises(InputError, match="numpy"):
        write_dataset(interrupted, toys(5), resume=True, workers=1)
    assert len(list(journal_of(interrupted).folder.glob("*.part"))) == 3
    write_dataset(interrupted, toys(5, seed="11"), overwrite=True, workers=1)
    assert_same(open_dataset(interrupted), toys(5, seed="11"))


def test_an_existing_file_stays_until_its_replacement_is_whole(tmp_path, toys, assert_same):
    path = tmp_path / "a.h5"
    write_dataset(path, toys(2), workers=1)
    for options in ({}, {"resume": True}):
        with pytest.raises(InputError, match="--overwrite"):
            write_dataset(path, toys(3), workers=1, **options)
    with pytest.raises(KeyboardInterrupt):
        write_dataset(path, toys(3, fails_at=2), overwrite=True, workers=1)
    assert_same(open_dataset(path), toys(2))
    write_dataset(path, toys(3, fails_at=0), overwrite=True, resume=True, workers=1)
    assert_same(open_dataset(path), toys(3))


def test_a_second_writer_is_refused(interrupted, toys):
    with (
        journal_of(interrupted).locked(),
        pytest.raises(InputError, match=r"Another process is writing .*a\.h5"),
    ):
        write_dataset(interrupted, toys(5), overwrite=True, workers=1)
    assert journal_of(interrupted).has_parts()


@pytest.mark.parametrize("room", range(380_000, 440_000, 7_000))
def test_a_full_disk_loses_nothing(tmp_path, toys, assert_same, room):
    path, limits = tmp_path / "a.h5", resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(OSError, match=r"a\.h5 is unfinished: .*File too large.*--resume"):
            write_dataset(path, toys(12), workers=1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not path.exists()
    write_dataset(path, toys(12, fails_at=1), resume=True, workers=1)
    assert_same(open_dataset(path), toys(12))


def test_too_many_samples_are_refused_at_once(tmp_path, toys):
    class Endless(toys):
        def __len__(self):
            return 10**12

    with pytest.raises(InputError, match="at most 1,000,000"):
        write_dataset(tmp_path / "a.h5", Endless())


def test_a_file_records_no_time_so_that_equal_content_gives_equal_bytes(tmp_path, toys):
    write_dataset(tmp_path / "a.h5", toys(2), workers=1)
    time.sleep(1.05)  # HDF5 counts in seconds.
    write_dataset(tmp_path / "b.h5", toys(2), workers=1)
    assert (tmp_path / "a.h5").read_bytes() == (tmp_path / "b.h5").read_bytes()
