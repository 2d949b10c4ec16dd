import json
import random
import uuid
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from fundusforge import InputError, export, import_dataset, open_dataset, phantoms, unblind, write_dataset
from fundusforge.datasets.export.blinding import is_guessable, read_key
from fundusforge.datasets.export.job import FORMATS
from fundusforge.datasets.formats.pictures import write_png
from fundusforge.datasets.observers import Observer, as_observed
from fundusforge.datasets.renaming import Renamed


def pixels(path):
    with Image.open(path) as picture:
        return np.array(picture)


def test_our_layout_imports_back(tmp_path, toys):
    export(toys(), tmp_path / "out", workers=1)
    read, written = import_dataset(tmp_path / "out", tmp_path / "a.h5", workers=1)[3], toys()[3]
    assert (read.id, read.um_per_px, read.population) == (written.id, written.um_per_px, written.population)
    np.testing.assert_array_equal(read.image, written.image)
    for name in ("vessels", "artery_vein", "disc", "cup", "fov", "coverage"):
        np.testing.assert_array_equal(getattr(read.truth, name), getattr(written.truth, name))


def test_the_drive_layout_has_drives_names_and_values(tmp_path, toys):
    export(toys(), tmp_path, format="drive", workers=1)
    np.testing.assert_array_equal(pixels(tmp_path / "test/images/02_test.tif"), toys()[1].image)
    truth = toys()[2].truth
    np.testing.assert_array_equal(
        pixels(tmp_path / "training/1st_manual/03_manual1.gif"), truth.vessels * 255
    )
    np.testing.assert_array_equal(pixels(tmp_path / "training/mask/03_training_mask.gif"), truth.fov * 255)
    np.testing.assert_array_equal(open_dataset(tmp_path)["03_training"].truth.vessels, truth.vessels)


@pytest.mark.parametrize(("name", "inner"), [("raw", "Dataset001_Fundusforge"), ("Dataset501_Eyes", "")])
def test_nnunet_gets_its_folder_name_and_consecutive_labels(tmp_path, toys, name, inner):
    export(toys(), tmp_path / name, format="nnunet", workers=1)
    folder = tmp_path / name / inner
    described = json.loads((folder / "dataset.json").read_text())
    assert (described["numTraining"], described["labels"]) == (4, {"background": 0, "vessel": 1})
    assert pixels(folder / "imagesTr/toy-1_0000.png").shape[2] == len(described["channel_names"])
    np.testing.assert_array_equal(pixels(folder / "labelsTr/toy-1.png"), toys()[1].truth.vessels)


def test_hugging_face_loads_its_image_folder(tmp_path, toys, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    datasets = pytest.importorskip("datasets", minversion="4")
    export(toys(), tmp_path / "out", format="huggingface", workers=1)
    row = datasets.load_dataset("imagefolder", data_dir=tmp_path / "out", cache_dir=tmp_path)["train"][2]
    assert (row["id"], row["eye"], row["avr"], row["fovea_x"]) == ("toy-2", "left", 0.75, 2.5)
    np.testing.assert_array_equal(row["image"], toys()[2].image)
    np.testing.assert_array_equal(row["vessels"], toys()[2].truth.vessels * 255)


def test_a_filled_folder_is_kept_and_a_failed_export_leaves_nothing(tmp_path, toys):
    with pytest.raises(KeyboardInterrupt):
        export(toys(fails_at=2), tmp_path / "out", blind=True, workers=1)
    assert not list(tmp_path.iterdir())
    (tmp_path / "notes.txt").touch()
    with pytest.raises(InputError, match="not an empty folder"):
        export(toys(), tmp_path, workers=1)


@pytest.mark.parametrize("format", FORMATS)
def test_a_blind_export_gives_nothing_away(tmp_path, toys, format):
    key = export(toys(), tmp_path / "out", format=format, blind=True, workers=1)
    assert key == tmp_path / "out.key.json"
    assert key.stat().st_mode & 0o077 == 0
    files = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    everything = b"".join(str(path.relative_to(tmp_path)).encode() + path.read_bytes() for path in files)
    for secret in (toys().seed, "toy-", "sant", "disc.size", "fovea"):
        assert secret.encode() not in everything
    assert sum(path.suffix in (".png", ".tif") for path in files) == 4


def test_the_key_restores_the_truth_under_the_blind_ids(tmp_path, toys):
    write_dataset(tmp_path / "a.h5", toys(20), workers=1)
    key = export(tmp_path / "a.h5", tmp_path / "out", blind=True, workers=1)
    shared, truth = open_dataset(tmp_path / "out"), unblind(tmp_path / "a.h5", key)
    assert list(truth.ids) == list(shared.ids)
    assert list(read_key(key).ids.values()) != toys(20).ids
    for photograph, sample in zip(shared, truth, strict=True):
        np.testing.assert_array_equal(photograph.image, sample.image)
        assert photograph.truth.vessels is None and sample.truth.vessels is not None
    with pytest.raises(InputError, match="another dataset"):
        unblind(toys(3), key)


def test_the_first_format_of_key_still_opens(toys):
    formats = Path(__file__).parents[1] / "frozen"
    truth = unblind(formats / "version-1.h5", formats / "key-1.json")
    np.testing.assert_array_equal(truth["b0123456789abcdef"].truth.vessels, toys()[0].truth.vessels)


def test_a_key_is_kept_apart_and_never_replaced(tmp_path, toys):
    with pytest.raises(InputError, match="private"):
        export(toys(), tmp_path / "out", blind=True, key=tmp_path / "out/key.json")
    (tmp_path / "out.key.json").write_text("{}")
    with pytest.raises(InputError, match="never replaced"):
        export(toys(), tmp_path / "out", blind=True)
    with pytest.raises(InputError, match="not a Fundusforge key"):
        read_key(tmp_path / "out.key.json")


def test_a_guessable_or_forgotten_seed_is_refused(tmp_path, toys):
    with pytest.raises(InputError, match="guessed"):
        export(toys(seed="42"), tmp_path / "out", blind=True)
    export(toys(seed="42"), tmp_path / "open", workers=1)
    with pytest.raises(InputError, match="not recorded"):
        export(tmp_path / "open", tmp_path / "out", blind=True)


@pytest.mark.parametrize(
    "seed",
    [0, 20270102, 2**64 - 59, 2**128 - 1, 10**40, "1234567890" * 4, "deadbeef" * 5, "my secret seed" * 4],
)
def test_short_patterned_and_worded_seeds_are_guessable(seed):
    assert is_guessable(str(seed))


def test_random_seeds_are_not():
    rng = random.Random(0)
    for number in (rng.getrandbits(128) for _ in range(2000)):
        assert not any(map(is_guessable, (str(number), hex(number), str(uuid.UUID(int=number)))))


def described(dataset, **description):
    return Renamed(dataset, range(len(dataset)), dataset.ids, description)


def test_patients_pixels_are_exported_only_when_asked_for(tmp_path, toys, cli):
    tiles = {"profile": {"real_tiles": True}}
    write_dataset(tmp_path / "a.h5", described(toys(), **tiles), workers=1)
    for data in (tmp_path / "a.h5", described(toys(), parts=[{}, {"parts": [tiles]}])):
        with pytest.raises(InputError, match="--allow-real-tiles"):
            export(data, tmp_path / "out")
    assert (
        cli("export", tmp_path / "a.h5", tmp_path / "out", "--allow-real-tiles", "--workers", 1).returncode
        == 0
    )


def test_observer_labels_change_the_vessels_alone(tmp_path, cli):
    eyes = phantoms(1, seed=0, camera="320x256")
    observed = described(eyes, observer=vars(Observer(1.5, 0, 1)))
    write_dataset(tmp_path / "a.h5", observed, workers=1)
    assert cli("export", tmp_path / "a.h5", tmp_path / "out", "--labels", "observer").returncode == 0
    read, exact = open_dataset(tmp_path / "out")[0], eyes[0]
    np.testing.assert_array_equal(read.truth.vessels, as_observed(observed)[0].truth.vessels)
    assert (read.truth.vessels != exact.truth.vessels).any()
    np.testing.assert_equal((read.image, read.truth.disc), (exact.image, exact.truth.disc))
    with pytest.raises(InputError, match="no observer"):
        export(described(eyes), tmp_path / "none", labels="observer")


def test_ignored_pixels_stay_ignored_for_nnunet_and_drive(tmp_path):
    labels = np.uint8([[0, 1, 255]]).repeat(20, 1).repeat(40, 0)
    write_png(tmp_path / "in/vessels/a.png", labels)
    for folder in ("images", "fov"):
        write_png(tmp_path / f"in/{folder}/a.png", np.full((40, 60, 3), 255, np.uint8))
    real = open_dataset(tmp_path / "in", codes="1=vessels,255=ignore")
    export(real, raw := tmp_path / "Dataset002_A", format="nnunet", workers=1)
    assert json.loads((raw / "dataset.json").read_text())["labels"]["ignore"] == 2
    assert np.array_equal(pixels(raw / "labelsTr/a.png"), np.minimum(labels, 2))
    export(real, tmp_path / "drive", format="drive", workers=1)
    assert np.array_equal(pixels(tmp_path / "drive/test/mask/01_test_mask.gif") > 0, labels < 255)
