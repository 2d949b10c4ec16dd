import json
import pickle
import zlib
from dataclasses import asdict, fields, replace
from pathlib import Path

import h5py
import numpy as np
import pytest

from fundusforge import InputError, Sample, Truth, open_dataset, verify, write_dataset
from fundusforge.datasets.hdf5.arrays import LIBVER, text, write_arrays
from fundusforge.datasets.hdf5.reader import open_hdf5
from fundusforge.datasets.hdf5.samples import to_arrays
from fundusforge.datasets.hdf5.shards import Shard

FROZEN = Path(__file__).parents[1] / "frozen"


@pytest.fixture
def path(tmp_path, toys):
    write_dataset(tmp_path / "toys.h5", toys(), workers=1)
    return tmp_path / "toys.h5"


def test_every_part_of_a_sample_comes_back(path, toys):
    written, read = toys()[2], open_hdf5(path)["toy-2"]
    assert all(getattr(written.truth, field.name) is not None for field in fields(Truth))
    np.testing.assert_equal(asdict(read), asdict(written))
    assert read.truth.vessels.dtype == read.truth.lesions["drusen"].dtype == bool
    np.testing.assert_equal(asdict(open_hdf5(path).photograph(2)), asdict(written.photograph))


def test_the_first_format_still_opens(toys):
    np.testing.assert_equal(asdict(open_hdf5(FROZEN / "version-1.h5")[0]), asdict(toys()[0]))


@pytest.mark.parametrize("shape", [(1, 1), (292, 584), (293, 601), (700, 5)])
def test_plain_h5py_reads_what_we_do_at_any_size(tmp_path, toys, shape):
    write_dataset(tmp_path / "a.h5", toys(1, shape=shape), workers=1)
    with h5py.File(tmp_path / "a.h5") as file:
        group = file["samples"][file["ids"][0]]
        checksums = json.loads(group.attrs["crc32"])
        for name, array in to_arrays(toys(1, shape=shape)[0]).items():
            assert np.asarray(group[name][...]).tobytes() == array.tobytes()
            assert zlib.crc32(array.tobytes()) == checksums[name]
        assert group["image"].compression == "gzip"
        assert group["lesions/haemorrhage"].id.get_storage_size() == 0
    np.testing.assert_array_equal(open_hdf5(tmp_path / "a.h5")[0].image, toys(1, shape=shape)[0].image)


def test_sizes_and_truth_may_differ_between_samples(tmp_path, toys, assert_same):
    class Mixed(toys):
        def sample(self, index):
            bare = Sample("toy-1", np.full((9, 7, 3), 5, np.uint8), Truth())
            return bare if index else super().sample(0)

    write_dataset(tmp_path / "a.h5", Mixed(2), workers=1)
    read = open_hdf5(tmp_path / "a.h5")
    assert_same(read, Mixed(2))
    assert read[1].truth == Truth()
    assert read.headers[0].contents["sizes"] == {"44x30": 1, "7x9": 1}


def test_workers_receive_no_list_of_ids(path):
    dataset = open_hdf5(path)
    assert dataset.ids[-1] == "toy-3"
    assert b"toy-3" not in pickle.dumps(dataset)
    assert pickle.loads(pickle.dumps(dataset))[-1].id == "toy-3"


@pytest.mark.parametrize("numbers", [(2, 0, 1), (3, 2, 1)])
def test_shards_open_as_one_dataset(tmp_path, toys, assert_same, numbers):
    paths = [tmp_path / f"{number}.h5" for number in numbers]
    for number, shard in zip(numbers, paths, strict=True):
        write_dataset(shard, toys(7), shard=Shard.parse(f"{number}/3"), workers=1)
    assert_same(open_hdf5(paths), toys(7))
    assert open_dataset(tmp_path).description == toys().description
    with pytest.raises(InputError, match="shard 2/3 is missing"):
        open_hdf5([shard for shard in paths if shard.name != "2.h5"])
    with pytest.raises(InputError, match="same samples"):
        open_hdf5([*paths, paths[0]])
    for shard in paths[1:]:
        shard.unlink()
    assert len(open_dataset(paths[0])) < 7
    with pytest.raises(InputError, match="is missing"):
        open_dataset(tmp_path)


@pytest.mark.parametrize("shard", ["4/3", "1/0", "-1/3", "2", "a/b"])
def test_a_bad_shard_is_refused(shard):
    with pytest.raises(InputError, match="I/N"):
        Shard.parse(shard)


def test_verify_names_the_damaged_sample_and_no_other(path, cli):
    with h5py.File(path) as file:
        chunk = file["samples/toy-2/image"].id.get_chunk_info(1)
    assert cli("verify", path, "--workers", 1).returncode == 0
    content = bytearray(path.read_bytes())
    content[chunk.byte_offset + chunk.size - 1] ^= 1
    path.write_bytes(content)
    outcome = cli("verify", path, "--workers", 1)
    assert outcome.returncode == 1
    assert [f"toy-{index}" in outcome.stderr for index in range(4)] == [False, False, True, False]


def test_no_flipped_bit_is_read_as_other_data(tmp_path, toys, assert_same):
    intact, path = (FROZEN / "version-1.h5").read_bytes(), tmp_path / "flipped.h5"
    rng, refused = np.random.default_rng(0), 0
    for position in rng.choice(np.flatnonzero(np.frombuffer(intact, np.uint8)), 150):
        content = bytearray(intact)
        content[position] ^= 1 << rng.integers(8)
        path.write_bytes(content)
        try:
            assert_same(open_hdf5(path), toys(1))
        except InputError:
            refused += 1
    assert refused > 100


def test_an_edit_or_a_deletion_is_found(path):
    with h5py.File(path, "r+") as file:
        file["samples/toy-0/vessels"][0, 0] ^= 1
        del file["samples/toy-3/graph/widths"]
    first, last = verify(path, workers=1).problems
    assert "toy-0 is damaged: the checksum of vessels" in first
    assert "toy-3 is damaged: graph/widths is missing" in last


def test_truncated_foreign_and_newer_files_are_told_apart(path, tmp_path):
    (tmp_path / "cut.h5").write_bytes(path.read_bytes()[:-100])
    (tmp_path / "empty.h5").touch()
    h5py.File(tmp_path / "foreign.h5", "w").close()
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 2
    causes = {
        "cut": "truncated",
        "empty": "not a dataset",
        "foreign": "not a Fundusforge",
        "toys": "version 2",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=rf"{name}\.h5 .*{cause}"):
            open_hdf5(tmp_path / f"{name}.h5")


@pytest.mark.parametrize("name", ["ids", "header", "samples", "samples/toy-0", "samples/toy-0/graph"])
def test_links_are_not_followed(path, tmp_path, name):
    (tmp_path / "other.h5").write_bytes(path.read_bytes())
    with h5py.File(path, "r+") as file:
        del file[name]
        file[name] = h5py.ExternalLink(str(tmp_path / "other.h5"), name)
    with pytest.raises(InputError, match="link"):
        open_hdf5(path)[0]


@pytest.mark.parametrize("storage", ["external", "virtual", "lzf", "huge"])
def test_other_storage_is_refused(path, tmp_path, storage):
    (tmp_path / "other.h5").write_bytes(path.read_bytes())
    name, shape = "samples/toy-0/image", (30, 44, 3)
    with h5py.File(path, "r+") as file:
        del file[name]
        if storage == "virtual":
            layout = h5py.VirtualLayout(shape, "u1")
            layout[...] = h5py.VirtualSource(tmp_path / "other.h5", name, shape)
            file.create_virtual_dataset(name, layout)
        elif storage == "external":
            file.create_dataset(name, shape, "u1", external=tmp_path / "other.h5")
        elif storage == "lzf":
            file.create_dataset(name, shape, "u1", compression="lzf")
        else:
            file.create_dataset(name, (10**6, 10**6, 3), "u1", chunks=shape)
    with pytest.raises(InputError, match={"lzf": "filter", "huge": "limit"}.get(storage, "external files")):
        open_hdf5(path).photograph(0)


def test_an_id_cannot_lead_out_of_a_folder(path):
    with h5py.File(path, "r+") as file:
        file["ids"][0] = b"../up"
    with pytest.raises(InputError, match="cannot serve"):
        open_hdf5(path)[0]


@pytest.mark.parametrize(
    ("name", "array"),
    [
        ("graph/offsets", np.int32([0, 2, 4, 99])),
        ("graph/nodes", np.full((3, 2), 2**30, np.int32)),
        ("landmarks/points", np.zeros((3, 2))),
        ("landmarks/eye", text("both")),
        ("vessels", np.ones((2, 2), np.uint8)),
        ("lesions/..", np.ones((30, 44), np.uint8)),
    ],
)
def test_impossible_content_is_refused_despite_its_checksum(path, toys, name, array):
    with h5py.File(path, "r+", libver=LIBVER) as file:
        del file["samples/toy-0"]
        write_arrays(file.create_group("samples/toy-0"), {**to_arrays(toys()[0]), name: array})
    with pytest.raises(InputError, match="toy-0 is damaged"):
        open_hdf5(path)[0]


def test_a_sample_that_could_not_be_read_back_is_not_written(tmp_path, toys):
    class Grey(toys):
        def sample(self, index):
            return replace(super().sample(index), image=np.zeros(self.shape, np.uint8))

    with pytest.raises(InputError, match="toy-0 cannot be stored"):
        write_dataset(tmp_path / "a.h5", Grey(), workers=1)
    assert not list(tmp_path.iterdir())
