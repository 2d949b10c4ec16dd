import numpy as np

from fundusforge.benchmark.stress import retakes
from fundusforge.benchmark.stress.design import Design
from fundusforge.benchmark.stress.factors import chosen_factors
from fundusforge.datasets.types import layers_of


def design(factors, eyes=1):
    return Design(eyes, "0", "96x80", "diabetic", {}, None, chosen_factors(factors), ())


def test_a_retake_is_the_very_phantom_that_is_drawn_afresh():
    levels = design(["all", "optics.blur_um=5,60"]).levels
    taken = [own[-1] for own in levels.values() if isinstance(own[-1].samples, retakes.Retakes)]
    assert len(taken) > 15
    for condition in taken:
        quick, fresh = condition.samples[0], condition.phantoms[0]
        assert np.array_equal(quick.image, fresh.image), condition.overrides
        np.testing.assert_equal(layers_of(quick.truth), layers_of(fresh.truth))
        assert (quick.id, quick.parameters, quick.truth.grades) == (
            fresh.id,
            fresh.parameters,
            fresh.truth.grades,
        )


def test_an_eye_is_painted_once_for_all_its_optical_levels(monkeypatch):
    painted, paint_eye = [], retakes.paint_eye
    monkeypatch.setattr(retakes, "paint_eye", lambda *given: painted.append(1) or paint_eye(*given))
    retakes.forget()
    for condition, eye in design(["haze", "noise", "jpeg"], eyes=2).order()[2:]:
        condition.samples[eye]
    assert len(painted) == 2
