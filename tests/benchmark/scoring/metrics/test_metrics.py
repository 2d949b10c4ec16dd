from itertools import permutations

import numpy as np
import pytest
from scipy import ndimage, stats
from scipy.ndimage import distance_transform_edt
from scipy.spatial.distance import cdist
from skimage.morphology import skeletonize
from sklearn import metrics

from fundusforge.benchmark.scoring.metrics import pixels, shapes
from fundusforge.benchmark.scoring.metrics.agreement import agreement
from fundusforge.benchmark.scoring.metrics.matching import match_pieces, match_points, pieces
from fundusforge.benchmark.scoring.metrics.pixels import Confusion, at_threshold, confusion, ranking


def blobs(seed, shape=(40, 57), smoothing=2):
    return ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), smoothing) > 0.05


@pytest.mark.parametrize("seed", range(3))
def test_counts_agree_with_scikit_learn(seed):
    truth, predicted, within = blobs(seed), blobs(seed) ^ blobs(seed + 10), ~blobs(seed + 20)
    counts, pair = confusion(truth, predicted, within), (truth[within], predicted[within])
    assert counts.dice == pytest.approx(metrics.f1_score(*pair), abs=1e-9)
    assert counts.iou == pytest.approx(metrics.jaccard_score(*pair), abs=1e-9)
    assert counts.mcc == pytest.approx(metrics.matthews_corrcoef(*pair), abs=1e-9)
    assert counts.sensitivity == pytest.approx(metrics.recall_score(*pair), abs=1e-9)
    assert counts.precision == pytest.approx(metrics.precision_score(*pair), abs=1e-9)
    assert counts.accuracy == pytest.approx(metrics.accuracy_score(*pair), abs=1e-9)
    assert 1 - counts.fpr == counts.specificity == pytest.approx(metrics.recall_score(*pair, pos_label=False))


@pytest.mark.parametrize(("dtype", "top"), [("u1", 255), ("u2", 65535), ("f4", 1), ("f8", 1e-9), ("f2", 1)])
def test_areas_under_curves_agree_with_scikit_learn(dtype, top, monkeypatch):
    monkeypatch.setattr(pixels, "_STRIP_PIXELS", 500)
    truth, within = blobs(0), ~blobs(1)
    scores = (top * np.clip(np.random.default_rng(2).normal(0.3 + 0.3 * truth, 0.3), 0, 1)).astype(dtype)
    ranks, pair = ranking(truth, scores, within), (truth[within], scores[within])
    assert ranks.roc_auc == pytest.approx(metrics.roc_auc_score(*pair), abs=1e-9)
    assert ranks.pr_auc == pytest.approx(metrics.average_precision_score(*pair), abs=1e-9)
    precision, recall, _ = metrics.precision_recall_curve(*pair)
    assert ranks.best_dice == pytest.approx((2 * precision * recall / (precision + recall + 1e-30)).max())


def test_empty_against_empty_is_right_and_against_something_is_wrong():
    for name in ("dice", "iou", "mcc", "sensitivity", "precision"):
        assert getattr(Confusion(0, 0, 0, 9), name) == 1
        assert getattr(Confusion(0, 0, 3, 6), name) == getattr(Confusion(0, 3, 0, 6), name) == 0
    empty = np.zeros((3, 4), bool)
    assert shapes.surface_distances(empty, empty) == (0, 0)
    assert shapes.surface_distances(~empty, empty) == (5, 5)


def test_the_threshold_means_the_same_for_bytes_and_floats():
    levels = np.arange(256, dtype=np.uint8)[None]
    for threshold in (0.2, 0.42, 0.5, 1.0):
        assert np.array_equal(at_threshold(levels, threshold), at_threshold(levels / 255, threshold))


def test_distances_agree_with_brute_force():
    masks = blobs(3), blobs(4)
    gaps = cdist(*(np.argwhere(mask & ~ndimage.binary_erosion(mask)) for mask in masks))
    directed = gaps.min(axis=0), gaps.min(axis=1)
    expected = np.concatenate(directed).mean(), max(np.percentile(each, 95) for each in directed)
    assert shapes.surface_distances(*masks) == pytest.approx(expected, abs=1e-9)
    inside = ndimage.distance_transform_edt(masks[0])[masks[0]]
    assert shapes.half_widths(masks[0], masks[0]) == pytest.approx(inside, abs=1e-9)


def test_cl_dice_follows_its_definition():
    truth, predicted = blobs(5), np.roll(blobs(5), 2, axis=1)
    skeletons = skeletonize(truth), skeletonize(predicted)
    expected = stats.hmean([predicted[skeletons[0]].mean(), truth[skeletons[1]].mean()])
    assert shapes.cl_dice(truth, skeletons[0], predicted, skeletons[1]) == pytest.approx(expected)


@pytest.mark.parametrize(("distance", "radius"), [(0, 1), (0.1, 0.5), (0.6, 1), (1.2, 1.7), (2.5, 1)])
def test_circle_overlap_agrees_with_integration(distance, radius):
    x = np.linspace(-4, 4, 400_001)
    heights = [np.sqrt(np.maximum(r**2 - (x - c) ** 2, 0)) for c, r in ((0, 1), (distance, radius))]
    expected = np.minimum(*heights).sum() / np.maximum(*heights).sum()
    assert shapes.circle_overlap(distance, 1, radius) == pytest.approx(expected, abs=1e-6)


def test_distance_to_a_line_is_to_its_segments():
    line = np.array([(0.0, 0), (10, 0), (10, 10)])
    assert shapes.distances_to_line(np.array([(5.0, 2), (13, 14), (-1, 0)]), line) == pytest.approx([2, 5, 1])


@pytest.mark.parametrize("seed", range(8))
def test_points_pair_as_the_best_of_all_assignments(seed):
    true, predicted = np.split(np.random.default_rng(seed).uniform(0, 10, (9, 2)), [4])
    gaps = cdist(true, predicted)
    options = [[d for d in gaps[range(4), order] if d <= 3] for order in permutations(range(5), 4)]
    best = min(options, key=lambda distances: (-len(distances), sum(distances)))
    pairs = match_points(true, predicted, 3)
    assert pairs.confusion == Confusion(len(best), 5 - len(best), 4 - len(best))
    assert gaps[pairs.true, pairs.predicted].sum() == pytest.approx(sum(best))


def test_one_blot_finds_at_most_one_lesion():
    truth, blot = np.zeros((2, 20, 30), bool)
    truth[2:5, 2:5] = truth[2:5, 7:10] = truth[15, 25] = blot[2:5, 2:10] = blot[18, 1] = True
    assert match_pieces(pieces(truth), pieces(blot), 0.1).confusion == Confusion(1, 1, 2)
    assert match_pieces(pieces(truth), pieces(truth | ~truth), 0.1).confusion == Confusion(0, 1, 3)


def test_agreement_follows_the_analysis_of_variance():
    random = np.random.default_rng(0)
    true = random.normal(100, 10, 30).round()
    table = np.column_stack([true, true + random.normal(5, 4, 30)])
    rows, columns = 2 * table.mean(axis=1).var(ddof=1), 30 * table.mean(axis=0).var(ddof=1)
    error = ((table - table.mean(axis=0) - table.mean(axis=1)[:, None] + table.mean()) ** 2).sum() / 29
    found, differences = agreement(*np.vstack([table, [1, np.nan]]).T), np.diff(table).ravel()
    assert found.count == 30
    assert found.icc == pytest.approx((rows - error) / (rows + error + 2 * (columns - error) / 30))
    assert found.spearman == pytest.approx(stats.spearmanr(table).statistic)
    assert found.upper_limit == pytest.approx(differences.mean() + 1.96 * differences.std(ddof=1))


@pytest.mark.parametrize("share", [0.0005, 0.02, 0.5])
def test_distances_are_exact_whether_near_or_far(share):
    random = np.random.default_rng(0)
    targets, points = random.random((90, 140)) < share, random.random((90, 140)) < 0.03
    targets[:, 70:] = targets[:, :9] = False
    assert shapes.distances_to(targets, points) == pytest.approx(distance_transform_edt(~targets)[points])
