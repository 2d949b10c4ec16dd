import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from unittest.mock import MagicMock, Mock

import numpy as np
import pytest

from fundusforge import InputError, open_dataset, publish, unblind, verify, write_dataset
from fundusforge.benchmark.release import checking, publishing, realism
from fundusforge.benchmark.release.hub import licence_fields
from fundusforge.benchmark.release.recipe import bundled_recipes, read_recipe
from fundusforge.datasets.export.blinding import read_key
from fundusforge.generator import phantoms as phantoms_module

GUIDE = Path(__file__).parents[3] / "docs" / "publishing.md"
RECIPE = """
name = "tiny"
title = "A <b>tiny</b>: *one*"
version = "auto"
license = "cc-by-4.0"
authors = [{ name = "Müller, Zoë", orcid = "0000-0000-0000-0000" }, "A laboratory"]
samples_per_file = 2
[validation]
limit = 2
checks = ["noise"]
[splits.train]
n = 3
population = "mix.toml"
camera = "160x128"
[splits.test-a]
n = 3
camera = "160x128"
hidden = true
set.disc.diameter_mm = 1.987654
"""


def write_recipe(folder, text=RECIPE):
    mix = '[[mix]]\npopulation = "healthy"\nweight = 2\n[[mix]]\npopulation = "glaucoma"\nweight = 1'
    (folder / "mix.toml").write_text(mix)
    (folder / "recipe.toml").write_text(text, "utf-8")
    return folder / "recipe.toml"


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """A release that was interrupted after its hidden split's truth, and resumed."""
    folder = tmp_path_factory.mktemp("release")
    recipe = write_recipe(folder)

    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(publishing.blinding, "blind_copy", interrupt)
        publish(recipe, folder / "out", workers=1)
    assert not (folder / "out").exists()
    key = (folder / "out.private/test-a.key.json").read_bytes()
    with pytest.raises(InputError, match="--resume"):
        publish(recipe, folder / "out", workers=1)
    with pytest.raises(InputError, match="another recipe"):
        publish(write_recipe(folder, RECIPE.replace("n = 3", "n = 4")), folder / "out", resume=True)
    with pytest.raises(InputError, match=r"begun with its keys in .*out\.private"):
        publish(write_recipe(folder), folder / "out", resume=True, private=folder / "elsewhere")
    (folder / "out.private/test-a.key.json").unlink()
    with pytest.raises(InputError, match="is not the key"):
        publish(recipe, folder / "out", resume=True)
    (folder / "out.private/test-a.key.json").write_bytes(key)
    published = publish(write_recipe(folder), folder / "out", resume=True, workers=1)
    assert (published.private / "test-a.key.json").read_bytes() == key
    assert sorted(path.name for path in folder.iterdir()) == ["mix.toml", "out", "out.private", "recipe.toml"]
    return published


def test_the_checksums_cover_every_file_and_need_no_folder(published):
    files = list(published.folder.iterdir())
    assert all(path.is_file() for path in files)
    checked = subprocess.run(["sha256sum", "-c", "SHA256SUMS"], cwd=published.folder, capture_output=True)
    assert checked.returncode == 0
    assert checked.stdout.count(b": OK") == len(files) - 1 == checking.SMALL_FILES + 8 - 1


def test_the_root_opens_as_its_splits(published, cli):
    release = open_dataset(published.folder)
    assert {name: len(split) for name, split in release.splits.items()} == {"train": 3, "test-a": 3}
    assert release["train"].ids == open_dataset(published.folder / "train").ids
    assert release.to_dataframe().groupby("split").avr.size().to_dict() == {"train": 3, "test-a": 3}
    assert re.findall(r"split: (.*)\nsamples: 3", cli("info", published.folder).stdout) == ["test-a", "train"]
    outcome = cli("verify", published.folder, "--regenerate", 1, "--workers", 1)
    assert outcome.stdout == "6 samples checked, all intact, and 1 regenerated exactly\n"


def test_verify_names_the_files_of_a_release_that_are_changed_or_missing(published, tmp_path):
    copy = shutil.copytree(published.folder, tmp_path / "copy")
    (copy / "train-00001-of-00002.parquet").write_bytes(b"")
    for path in copy.glob("test-a-*.h5"):
        path.unlink()
    *missing, changed = verify(copy, workers=1).problems
    assert len(missing) == 2 and all("test-a" in line and "missing" in line for line in missing)
    assert "train-00001-of-00002.parquet does not match" in changed


@pytest.mark.filterwarnings("ignore")  # datasets leaves files to the collector
def test_hugging_face_loads_the_photographs_and_masks(published, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    datasets = pytest.importorskip("datasets", minversion="4")
    loaded = datasets.load_dataset(str(published.folder), cache_dir=str(tmp_path))
    row, sample = loaded["train"][2], open_dataset(published.folder / "train")[2]
    assert (row["id"], row["dr_grade"], row["population"]) == (sample.id, 0, sample.population)
    np.testing.assert_array_equal(row["image"], sample.image)
    np.testing.assert_array_equal(row["vessels"], sample.truth.vessels * 255)
    np.testing.assert_array_equal(row["cup"], sample.truth.cup * 255)
    for hidden in loaded["test_a"]:
        assert {column for column, cell in hidden.items() if cell is not None} == {"id", "image", "um_per_px"}


@pytest.mark.parametrize(
    ("spdx", "name"),
    [
        *(("ODbL-1.0", "odbl"), ("ODC-By-1.0", "odc-by"), ("PDDL-1.0", "pddl"), ("CC0-1.0", "cc0-1.0")),
        *(("GPL-3.0-or-later", "gpl-3.0"), ("CC-BY-NC-SA-4.0", "cc-by-nc-sa-4.0"), ("OGL-UK-3.0", "other")),
    ],
)
def test_licences_get_the_hubs_names(spdx, name):
    fields = licence_fields(spdx)
    assert fields["license"] == name
    assert ("license_name" in fields) == (name == "other")


def test_a_release_too_large_for_zenodo_is_refused_unless_it_is_not_meant_for_it(tmp_path, monkeypatch):
    huge = RECIPE.replace("n = 3", "n = 400000", 1).replace("per_file = 2", "per_file = 100000")
    with pytest.raises(InputError, match=r"about \d+ GB, and Zenodo takes 50 GB"):
        publish(write_recipe(tmp_path, huge), tmp_path / "out")
    monkeypatch.setattr(checking, "ZENODO_BYTES", 1)
    publish(write_recipe(tmp_path, 'archives = ["huggingface"]' + RECIPE), tmp_path / "out", workers=1)


@pytest.mark.parametrize(
    ("split", "claims"),
    [
        ("n = 10", True),
        ("n = 9", False),
        ('n = 10, population = "diabetic"', False),
        ('n = 10, camera = "drive"', False),
        ("n = 10, set.disc.cup_ratio = 0.8", False),
        ("n = 10, hidden = true", False),
    ],
)
def test_only_enough_eyes_like_the_real_ones_are_compared(tmp_path, monkeypatch, split, claims):
    text = f'name = "a"\nlicence = "MIT"\nauthors = ["A"]\nsplits.one = {{ {split} }}'
    contents = Mock(release=read_recipe(write_recipe(tmp_path, text)), labelled={"one": "its eyes"})
    monkeypatch.setattr(realism, "validate", validate := MagicMock())
    sentence, validation = realism.validate_release(contents, 1)
    assert (validation is not None, validate.called, "no claim" not in sentence) == (claims,) * 3


def test_the_datasheet_shows_the_figures_of_a_comparison(tmp_path, monkeypatch):
    monkeypatch.setattr(realism, "LEAST_EYES", 2)
    eyes = phantoms_module.phantoms(2, seed=5, camera="160x128")
    write_dataset(tmp_path / "real.h5", eyes, workers=1)
    text = RECIPE.replace("limit = 2", 'limit = 2\nreal = "real.h5"').replace('"mix.toml"', '"healthy"')
    publish(write_recipe(tmp_path, text), tmp_path / "out", workers=1)
    sheet = (tmp_path / "out/README.md").read_text("utf-8")
    assert "2 eyes of the split train were compared" in sheet and "### Noise" in sheet


def test_a_hidden_split_gives_nothing_away_and_its_key_restores_it(published):
    key = read_key(published.private / "test-a.key.json")
    everything = b"".join(path.read_bytes() for path in published.folder.rglob("*") if path.is_file())
    for secret in (key.description["seed"], "1.987654", *key.ids.values(), str(published.folder.parent)):
        assert secret.encode() not in everything
    public = open_dataset(published.folder / "test-a")
    assert {name for header in public.headers for name in header.contents["arrays"]} == {"image", "um_per_px"}
    assert set(public.ids) == set(key.ids)
    truth = unblind(published.private / "test-a", published.private / "test-a.key.json")[public.ids[2]]
    assert (truth.image == public[2].image).all()
    assert truth.parameters["disc.diameter_mm"] == 1.987654


def test_the_datasheet_has_figures_credit_and_text_as_text(published):
    sheet = (published.folder / "README.md").read_text("utf-8")
    for fact in (
        "Budai",
        "no claim of realism",
        "| train | glaucoma | Glaucoma",
        "| 33.3% | 1 |",
        "`vessels/ID.png`",
        "| train | dr\\_grade | 3 | 0 |",
        "tiny/train",
        "withheld",
        "The split sets other values.",
        "Müller, Zoë",
        r"# A \<b\>tiny\</b\>: \*one\*",
    ):
        assert fact in sheet
    cited = dict(
        line.split(": ", 1) for line in (published.folder / "CITATION.cff").read_text("utf-8").splitlines()
    )
    assert json.loads(cited["authors"])[0]["family-names"] == "Müller"
    assert json.loads(cited["license"]) == "CC-BY-4.0"


@pytest.mark.filterwarnings("ignore")  # mlcroissant's own libraries warn of deprecations
def test_mlcroissant_accepts_the_metadata_and_reads_its_records(published):
    mlcroissant = pytest.importorskip("mlcroissant")
    dataset = mlcroissant.Dataset(published.folder / "croissant.json")
    assert not dataset.metadata.ctx.issues.warnings
    assert [row["samples/split"] for row in dataset.records("samples")] == [b"train"] * 3 + [b"test-a"] * 3
    pictures = {row["pictures/id"].decode(): row for row in dataset.records("pictures")}
    sample = open_dataset(published.folder / "train")[0]
    np.testing.assert_array_equal(pictures[sample.id]["pictures/image"], sample.image)
    np.testing.assert_array_equal(pictures[sample.id]["pictures/disc"], sample.truth.disc * 255)
    assert len(pictures) == 6


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("hidden = true", 'seed = "tiny/train"', "share eyes"),
        ("hidden = true", "hidden = true\nseed = 2027", "could be guessed"),
        ("hidden = true", "hiden = true", "splits.test-a.hiden"),
        ("splits.test-a", 'splits."../test"', "should match pattern"),
        ("cc-by-4.0", "free", "SPDX"),
        ("n = 3", "n = 50", "106 files, and Zenodo takes 100"),
        ("splits.train", "splits.test_a", "differ only in - and _"),
        ('"noise"', '"nois"', "no check nois"),
        ('"noise"', '"patches"', "need validation.real"),
        ("n = 3", "n = 0", "splits.train.n"),
        ("diameter_mm", "diametre_mm", "Split test-a: .*diameter_mm"),
        ("limit = 2", 'split = "other"', "no such split"),
        ("limit = 2", 'real = "absent"', "absent: no such"),
        ("[validation]", "[validation", "not valid TOML"),
    ],
)
def test_a_bad_recipe_is_refused_before_anything_is_written(tmp_path, old, new, cause):
    recipe = write_recipe(tmp_path, RECIPE.replace(old, new))
    with pytest.raises(InputError, match=cause):
        publish(recipe, tmp_path / "out")
    assert {path.suffix for path in tmp_path.iterdir()} == {".toml"}


def test_real_tiles_must_be_asked_for_and_are_declared(tmp_path, monkeypatch):
    described = phantoms_module.Phantoms.description.fget

    def with_real_tiles(self):
        description = described(self)
        return {**description, "profile": {**description["profile"], "real_tiles": True}}

    monkeypatch.setattr(phantoms_module.Phantoms, "description", property(with_real_tiles))
    monkeypatch.setattr("fundusforge.benchmark.release.datasheet.validate_release", lambda *_: ("", None))
    with pytest.raises(InputError, match="--allow-real-tiles"):
        publish(write_recipe(tmp_path), tmp_path / "out")
    publish(write_recipe(tmp_path), tmp_path / "out", allow_real_tiles=True, workers=1)
    assert "contain real pixels" in (tmp_path / "out/README.md").read_text("utf-8")


@pytest.mark.parametrize(("name", "count"), [("benchmark-small", 200), ("benchmark-full", 2200)])
def test_the_standard_benchmarks_are_reproducible_by_name(name, count):
    assert name in bundled_recipes()
    first, second = (
        [release.phantoms(split) for split in release.splits] for release in map(read_recipe, [name] * 2)
    )
    assert first == second
    assert sum(map(len, first)) == count


def test_the_guides_commands_work(tmp_path, monkeypatch, cli):
    guide = GUIDE.read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("fundusforge.parallel._cores", lambda: 1)
    Path("release.toml").write_text(re.search(r"```toml\n(.*?)```", guide, re.DOTALL)[1])
    for command in re.findall(r"^fundusforge (.*)$", guide, re.MULTILINE):
        outcome = cli(*shlex.split(command))
        assert outcome.returncode == 0, outcome.stderr
    assert Path("report/report.html").is_file() and Path("challenge.key.json").is_file()


def test_an_automatic_version_follows_the_pixels(tmp_path, monkeypatch):
    text = 'name = "a"\nversion = "auto"\nlicence = "MIT"\nauthors = ["A"]\n'
    text += 'splits.one = { n = 1, camera = "160x128" }'

    def version(name):
        folder = publish(write_recipe(tmp_path, text), tmp_path / name, workers=1).folder
        return json.loads((folder / "croissant.json").read_text())["version"]

    first, draw = version("first"), phantoms_module.Phantoms.sample
    assert first == version("again") and first.startswith(f"{phantoms_module.REVISION}.0.0+")

    def one_pixel_changed(self, index):
        sample = draw(self, index)
        sample.image[64, 80, 0] ^= 1
        return sample

    monkeypatch.setattr(phantoms_module.Phantoms, "sample", one_pixel_changed)
    assert version("changed") != first
    assert {read_recipe(name).version for name in bundled_recipes()} == {"auto"}
