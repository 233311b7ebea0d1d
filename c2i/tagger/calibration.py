"""From out-of-fold scores to probabilities, thresholds, and a verdict on each class."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from scipy.stats import beta, norm, rankdata
from sklearn.metrics import precision_recall_curve

from c2i_core.scoring import average_precision
from c2i_core.solver.greedy import logistic_regression
from c2i_core.threads import single_threaded_blas

TOO_RARE, TOO_COMMON, CHANCE = "too rare", "too common", "no better than chance"
LEAST_EXAMPLES = 5  # Independent photos with a class, and without it.
SIGNIFICANCE = 0.01
QUALITY = ["photos", "average_precision", "threshold", "precision", "recall", "flag"]


class Care(NamedTuple):
    """What it takes for a class to be given as a tag."""

    significance: float = SIGNIFICANCE  # At which its scores must beat chance.
    by_ranks: bool = True  # Or else by the scores themselves, which tell more of a few photos.
    least_cut: float = -np.inf  # Its cut reaches this score, or else its positives' median.


USUAL = Care()
# A few negatives include hardly a look-alike, so their best cut lets in a library's. The exemplars'
# score of 0.4 stands for a probability of 0.69 from their probe.
FEW_LABELS = Care(least_cut=0.4)
# Here a tag must stand out from the unlabelled photos too, so the labels need prove less.
AMONG_UNLABELLED = Care(0.05, by_ranks=False)


@single_threaded_blas
def calibrate(
    scores: np.ndarray,
    labels: np.ndarray,
    known: np.ndarray,
    groups: np.ndarray,
    classes: Sequence[str],
    cares: Sequence[Care] = (),
) -> pd.DataFrame:
    """A row per class: `QUALITY`, the slope and intercept of its log odds, and how many
    `independent` photos its scored positives are worth.

    A score of NaN is left out. A class whose threshold is NaN is never given as a tag.
    """
    cares = cares or [USUAL] * len(classes)
    rows = [
        _calibrate_class(s[k], y[k], groups[k], care)
        for s, y, k, care in zip(scores.T, labels.T, known.T, cares, strict=True)
    ]
    columns = [*QUALITY, "slope", "intercept", "independent"]
    return pd.DataFrame(rows, pd.Index(classes, name="class"), columns)


def quality(calibration: pd.DataFrame) -> pd.DataFrame:
    """`QUALITY`, and then a 95% interval for average precision, precision and recall.

    What unlabelled photos have shown comes last.
    """
    # Older model files do not say which photos repeat each other.
    positives = calibration.get("independent", calibration["photos"])
    table = with_intervals(calibration[QUALITY], positives, calibration.get("checked"))
    if "unlabelled_tagged" in calibration and "coverage" not in calibration:
        # Older model files hold only an upper bound here.
        table["precision_low"] *= 0
    return table.join(calibration.filter(regex="^unlabelled_"))


def with_intervals(
    table: pd.DataFrame,
    positives: pd.Series,
    tags: pd.Series | None = None,
    ap: str = "average_precision",
) -> pd.DataFrame:
    """Add 95% intervals for the columns `ap`, "precision" and "recall", from counts by class."""
    table = table.copy()
    if tags is None:
        tags = positives * table["recall"] / table["precision"]
    trials = {
        ap: positives,  # It is a mean over the positives, of values from 0 to 1.
        "precision": tags,
        "recall": positives,
    }
    for name, count in trials.items():
        table[f"{name}_low"], table[f"{name}_high"] = clopper_pearson(table[name], count)
    return table


def clopper_pearson(shares: Any, trials: Any) -> tuple[np.ndarray, np.ndarray]:
    """The exact 95% interval of a share, here for counts that need not be whole."""
    successes, failures = shares * trials, (1 - shares) * trials
    low = np.where(shares == 0, 0, beta.ppf(0.025, successes, failures + 1))
    high = np.where(shares == 1, 1, beta.ppf(0.975, successes + 1, failures))
    return low, high


def probabilities(calibration: pd.DataFrame, scores: np.ndarray) -> np.ndarray:
    return expit(scores * calibration["slope"].to_numpy() + calibration["intercept"].to_numpy())


def overridden(thresholds: pd.Series, min_probability: float | None) -> pd.Series:
    """Return the thresholds, or this one in their place. A class without one keeps none."""
    if min_probability is None:
        return thresholds
    if not 0 <= min_probability <= 1:
        raise ValueError(f"min_probability must be from 0 to 1, not {min_probability!r}")
    return thresholds.mask(thresholds.notna(), min_probability)


def tags(probabilities: pd.DataFrame, thresholds: pd.Series) -> list[list[str]]:
    """Return for each row the classes that reach their threshold, likeliest first."""
    names, cuts = probabilities.columns.tolist(), thresholds.to_numpy()
    return [
        [names[i] for i in np.argsort(-row, kind="stable") if row[i] >= cuts[i]]
        for row in probabilities.to_numpy()
    ]


def _calibrate_class(
    scores: np.ndarray, relevant: np.ndarray, groups: np.ndarray, care: Care
) -> dict:
    positives, negatives = independent_photos(relevant, groups)
    row = dict.fromkeys(QUALITY, np.nan) | {"photos": int(relevant.sum()), "slope": 0.0}
    row["intercept"] = logit((relevant.sum() + 1) / (len(relevant) + 2))
    flag = ""
    if min(positives, negatives) < LEAST_EXAMPLES - 1e-6:
        flag = TOO_RARE if positives <= negatives else TOO_COMMON
    elif len(np.unique(groups[relevant])) < 3:  # Too few to both learn from and test on.
        flag = TOO_RARE

    scored = np.isfinite(scores)
    scores, relevant, groups = scores[scored], relevant[scored], groups[scored]
    if relevant.any() and not relevant.all():
        row["independent"] = independent_photos(relevant, groups)[0]
        row["average_precision"] = float(average_precision(relevant, scores))
        slope, intercept = _platt(scores, relevant, groups)
        if slope > 0 and _beats_chance(scores, relevant, groups, care):
            row |= {"slope": slope, "intercept": intercept}
            cut = max(_best_cut(scores, relevant), min(care.least_cut, np.median(scores[relevant])))
            row |= figures_at(cut, scores, relevant)
            return row | {"threshold": expit(slope * cut + intercept), "flag": flag}
    return row | {"flag": flag or CHANCE}


def _platt(scores: np.ndarray, relevant: np.ndarray, groups: np.ndarray) -> tuple[float, float]:
    """Platt's sigmoid. Its softened targets keep a few examples from giving certainty."""
    if (deviation := scores.std()) == 0:
        return 0.0, 0.0
    positives, negatives = independent_photos(relevant, groups)
    targets = np.where(relevant, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    values = np.c_[(scores - scores.mean()) / deviation].astype(float)
    bias, weight = logistic_regression(values, targets, np.ones(len(values)), 1e-6, np.zeros(2))
    return weight / deviation, bias - weight / deviation * scores.mean()


def _best_cut(scores: np.ndarray, relevant: np.ndarray) -> float:
    """Return the cut with the best F1, halfway between two scores."""
    precision, recall, cuts = precision_recall_curve(relevant, scores)
    best = np.argmax((precision * recall / np.maximum(precision + recall, 1e-12))[:-1])
    return cuts[max(best - 1, 0) : best + 1].mean()


def figures_at(cut: float, scores: np.ndarray, relevant: np.ndarray) -> dict[str, float]:
    """Return the "precision" and the "recall" of the scores that reach a cut."""
    is_tagged = scores >= cut
    precision = relevant[is_tagged].mean() if is_tagged.any() else np.nan
    return {"precision": precision, "recall": is_tagged[relevant].mean()}


def _beats_chance(scores: np.ndarray, relevant: np.ndarray, groups: np.ndarray, care: Care) -> bool:
    """A one-sided test of their correlation, in which photos that repeat each other count once."""
    values = rankdata(scores) if care.by_ranks else scores
    # Repeats only matter as far as both labels and values repeat.
    alike = _likeness(relevant, groups) * _likeness(values, groups)
    independent = _worth(np.bincount(groups), alike)
    z = np.corrcoef(values, relevant)[0, 1] * np.sqrt(max(independent - 1, 0))
    return bool(norm.sf(z) < care.significance)


def independent_photos(relevant: np.ndarray, groups: np.ndarray) -> tuple[float, float]:
    """Return how many independent photos those with a class are worth, and those without it."""
    alike = _likeness(relevant, groups)
    return _worth(np.bincount(groups[relevant]), alike), _worth(
        np.bincount(groups[~relevant]), alike
    )


def _worth(sizes: np.ndarray, alike: float) -> float:
    """How many independent photos these groups are worth: one each if they only repeat."""
    return float(np.sum(sizes / (1 + alike * (sizes - 1).clip(0))))


def _likeness(values: np.ndarray, groups: np.ndarray) -> float:
    """From 0 if a group's photos differ as much as any two, to 1 if they never differ."""
    sizes = np.bincount(groups)
    if len(values) == np.count_nonzero(sizes) or np.ptp(values.astype(float)) == 0:
        return 1.0
    means = np.bincount(groups, values) / np.maximum(sizes, 1)
    within = np.sum((values - means[groups]) ** 2) / (len(values) - np.count_nonzero(sizes))
    return float(max(0, 1 - within / values.var(ddof=1)))
