"""The measures that the claims speak of, and the verdict that follows from each."""

from collections.abc import Set
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from c2i.experiments.claims.statements import Claim
from c2i.experiments.comparison import Comparison
from c2i.experiments.intervals import Estimates, resampled_annotation, resampled_maps
from c2i.experiments.table_text import interval, lead, number
from c2i.photos.collection import Collection
from c2i_core.scoring import annotation_scores, mean_average_precision, top_tags

HOLDS, DOES_NOT_HOLD, NOT_SHOWN = "holds", "does not hold", "not shown"
_VERDICTS = {1: HOLDS, -1: DOES_NOT_HOLD, 0: NOT_SHOWN}
LEAST_RATIO = 1.5  # Between two costs. Times vary by a good part of that from run to run.
_LEAST_SINGLE = 20  # Test photos with a single label.


class Measure(NamedTuple):
    """A measure of accuracy, or with the words for less and more of it, a cost."""

    title: str
    less_and_more: tuple[str, str] | None = None


MEASURES = {
    "map": Measure("MAP"),
    "single_label_map": Measure("MAP on the test photos with one label"),
    "f1": Measure("F1"),
    "precision": Measure("precision"),
    "recall": Measure("recall"),
    "kept": Measure("the share of patches kept", ("sparser", "denser")),
    "seconds_per_image": Measure("the time to score a photo", ("faster", "slower")),
    "megabytes": Measure("the size of the model", ("smaller", "larger")),
    "learning_seconds": Measure("the time to learn the metrics", ("faster", "slower")),
}


class UntestableError(ValueError):
    """The data or the features cannot test a claim. The message says why."""


@dataclass(frozen=True)
class Trial:
    """Some methods' results on these photos."""

    photos: Collection
    result: Comparison
    n_tags: int | None = None  # For each photo, if the methods annotate.
    single: Set[Path] = frozenset()  # The photos that have one label, of all the source's classes.

    @property
    def methods(self) -> list[str]:
        return self.result.summary.index.tolist()

    def gains(self, baseline: str, measure: str) -> pd.DataFrame:
        """Return each other method's gain over the baseline, with its paired interval."""
        if measure == "map":
            return self.result.gains(baseline)
        if measure == "single_label_map":
            return self._single_label_maps.gains(baseline)
        return self.annotation[measure].gains(baseline)

    def values(self, measure: str) -> pd.DataFrame:
        """Return splits × methods."""
        if measure in self.result.runs:
            return self.result.runs[measure].unstack("method")
        if measure == "single_label_map":
            return self._single_label_maps.values
        return self.annotation[measure].values

    @cached_property
    def annotation(self) -> dict[str, Estimates]:
        """The precision, recall, F1 and N+ of the methods' tags."""
        splits, tags, rows = self.result.splits, {}, {}
        tests = [self.photos[test] for _, test in splits]
        for name, split in self.result.runs.index:
            test, scores = tests[split], self.result.scores.loc[name, split]
            tags[name] = top_tags(scores, self.n_tags or 1) & test.known
            rows[split, name] = annotation_scores(test.labels, tags[name], known=test.known)
        table = pd.DataFrame(list(rows.values()), pd.MultiIndex.from_tuples(rows))
        resampled = cache(partial(resampled_annotation, tags, tests[0].labels, tests[0].groups, 0))

        def resampled_column(measure: str) -> pd.DataFrame:
            return resampled()[measure]

        values, groups = {own: table[own].unstack()[self.methods] for own in table}, tests[0].groups
        return {
            n: Estimates(values[n], splits, partial(resampled_column, n), groups) for n in table
        }

    @cached_property
    def _single_label_maps(self) -> Estimates:
        photos, splits = self.photos, self.result.splits
        tests = [photos[test] for _, test in splits]
        knowns = [own.known & np.c_[[path in self.single for path in own.paths]] for own in tests]
        shown = [test.labels & known for test, known in zip(tests, knowns, strict=True)]
        if sum(map(np.sum, shown)) < _LEAST_SINGLE or any(s.any(axis=0).sum() < 2 for s in shown):
            raise UntestableError("Too few test photos have a single label.")
        maps = {
            name: [
                mean_average_precision(labels, self.result.scores.loc[name, split], known=known)
                for split, (labels, known) in enumerate(zip(shown, knowns, strict=True))
            ]
            for name in self.methods
        }
        first = {name: self.result.scores.loc[name, 0].to_numpy() for name in self.methods}
        resample = partial(resampled_maps, first, shown[0], knowns[0], tests[0].groups)
        return Estimates(pd.DataFrame(maps), splits, resample, tests[0].groups)


def verdict_on(gain: pd.Series) -> str:
    """Judge a claim by the gain of its method, and the two ends of that gain's interval."""
    return _VERDICTS[lead(*gain)]


def judged(claim: Claim, trial: Trial) -> dict[str, Any]:
    """Return both methods' figures, how they differ, and the verdict.

    Accuracy has a `difference` with its paired interval, `low` to `high`. A cost has none, but the
    `ratio` of the rival's to the method's. It must pass `LEAST_RATIO` in every split.
    """
    ours, theirs = (trial.values(claim.measure)[name] for name in (claim.method, claim.rival))
    figures = {"method_value": ours.mean(), "rival_value": theirs.mean()}
    if MEASURES[claim.measure].less_and_more is None:
        # Rounded as they are printed, so that the verdict follows from the figures that one sees.
        gain = trial.gains(claim.rival, claim.measure).loc[claim.method].round(3) + 0.0
        figures |= {"difference": gain["gain"], "low": gain["low"], "high": gain["high"]}
        return figures | {"ratio": None, "verdict": verdict_on(gain)}
    if not (ours.mean() > 0 and theirs.mean() > 0):
        raise UntestableError("One of the two costs came out as 0, so they have no ratio.")
    sign = int((theirs >= LEAST_RATIO * ours).all()) - int((ours >= LEAST_RATIO * theirs).all())
    figures |= dict.fromkeys(["difference", "low", "high"])
    return figures | {"ratio": theirs.mean() / ours.mean(), "verdict": _VERDICTS[sign]}


def in_figures(row: pd.Series) -> str:
    """Format what a verdict follows from: a difference and its interval, or "12× faster"."""
    if (words := MEASURES[row["measure"]].less_and_more) is None:
        if row["low"] == row["high"] == 0:
            return "no difference"
        return interval(row["difference"], row["low"], row["high"])
    ratio = max(row["ratio"], 1 / row["ratio"])
    if ratio < 1.05:
        return "about equal"
    return f"{number(ratio, '.1f' if ratio < 10 else '.0f')}× {words[int(row['ratio'] < 1)]}"
