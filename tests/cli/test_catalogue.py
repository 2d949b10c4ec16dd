from pathlib import Path

import pytest

from fundusforge.generator.recipes.catalogue import parameter_rows, populations
from fundusforge.generator.recipes.parameters import PARAMETERS
from fundusforge.generator.recipes.recipe import resolve

DOCS = Path(__file__).resolve().parents[2] / "docs"


def test_populations_are_listed_and_documented(cli):
    names = [line.split()[0] for line in cli("populations").stdout.splitlines()]
    assert names == list(populations())
    assert all(f"`{name}`" in (DOCS / "populations.md").read_text(encoding="utf-8") for name in names)


@pytest.mark.parametrize("name", populations())
def test_a_printed_recipe_is_the_same_population(cli, tmp_path, name):
    copy = tmp_path / f"{name}.toml"
    copy.write_text(cli("populations", name).stdout, encoding="utf-8")
    assert resolve(copy, "hrf", None) == resolve(name, "hrf", None)


def test_unknown_names_are_refused(cli):
    assert "glaucoma" in cli("populations", "glaucome").stderr
    assert cli("parameters", "xyzzy").returncode == 2


def test_every_parameter_is_listed_with_unit_default_and_range(cli):
    lines = cli("parameters").stdout.splitlines()
    assert [line.split()[0] for line in lines[::2]] == list(PARAMETERS)
    assert cli("parameters", "ATROPHY_MM").stdout.split() == [
        *("lesions.atrophy_mm", "=", "0"),
        *PARAMETERS["lesions.atrophy_mm"].meaning.split(),
        *("[0", "to", "4", "mm]"),
    ]


def test_printed_defaults_can_be_set():
    settings = resolve("healthy", "hrf", {row.key: row.default for row in parameter_rows()})[0].settings
    assert settings.keys() == PARAMETERS.keys()


def test_the_docs_hold_the_same_table(cli):
    page = (DOCS / "parameters.md").read_text(encoding="utf-8")
    assert page.endswith(cli("parameters", "--markdown").stdout), "run scripts/build_parameter_table.py"
