import json

import numpy as np
import pytest

from fundusforge import InputError, Phantoms, phantoms
from fundusforge.generator.recipes.parameters import PARAMETERS
from fundusforge.generator.recipes.recipe import MAX_COMPONENTS, resolve

CUP = "disc.cup_ratio"
QUANTILES = (np.arange(2000) + 0.5) / 2000


@pytest.fixture
def recipe(tmp_path):
    def write(text, name="mine.toml"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


def draws(setting, key=CUP):
    parameter = PARAMETERS[key]
    checked = parameter.checked(setting)
    return np.array([parameter.draw(checked, quantile) for quantile in QUANTILES.tolist()])


@pytest.mark.parametrize(
    "text",
    [
        "[disc]\ncup_ratio = 0.5\n",
        "disc.cup_ratio = 0.5",
        '"disc.cup_ratio" = ".5"',
        '\ufeffdescription = "Mine"\r\n\r\n[Disc]\r\n  CUP_RATIO = 5e-1  # large\r\n',
    ],
)
def test_ways_to_write_a_key(recipe, text):
    (component,) = resolve(recipe(text), "hrf", None)
    assert (component.name, component.share, component.settings[CUP]) == ("mine", 1, 0.5)


def test_overrides_beat_the_population_which_beats_the_camera(recipe):
    path = recipe("camera.surround = 20\ncamera.jpeg_quality = 70")
    settings = resolve(path, "drive", {"camera.surround": "30", "eye.side": "Left"})[0].settings
    keys = "camera.surround", "camera.jpeg_quality", "camera.width_px", "eye.side"
    assert [settings[key] for key in keys] == [30, 70, 565, "left"]


def test_a_base_lends_its_settings_but_not_its_name(recipe):
    (component,) = resolve(recipe('base = "Diabetic_Severe"\nvessels.vein_scale = 2'), "hrf", None)
    severe = resolve("diabetic-severe", "hrf", None)[0].settings
    assert (component.name, component.settings) == ("mine", {**severe, "vessels.vein_scale": 2})


def test_mixtures_nest_and_find_files_beside_them(recipe):
    recipe('mix = [{population = "healthy"}, {population = "glaucoma", weight = 3}]', "inner.toml")
    path = recipe(
        """
        disc.cup_ratio = 0.2
        mix = [
            {population = "inner.toml", weight = 80},
            {population = "amd", weight = 20, disc.cup_ratio = 0.9},
        ]
        """
    )
    found = [(part.name, round(part.share, 9), part.settings[CUP]) for part in resolve(path, "hrf", None)]
    assert found == [("healthy", 0.2, 0.2), ("glaucoma", 0.6, 0.2), ("amd", 0.2, 0.9)]


def test_a_mixture_draws_its_populations_own_eyes(recipe):
    path = recipe(
        'mix = [{population = "myopic"}, {population = "glaucoma"}, {population = "amd", weight = 0}]'
    )
    mixed = list(phantoms(6, seed=1, population=path, camera="64x64"))
    assert {sample.population for sample in mixed} == {"myopic", "glaucoma"}
    alone = phantoms(6, seed=1, population=mixed[5].population, camera="64x64")[5]
    np.testing.assert_array_equal(mixed[5].image, alone.image)


def test_fixing_one_parameter_shifts_no_other():
    free, fixed = (
        phantoms(1, seed=4, camera="64x64", overrides=o)[0] for o in (None, {CUP: np.float32(0.75)})
    )
    assert fixed.parameters == {**free.parameters, CUP: 0.75}


def test_a_description_rebuilds_the_same_phantoms():
    original = phantoms(3, seed=1, population="screening", camera="drive")
    assert Phantoms.from_description(json.loads(json.dumps(original.description))) == original


@pytest.mark.parametrize(
    ("population", "camera", "credited"),
    [("healthy", "hrf", []), ("amd", "chase", ["CHASE_DB1"]), ("screening", "hrf", ["IDRiD"])],
)
def test_fitted_numbers_are_credited(population, camera, credited):
    sources = phantoms(1, population=population, camera=camera).description["sources"]
    assert [source["name"] for source in sources] == credited


def test_distributions_have_their_stated_moments():
    normal, uniform = draws({"normal": [0.5, 0.05]}), draws({"uniform": [0.2, 0.6]})
    assert (normal.mean(), normal.std()) == pytest.approx((0.5, 0.05), abs=1e-3)
    assert (uniform.min(), uniform.max()) == pytest.approx((0.2, 0.6), abs=1e-3)
    logs = np.log(draws({"lognormal": [0.3, 0.2]}))
    assert (logs.mean(), logs.std()) == pytest.approx((np.log(0.3), 0.2), abs=1e-3)


@pytest.mark.parametrize("name", ["normal", "lognormal"])
def test_wide_distributions_are_truncated_without_piling_up(name):
    values = draws({name: [0.9, 5]})
    assert PARAMETERS[CUP].low < values.min() and values.max() < PARAMETERS[CUP].high


def test_a_choice_may_hold_distributions():
    values = draws({"choice": [0.1, 0.2, {"uniform": [0.5, 0.9]}], "weights": [1, 0, 3]})
    assert (values == 0.1).mean() == 0.25 and 0.2 not in values
    assert np.quantile(values[values > 0.1], [0, 0.5, 1]) == pytest.approx([0.5, 0.7, 0.9], abs=1e-3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("disc.cup_raito = 0.5", r"disc\.cup_raito; the nearest is disc\.cup_ratio \(0\.05 to 0\.92\)"),
        ("", "is empty"),
        ("cup_ratio = 0.5", r"nearest is disc\.cup_ratio"),
        ("disc.cup_ratio = 1.5", r"disc\.cup_ratio: 1\.5 is impossible; the range is 0\.05 to 0\.92"),
        ("disc.cup_ratio = nan", "impossible"),
        (f"disc.cup_ratio = {10**400}", "impossible"),
        ("disc.cup_ratio = true", "impossible"),
        ("disc.cup_ratio = [0.2, 0.4]", "uniform"),
        ("disc.cup_ratio = {uniform = [0.2, 2]}", "2 is impossible"),
        ("disc.cup_ratio = {uniform = [0.6, 0.2]}", "above its high end"),
        ("disc.cup_ratio = {normal = [0.5, -1]}", "positive spread"),
        ("disc.cup_ratio = {gauss = [0.5, 0.1]}", "the forms are"),
        ("disc.cup_ratio = {choice = [0.2, {uniform = [0, 1]}]}", "0 is impossible"),
        ("disc.cup_ratio = {choice = [0.2], weights = [1, 2]}", "one weight for each"),
        ("disc.cup_ratio = 0.5\nDisc.cup_ratio = 0.6", "given twice"),
        ('eye.side = "both"', "left or right"),
        ("disc.cup_ratio = 0,5", "not valid TOML.*line 1"),
        ('mix = [{population = "healthy", weight = -1}]', "weights must be"),
        ("mix = []", "weights must be"),
        ("mix = [{weight = 1}]", "needs a population"),
        ('mix = [{population = "healthy", wieght = 1}]', "no parameter is called wieght"),
        ('mix = [{population = "diabetes"}]', "diabetes is neither a file nor one of.*diabetic"),
        ('base = "mine.toml"', "does it include itself"),
        ('base = "amd"\nmix = [{population = "healthy"}]', "both a base and"),
        ("mix = [" + '{population = "healthy"},' * (MAX_COMPONENTS + 1) + "]", "limit of"),
    ],
    ids=lambda text: text[:40],
)
def test_a_bad_recipe_is_named_with_its_cause(recipe, text, message):
    with pytest.raises(InputError, match=message) as error:
        resolve(recipe(text), "hrf", None)
    assert "mine.toml" in str(error.value)


def test_a_bad_override_writes_nothing(cli, tmp_path):
    result = cli("generate", tmp_path / "a.h5", "-n", 1, "--set", "lesions.microaneurisms=5")
    assert result.returncode == 2 and "lesions.microaneurysms (0 to 500)" in result.stderr
    assert not list(tmp_path.iterdir())
