"""A classifier that tries to tell real patches from synthetic ones, and its real-against-real control.

It is the sum of the log odds of a logistic regression and of gradient-boosted trees. People, not patches
or eyes, are dealt into the folds and resampled. Patches are only ranked against others of their own test
fold, since scores from different fits share no scale.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from fundusforge.benchmark.realism.measures.patches import PATCH_KINDS
from fundusforge.benchmark.realism.records import MeasuredPicture
from fundusforge.benchmark.realism.rows import Row, SideValue, person_numbers
from fundusforge.benchmark.scoring.statistics import interval, resampled
from fundusforge.parallel import ordered_map

MAX_AUC = 0.75
DRAWS, FOLDS = 20, 4
LEAST_PEOPLE = 2  # on each side: one to learn from and one to test
OUTLIER_SDS = 5.0  # standardised features are clipped here
REGRESSION = {"C": 0.1, "max_iter": 500, "class_weight": "balanced"}
BOOSTING = {
    "max_iter": 50,
    "learning_rate": 0.2,
    "max_depth": 3,
    "max_bins": 32,
    "max_features": 0.3,
    "early_stopping": False,
    "random_state": 0,
}


@dataclass(frozen=True)
class Tell:
    """How well one feature alone separates the two sides: its AUC, from 0.5 to 1, and its distributions."""

    kind: str
    feature: str
    auc: float
    real_mean: float
    real_sd: float
    phantom_mean: float
    phantom_sd: float


@dataclass(frozen=True)
class _Contest:
    """(N, F) features, (N,) each patch's person, and which people are phantoms.

    Without ``synthetic`` it is a control: every draw calls a random half of the people phantoms.
    """

    features: np.ndarray
    people: np.ndarray
    synthetic: np.ndarray | None = None


def patch_rows(
    real: Sequence[MeasuredPicture],
    phantoms: Sequence[MeasuredPicture],
    *,
    draws: int = DRAWS,
    workers: int | None = None,
) -> list[Row]:
    """For each kind of patch the cross-validated AUC, with the control's as the real side's value."""
    contests = {}
    for kind in PATCH_KINDS:
        (features, people), (other_features, others) = _stack(real, kind), _stack(phantoms, kind)
        count, other_count = len(np.unique(people)), len(np.unique(others))
        if count >= 2 * LEAST_PEOPLE:
            contests[kind, "control"] = _Contest(features, people)
        if min(count, other_count) >= LEAST_PEOPLE:
            contests[kind, "test"] = _Contest(
                np.concatenate([features, other_features]),
                np.concatenate([people, others + count]),
                np.arange(count + other_count) >= count,
            )
    jobs = [(key, draw) for key in contests for draw in range(draws)]
    tallies = list(
        ordered_map(partial(_run, contests), jobs, workers=workers, progress="Classifying patches")
    )
    aucs = {
        key: _auc(np.sum(tallies[number * draws : (number + 1) * draws], axis=0), contest)
        for number, (key, contest) in enumerate(contests.items())
    }
    rows = []
    for kind in PATCH_KINDS:
        control, auc = (aucs.get((kind, part), SideValue()) for part in ("control", "test"))
        rows.append(
            Row("patches", f"auc_{kind}", f"{kind.title()} patches", control, auc, "AUC", auc, (0, MAX_AUC))
        )
    return rows


def telling_features(
    real: Sequence[MeasuredPicture], phantoms: Sequence[MeasuredPicture], kind: str
) -> list[Tell]:
    """Every feature of one kind of patch, the one that gives phantoms away most first."""
    from scipy.stats import mannwhitneyu

    features, others = _stack(real, kind)[0], _stack(phantoms, kind)[0]
    if not len(features) or not len(others):
        return []
    wins = mannwhitneyu(features, others, method="asymptotic").statistic / (len(features) * len(others))
    aucs = np.maximum(wins, 1 - wins)
    names = next(record.features[kind] for record in real if kind in record.features)
    figures = np.column_stack([aucs, features.mean(0), features.std(0), others.mean(0), others.std(0)])
    tells = [Tell(kind, name, *row) for name, row in zip(names, figures.tolist(), strict=True)]
    return sorted(tells, key=lambda tell: -tell.auc)


def _stack(records: Sequence[MeasuredPicture], kind: str) -> tuple[np.ndarray, np.ndarray]:
    """(N, F) the features of all the patches of one kind, and (N,) the number of each one's person."""
    holding = [record for record in records if kind in record.features]
    tables = [np.column_stack(list(record.features[kind].values())) for record in holding]
    if not tables:
        return np.empty((0, 0)), np.empty(0, np.intp)
    people = person_numbers([record.person for record in holding])
    return np.concatenate(tables), np.repeat(people, [len(table) for table in tables])


def _run(contests: dict[tuple[str, str], _Contest], job: tuple[tuple[str, str], int]) -> np.ndarray:
    """One draw of the folds, as (2, people, people): for each real and each phantom person, how many
    pairs of their patches were ranked rightly, and how many were ranked.
    """
    contest, random = contests[job[0]], np.random.default_rng(job[1])
    count = contest.people.max() + 1
    synthetic = random.permutation(count) % 2 == 1 if contest.synthetic is None else contest.synthetic
    fold_count = min(FOLDS, synthetic.sum(), (~synthetic).sum())
    folds = np.empty(count, np.intp)
    for side in (synthetic, ~synthetic):
        folds[side] = random.permutation(side.sum()) % fold_count
    tally = np.zeros((2, count, count))
    labels = synthetic[contest.people]
    for fold in range(fold_count):
        held = folds[contest.people] == fold
        scores = _fit_and_score(contest.features[~held], labels[~held], contest.features[held])
        members, fake = np.eye(count)[contest.people[held]], labels[held]
        right = (1 + np.sign(scores[fake] - scores[~fake, None])) / 2
        tally[0] += members[~fake].T @ right @ members[fake]
        tally[1] += np.outer(members[~fake].sum(axis=0), members[fake].sum(axis=0))
    return tally


def _fit_and_score(features: np.ndarray, synthetic: np.ndarray, unseen: np.ndarray) -> np.ndarray:
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.linear_model import LogisticRegression
    from threadpoolctl import threadpool_limits

    mean, sd = features.mean(axis=0), features.std(axis=0) + 1e-6
    features, unseen = (
        np.clip((table - mean) / sd, -OUTLIER_SDS, OUTLIER_SDS) for table in (features, unseen)
    )
    learners = LogisticRegression(**REGRESSION), HistGradientBoostingClassifier(**BOOSTING)
    with threadpool_limits(1):
        return np.sum(
            [learner.fit(features, synthetic).decision_function(unseen) for learner in learners], axis=0
        )


def _auc(tally: np.ndarray, contest: _Contest) -> SideValue:
    """The share of pairs ranked rightly. Each side's people are resampled apart."""
    right, ranked = tally
    sizes = [len(right)] if contest.synthetic is None else np.bincount(contest.synthetic)
    weights = np.hstack([resampled(np.asarray, size, stream) for stream, size in enumerate(sizes)])
    with np.errstate(invalid="ignore"):
        resamples = np.sum(weights @ right * weights, axis=1) / np.sum(weights @ ranked * weights, axis=1)
    return SideValue(float(right.sum() / ranked.sum()), interval(resamples, min(sizes)))
