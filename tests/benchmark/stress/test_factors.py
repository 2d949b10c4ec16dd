import numpy as np
import pytest

from fundusforge import InputError
from fundusforge.benchmark.stress.design import Design, chosen_populations
from fundusforge.benchmark.stress.factors import chosen_factors
from fundusforge.generator.recipes.catalogue import populations


def from_text(tmp_path, text):
    (tmp_path / "mine.toml").write_text(text, encoding="utf-8")
    return chosen_factors([tmp_path / "mine.toml"])


def test_the_default_study_is_whole_and_draws_no_picture_twice():
    factors = chosen_factors(["all"])
    design = Design(30, "0", "drive", "healthy", {}, None, factors, chosen_populations(["all"]))
    assert len(factors) >= 12
    assert all(len(factor.levels) >= 4 for factor in factors)
    assert set(design.populations) == set(populations())
    assert design.levels["haze"][0].identity == design.populations["healthy"].identity
    assert len(design.conditions) < len(design.populations) + 5 * len(factors)


@pytest.mark.parametrize("seed", range(10))
def test_weights_average_a_curve_over_the_real_world_range(tmp_path, seed):
    rng = np.random.default_rng(seed)
    levels, curve = np.sort(rng.uniform(-90, 90, 5)), rng.random(5)
    span, way = np.sort(rng.uniform(levels[0], levels[-1], 2)), rng.choice([1, -1])
    text = f'[a]\nkey="view.rotation_deg"\nlevels={levels[::way].tolist()}\nreal_world={span.tolist()}'
    (factor,) = from_text(tmp_path, text)
    slow = np.interp(np.linspace(*span, 100_001), levels, curve).mean()
    assert factor.weights() @ curve[::way] == pytest.approx(slow, abs=1e-4)


def test_other_keys_go_with_the_levels(tmp_path):
    text = '[a]\nkey="optics.haze"\nlevels=[0,0.5]\nwith={"optics.dust"=[1,2],"optics.flare"=1}'
    assert from_text(tmp_path, text)[0].settings[1] == {
        "optics.haze": 0.5,
        "optics.dust": 2,
        "optics.flare": 1,
    }
    text = '[a]\nkey="optics.haze"\nlevels=[0,0.5]\nwith.optics.dust=[1,2]'
    assert from_text(tmp_path, text)[0].settings[1] == {"optics.haze": 0.5, "optics.dust": 2}


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ("hase", "none of all, defocus"),
        ("optics.hase=0,0.5", "nearest is optics.haze"),
        ("optics.haze=0,7", "range is 0 to"),
        ("optics.haze=0.5", "two or more"),
        ("optics.haze=0,thick", "must be numbers"),
        ("optics.haze=0,nan", "all rise or all fall"),
        ("optics.haze=0,0.5,0.2", "all rise or all fall"),
    ],
)
def test_a_bad_choice_names_its_cause(choice, message):
    with pytest.raises(InputError, match=message):
        chosen_factors([choice])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no factor"),
        ('key="optics.haze"', "a factor is a table"),
        ('[a]\nkey="optics.haze"\nlevels=[0,0.5]\nrange=[0,1]', "a factor is a table"),
        ('[a]\nkey="optics.haze"\nlevels=[0,0.5]\nreal_world=[0,0.9]', "within the levels"),
        ('[a]\nkey="optics.haze"\nlevels=[0,0.5]\nwith={"optics.dust"=[1]}', "one for each level"),
    ],
)
def test_a_bad_file_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=f"mine.toml.*{message}"):
        from_text(tmp_path, text)


def test_too_large_a_study_is_refused():
    with pytest.raises(InputError, match="limit is 200,000"):
        Design(100_000, "0", "drive", "healthy", {}, None, chosen_factors(["haze"]), ())
