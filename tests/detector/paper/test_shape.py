import numpy as np
import pytest

from fundusforge.detector.paper.shape import MODES, fit_shape_model, pose_through

rng = np.random.default_rng(0)
SHAPES = 200 + (rng.normal(size=(60, MODES)) @ rng.normal(0, 5, (MODES, 32))).reshape(60, 16, 2)


def test_parameters_are_standard_deviations_and_invert_the_model():
    model = fit_shape_model(SHAPES)
    parameters = np.array([model.parameters(shape) for shape in SHAPES])
    assert parameters.std(axis=0, ddof=1) == pytest.approx(1, abs=0.05)
    typical = np.abs(parameters).max(axis=1).argmin()
    assert model.shape(parameters[typical]) == pytest.approx(SHAPES[typical])


@pytest.mark.parametrize(("fovea", "eye"), [((400.0, 330.0), "left"), ((20.0, 250.0), "right")])
def test_a_pose_meets_disc_and_fovea_and_keeps_superior_up(fovea, eye):
    shape, disc = np.array([[100.0, 280], [300, 300], [200, 150]]), np.array([250.0, 290])
    pose = pose_through(shape, disc, np.array(fovea))
    posed = pose.to_view(shape)
    assert pose.eye == eye
    assert posed[:2] == pytest.approx(np.array([disc, fovea]))
    assert posed[2, 1] < posed[:2, 1].min()
    assert pose.to_model(posed) == pytest.approx(shape)
    seen, modelled = (np.angle(complex(*(points[2] - points[0]))) % np.pi for points in (posed, shape))
    assert pose.orientations_to_model(np.array([seen])) == pytest.approx(modelled)
