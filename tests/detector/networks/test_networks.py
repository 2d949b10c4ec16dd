import json
import os
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest

from fundusforge import InputError, TrainingStream, detect, phantoms
from fundusforge.detector.networks import specification
from fundusforge.detector.networks.runtime import load_network
from fundusforge.detector.networks.specification import LAYOUT, LESIONS, NETWORKS, VESSELS, Schedule
from fundusforge.detector.networks.training.examples import Examples
from fundusforge.detector.resources import BUNDLED
from fundusforge.parallel import ordered_map, threads

EYES = phantoms(4, seed="networks", camera="200x160")
TINY = replace(LAYOUT, field_px=120, canvas_px=128, crop_px=128, widths=(8, 8, 8, 8, 48), dilations=(1,))


@pytest.fixture
def torch():
    pytest.importorskip("onnxscript")
    return pytest.importorskip("torch")


@pytest.mark.parametrize("network", NETWORKS.values(), ids=NETWORKS)
def test_the_bundled_networks_learned_from_the_training_key_space(network):
    record = json.loads(load_network(network, None).get_modelmeta().custom_metadata_map["training"])
    assert record["data"]["training"] is True


def test_a_missing_damaged_or_other_network_is_named(tmp_path):
    for content, cause in (
        (None, "missing"),
        (b"words", "damaged"),
        ((BUNDLED / "vessels.onnx").read_bytes(), "not a Fundusforge"),
    ):
        if content:
            (tmp_path / "layout.onnx").write_bytes(content)
        with pytest.raises(InputError, match=rf"layout\.onnx is .*{cause}"):
            detect(EYES[0].image, networks=tmp_path)


def test_telemetry_is_off_before_the_runtime_loads():
    program = """if True:
        import os, sys
        def check(event, details):
            if event == "import" and details[0] == "onnxruntime":
                print(os.environ.get("ORT_DISABLE_TELEMETRY"))
        sys.addaudithook(check)
        from fundusforge.detector.networks import runtime
        runtime.load_network(runtime.LAYOUT, None)
    """
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    assert subprocess.check_output([sys.executable, "-c", program], env=environment).split() == [b"1"]


def test_a_worker_runs_its_network_on_one_thread(monkeypatch):
    def thread_count(_=None):
        return load_network(LAYOUT, None).get_session_options().intra_op_num_threads

    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(cv2, "getNumThreads", lambda: 64)  # as on macOS, where it ignores every limit
    assert thread_count() == threads()
    assert list(ordered_map(thread_count, [0], workers=1)) == [1]


def test_the_stream_needs_no_pytorch():
    item, sample = TrainingStream(EYES)[1], EYES[1]
    assert item["image"].shape == (3, 160, 200)
    assert (np.maximum(item["arteries"], item["veins"])[0] == sample.truth.vessels).all()
    assert (item["id"], item["grades"]["dr_grade"]) == (sample.id, 0)
    assert item["lesions"]["microaneurysm"].shape == (1, 160, 200)
    assert len(list(TrainingStream(EYES))) == 4


@pytest.mark.parametrize("start", ["fork", "spawn"])
@pytest.mark.filterwarnings("ignore:.*fork", "ignore:This DataLoader will create")
def test_loader_workers_give_each_phantom_once(torch, start):
    stream = TrainingStream(EYES)
    loader = torch.utils.data.DataLoader(stream, batch_size=2, num_workers=2, multiprocessing_context=start)
    np.testing.assert_array_equal(
        torch.cat([batch["image"] for batch in loader]), [item["image"] for item in stream]
    )


def test_reframing_moves_the_landmarks_with_the_picture(torch):
    from fundusforge.detector.networks.training.draws import Draws
    from fundusforge.detector.networks.training.framing import reframe_whole

    planes, points = Examples(phantoms(1, seed=0, camera="200x200", overrides={"view.centre": 0.3}), TINY)[0]
    draws = Draws(np.random.default_rng(0), 12, 128, torch.device("cpu"))
    planes, points = reframe_whole(
        torch.tensor(np.stack([planes] * 12)) / 255, torch.tensor(points), TINY, draws
    )
    discs = planes[:, specification.DISC].numpy()
    centroids = (
        np.einsum("byx,cyx->bc", discs, np.indices((128, 128))[::-1]) / discs.sum(axis=(1, 2))[:, None]
    )
    assert centroids == pytest.approx(points[:, 0].numpy(), abs=0.3)
    assert np.ptp(centroids[:, 0]) > 10


def test_an_interrupted_run_resumes_to_the_same_network(torch, tmp_path, monkeypatch):
    from fundusforge.detector.networks.training import loop as training

    tiny, schedule = (
        replace(VESSELS, field_px=120, canvas_px=128, crop_px=64, widths=(8,) * 5),
        Schedule(12, 2, 3),
    )
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(
        training,
        "to_onnx",
        lambda network, *_: b"".join(p.numpy().tobytes() for p in network.state_dict().values()),
    )

    def run(name, schedule=schedule, **options):
        training.train_network(EYES, tiny, tmp_path / name, schedule, workers=0, **options)
        return (tmp_path / name).read_bytes()

    with monkeypatch.context() as patch:
        step = training.Optimiser.step
        patch.setattr(training.Optimiser, "step", lambda *given: step(*given) if given[-1] < 0.4 else 1 / 0)
        with pytest.raises(ZeroDivisionError):
            run("broken")
    with pytest.raises(InputError, match="--resume"):
        run("broken")
    with pytest.raises(InputError, match="differs in: seed"):
        run("broken", Schedule(12, 2, 4), resume=True)
    assert run("broken", resume=True) == run("whole") != run("other", Schedule(12, 2, 4))
    assert not list(tmp_path.glob("*.checkpoint"))


def test_the_exported_network_says_what_pytorch_says_at_another_size_and_gives_its_weights_back(
    torch, tmp_path
):
    from fundusforge.detector.networks.training.architecture import Network
    from fundusforge.detector.networks.training.export import to_onnx
    from fundusforge.detector.networks.training.weights import load_weights, measure_normalisation

    torch.manual_seed(0)
    network, picture = Network(TINY), torch.rand(1, 4, 160, 192)
    again = Network(TINY)
    (tmp_path / "layout.onnx").write_bytes(to_onnx(network, TINY, {"seed": 7}, [picture]))
    outputs = load_network(TINY, tmp_path).run(None, {"picture": picture.numpy()})
    assert load_weights(again, tmp_path / "layout.onnx")["seed"] == 7
    measure_normalisation(again, picture)
    for exported, recovered, own in zip(outputs, again.eval()(picture), network(picture), strict=True):
        np.testing.assert_allclose(exported, own.detach(), atol=0.04)  # 8-bit arithmetic
        np.testing.assert_allclose(recovered.detach(), own.detach(), atol=0.04)  # 8-bit arithmetic
    with pytest.raises(InputError, match="other widths"):
        load_weights(Network(VESSELS), tmp_path / "layout.onnx")


def test_crops_for_the_lesion_network_fall_on_every_kind():
    eyes = phantoms(1, seed=0, camera="400x400", population="diabetic-moderate")
    planes, sites = Examples(eyes, LESIONS)[0]
    x, y = sites.clip(0, LESIONS.canvas_px - 1).astype(int).T
    hits = (planes[specification.FIRST_LESION :, y, x] > 127).sum(axis=1)
    assert (hits[:3] >= 7).all() and planes[specification.FIELD, y, x].mean() > 220


def test_a_folder_replaces_only_the_networks_that_it_holds(tmp_path):
    (tmp_path / "vessels.onnx").write_bytes((BUNDLED / "vessels.onnx").read_bytes())
    assert load_network(LAYOUT, tmp_path) is load_network(LAYOUT, None)
    assert load_network(VESSELS, tmp_path) is not load_network(VESSELS, None)
