import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from fundusforge import InputError, open_dataset, publish, unblind
from fundusforge.benchmark.release import publishing
from fundusforge.benchmark.release.recipe import bundled_recipes, read_recipe
from fundusforge.datasets.export.blinding import read_key
from fundusforge.generator import phantoms as phantoms_module

GUIDE = Path(__file__).parents[3] / "docs" / "publishing.md"
RECIPE = """
name = "tiny"
title = "A <b>tiny</b>: *one*"
license = "cc-by-4.0"
authors = [{ name = "Müller, Zoë", orcid = "0000-0000-0000-0000" }, "A laboratory"]
samples_per_file = 2
[validation]
limit = 2
checks = ["noise"]
[splits.train]
n = 3
camera = "160x128"
[splits.test]
n = 3
camera = "160x128"
hidden = true
set.disc.diameter_mm = 1.987654
"""


def write_recipe(folder, text=RECIPE):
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
    key = (folder / "out.private/test.key.json").read_bytes()
    with pytest.raises(InputError, match="--resume"):
        publish(recipe, folder / "out", workers=1)
    with pytest.raises(InputError, match="another recipe"):
        publish(write_recipe(folder, RECIPE.replace("n = 3", "n = 4")), folder / "out", resume=True)
    published = publish(write_recipe(folder), folder / "out", resume=True, workers=1)
    assert (published.private / "test.key.json").read_bytes() == key
    assert sorted(path.name for path in folder.iterdir()) == ["out", "out.private", "recipe.toml"]
    return published


def test_the_checksums_cover_every_file(published):
    files = [path for path in published.folder.rglob("*") if path.is_file()]
    checked = subprocess.run(["sha256sum", "-c", "SHA256SUMS"], cwd=published.folder, capture_output=True)
    assert checked.returncode == 0
    assert checked.stdout.count(b": OK") == len(files) - 1 == 9


def test_a_hidden_split_gives_nothing_away_and_its_key_restores_it(published):
    key = read_key(published.private / "test.key.json")
    everything = b"".join(path.read_bytes() for path in published.folder.rglob("*") if path.is_file())
    for secret in (key.description["seed"], "1.987654", *key.ids.values(), str(published.folder.parent)):
        assert secret.encode() not in everything
    public = open_dataset(published.folder / "test")
    assert {name for header in public.headers for name in header.contents["arrays"]} == {"image", "um_per_px"}
    assert set(public.ids) == set(key.ids)
    truth = unblind(published.private / "test", published.private / "test.key.json")[public.ids[2]]
    assert (truth.image == public[2].image).all()
    assert truth.parameters["disc.diameter_mm"] == 1.987654


def test_the_datasheet_has_figures_credit_and_text_as_text(published):
    sheet = (published.folder / "README.md").read_text("utf-8")
    for fact in (
        "Budai",
        "### Noise",
        "tiny/train",
        "withheld",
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
    assert [row["samples/split"] for row in dataset.records("samples")] == [b"train"] * 3 + [b"test"] * 3


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("hidden = true", 'seed = "tiny/train"', "share eyes"),
        ("hidden = true", "hidden = true\nseed = 2027", "could be guessed"),
        ("hidden = true", "hiden = true", "splits.test.hiden"),
        ("splits.test", 'splits."../test"', "should match pattern"),
        ("cc-by-4.0", "free", "SPDX"),
        ("n = 3", "n = 0", "splits.train.n"),
        ("diameter_mm", "diametre_mm", "Split test: .*diameter_mm"),
        ("limit = 2", 'split = "other"', "no such split"),
        ("limit = 2", 'real = "absent"', "absent: no such"),
        ("[validation]", "[validation", "not valid TOML"),
    ],
)
def test_a_bad_recipe_is_refused_before_anything_is_written(tmp_path, old, new, cause):
    recipe = write_recipe(tmp_path, RECIPE.replace(old, new))
    with pytest.raises(InputError, match=cause):
        publish(recipe, tmp_path / "out")
    assert list(tmp_path.iterdir()) == [recipe]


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


@pytest.mark.parametrize(("name", "count"), [("benchmark-small", 200), ("benchmark-full", 2100)])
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
