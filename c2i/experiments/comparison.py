"""Running several estimators on the same splits, and the tables and intervals that result."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone

from c2i.experiments.exports import image_table, label_table, write_export
from c2i.experiments.intervals import Estimates, resampled_maps
from c2i.experiments.resuming import data_fingerprint, resumed
from c2i.experiments.run import Data, Run, accepted, run
from c2i.experiments.table_text import Basis, with_spread
from c2i.models.base import EmptyClassWarning, Model
from c2i.photos.decoding import PathLike
from c2i.runtime.progress import progress
from c2i.runtime.wording import listed
from c2i.tagger import Tagger
from c2i.tagger.choices import AUTO, automatic_features, build_features
from c2i_core.arrays import as_bags, as_groups, as_labels, check_column_order, digest
from c2i_core.folds import Split, stratified_folds
from c2i_core.scoring import average_precision


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `compare` measured.

    Attributes:
        runs: a row per (method, split): `map`, `classes_scored`, `kept` (the share of candidate
            patches, for a model that counts them), `setting` (the model's `best_params_`),
            `fit_seconds` and `predict_seconds`; with costs, `seconds_per_image` and `megabytes`.
            Last come the counts behind `kept`, as `n_kept` and `n_candidates`.
        average_precisions: the same rows × classes. NaN where a split has no test positive.
        scores: (method, split, image) × classes, for the test images.
        splits: the (train, test) indices.
        estimators: with `return_estimators`, each method's fitted copy for each split.
        basis: the names of the `source` and the `features`, and a `caption` that gives both.
    """

    runs: pd.DataFrame
    average_precisions: pd.DataFrame
    scores: pd.DataFrame
    splits: list[Split]
    _data: Data  # Without the bags.
    _fingerprint: str | None
    estimators: dict[str, list[Any]] = field(default_factory=dict)
    basis: Basis = field(default_factory=Basis)

    @property
    def labels(self) -> pd.DataFrame:
        """Images × classes: 1, 0, or missing where the label is unknown."""
        return label_table(self._data.labels, self._data.known, self.scores.columns)

    @property
    def summary(self) -> pd.DataFrame:
        """A row per method: `map` and `kept` averaged over splits, and `map_sd` across them."""
        by_method = self.runs.groupby("method", sort=False)
        return by_method.agg(map=("map", "mean"), map_sd=("map", "std"), kept=("kept", "mean"))

    @property
    def per_class(self) -> pd.DataFrame:
        """Classes × methods: average precision, averaged over splits."""
        return self.average_precisions.groupby("method", sort=False).mean().T

    def gains(self, baseline: str) -> pd.DataFrame:
        """Return each other method's gain in MAP over the baseline, with its 95% interval.

        The interval is paired, from the spread across splits, widened because they share images.
        A single split has its test groups resampled instead.
        """
        names = self.summary.index.tolist()
        if baseline not in names:
            raise ValueError(f"{baseline!r} is not among the methods: {names}")
        return self._maps.gains(baseline)

    def intervals(self, baseline: str | None = None) -> pd.DataFrame:
        """Return the 95% interval, low to high, of each MAP or of its gain over a baseline."""
        return self._maps.intervals(baseline)

    @cached_property
    def _maps(self) -> Estimates:
        scores = {name: self.scores.loc[name].to_numpy() for name in self.summary.index}
        data, test = self._data, self.splits[0][1]
        truth = data.labels[test], data.known[test], data.groups[test]
        maps = self.runs["map"].unstack("method")
        return Estimates(maps, self.splits, partial(resampled_maps, scores, *truth), truth[2])

    def export(
        self,
        folder: PathLike,
        *,
        baseline: str | None = None,
        image_names: Sequence[object] | None = None,
    ) -> None:
        """Write the scores, splits and tables as CSV, and the summary as LaTeX too.

        Args:
            folder: where to write. Files of an earlier export are replaced.
            baseline: the method against which gains are measured; by default the first.
            image_names: a name or path for each image, to go beside its number.
        """
        baseline = self.summary.index[0] if baseline is None else baseline
        gains = self.gains(baseline)
        parts = [
            (number, image, part)
            for number, split in enumerate(self.splits)
            for part, images in zip(("train", "test"), split, strict=True)
            for image in images
        ]
        tables = {
            "summary": self.basis.beside(self.summary.join(gains)),
            "runs": self.basis.beside(self.runs),
            "average_precisions": self.average_precisions,
            "scores": self.scores,
            "splits": pd.DataFrame(parts, columns=["split", "image", "part"]).set_index("split"),
            "images": image_table(image_names, self._data.groups),
            "labels": self.labels,
        }
        write_export(
            Path(folder).expanduser(),
            tables,
            with_spread(self.runs["map"], ".3f").to_frame("MAP").rename_axis("Method"),
            gains,
            baseline=baseline,
            basis=self.basis,
            fingerprint=self._fingerprint,
        )

    def __repr__(self) -> str:
        return repr(self.summary)


def compare(
    methods: Mapping[str, Any],
    bags: Any,
    labels: ArrayLike,
    *,
    cv: Any = 5,
    groups: ArrayLike | None = None,
    known: ArrayLike | None = None,
    classes: Sequence[str] | None = None,
    costs: bool = False,
    resume: PathLike | None = None,
    return_estimators: bool = False,
    source: str | None = None,
    features: str | None = None,
    random_state: int = 0,
) -> Comparison:
    """Fit a fresh copy of each method on each split, and score it on the held-out images.

    Args:
        methods: estimators by name, each with `fit` and `decision_function` or `predict_proba`.
            A `Tagger` will do too, if the bags are paths.
        bags: one item per image, in whatever form the estimators take.
        labels: boolean, images × classes.
        cv: a number of stratified folds, a scikit-learn splitter, or (train, test) index pairs.
        groups: images that share a group must lie on one side of every split.
        known: False where a label is unknown. It is then left out of fitting and scoring.
        classes: names for the columns of the results.
        costs: also measure each fitted model's size, and its time per image on one core with no
            cached distances.
        resume: a folder that keeps each finished (method, split), so that a rerun with the same
            data, parameters and code skips it. An estimator that the running script or notebook
            defines always runs anew.
        return_estimators: keep each fitted copy, as `estimators[name][split]`. The `resume`
            folder holds no estimators, so every part then runs anew.
        source: the name of the data, for tables and exports.
        features: the name of the features, likewise.
        random_state: the seed of the folds, when `cv` is a number.

    >>> from c2i.models import C2I, I2C
    >>> rng = np.random.default_rng(0)
    >>> labels = np.arange(20)[:, None] % 2 == 0
    >>> bags = [rng.normal([[0], [0], [20 * has]]) for (has,) in labels]
    >>> result = compare({"C2I": C2I(), "I2C": I2C()}, bags, labels, cv=2, return_estimators=True)
    >>> float(result.summary.loc["C2I", "map"]), len(result.estimators["C2I"])
    (1.0, 2)
    """
    check_column_order(labels, [] if classes is None else classes, "labels")
    labels, known = as_labels(labels, known, len(bags))
    groups = as_groups(groups, len(bags))
    if not isinstance(methods, Mapping) or not methods:
        raise ValueError("methods must map at least one name to an estimator")
    if classes is not None and len(classes) != labels.shape[1]:
        raise ValueError(f"labels has {labels.shape[1]} columns, but {len(classes)} are named")
    splits = _splits(cv, bags, labels, groups, random_state)
    for name, method in methods.items():
        if not known.all() and "known" not in accepted(method):
            raise ValueError(f"{name} takes no `known`, so it would treat unknown labels as absent")

    if any(isinstance(method, Model) and method.takes_bags for method in methods.values()):
        as_bags(bags)  # Within a split, a faulty bag would be named by another number.

    data = Data(bags, labels, known, groups, None if classes is None else list(classes))
    fingerprint = data_fingerprint(data)
    if resume is not None and fingerprint is None:
        raise ValueError("resume needs bags that it can recognise again: arrays, or image files")
    if all(len(test) < 2 for _, test in splits):
        raise ValueError("no split has two test images, so nothing is ranked")

    methods = {name: _with_chosen_features(method, bags) for name, method in methods.items()}

    def checked_run(name: str, split: Split) -> Run:
        try:
            finished = run(methods[name], data, split, costs=costs)
        except Exception as error:
            error.add_note(f"The method was {name}.")
            raise
        if (shape := finished.scores.shape) != labels[split[1]].shape:
            raise ValueError(f"{name} must score images × classes, not {shape}")
        if np.isnan(finished.scores[known[split[1]]]).any():
            raise ValueError(f"{name} gave a score of NaN, which has no place in a ranking")
        return finished

    runs, precisions, scores = {}, {}, {}
    estimators: dict[str, list[Any]] = {}
    flat: dict[str, set[int]] = {name: set() for name in methods}
    for name, number in progress(list(product(methods, range(len(splits)))), "Comparing"):
        train, test = splits[number]
        compute = partial(checked_run, name, splits[number])
        if resume is None:
            values, facts, estimator = compute()
        else:
            context = fingerprint, train, test, costs
            folder, anew = Path(resume).expanduser(), return_estimators
            values, facts, estimator = resumed(folder, methods[name], context, compute, anew=anew)
        if return_estimators:
            estimators.setdefault(name, []).append(estimator)
        del estimator  # It may be large.
        is_ranked = (labels & known)[test].any(axis=0) & (~labels & known)[test].any(axis=0)
        flat[name] |= set(np.flatnonzero(is_ranked & (values == values[0]).all(axis=0)).tolist())
        per_class = pd.Series(average_precision(labels[test], values, known=known[test]), classes)
        precisions[name, number] = per_class
        scores[name, number] = pd.DataFrame(values, test, classes)
        runs[name, number] = {"map": per_class.mean(), "classes_scored": per_class.count(), **facts}
    for name in filter(flat.get, flat):
        names = listed(str(i if classes is None else classes[i]) for i in sorted(flat[name]))
        warnings.warn(
            f"{name} gave constant scores to all the test images of a split, so its AP is that of "
            f"chance for these classes: {names}",
            EmptyClassWarning,
            stacklevel=2,
        )
    tables = _tables(list(methods), len(splits), runs, precisions, scores)
    basis = Basis(source, features)
    return Comparison(*tables, splits, data._replace(bags=None), fingerprint, estimators, basis)


def joined(parts: Sequence[Comparison]) -> Comparison:
    """Return one comparison from those of other methods, or of other splits, of the same images."""
    splits: dict[str, Split] = {}
    runs, precisions, scores = {}, {}, {}
    for part in parts:
        for name, own in part.runs.index:
            splits.setdefault(key := digest(*part.splits[own]), part.splits[own])
            place = name, list(splits).index(key)
            runs[place] = part.runs.loc[name, own].to_dict()
            precisions[place] = part.average_precisions.loc[name, own]
            scores[place] = part.scores.loc[name, own]
    names = list(dict.fromkeys(name for name, _ in runs))
    tables = _tables(names, len(splits), runs, precisions, scores)
    fields = dict(zip(["runs", "average_precisions", "scores"], tables, strict=True))
    return replace(parts[0], **fields, splits=list(splits.values()), estimators={})


def _tables(
    names: list[str], n_splits: int, runs: dict, precisions: dict, scores: dict
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Return a comparison's three tables, from their parts by (method, split)."""
    # Levels in the given order keep the index sorted, which pandas needs for fast look-ups.
    levels = [names, range(n_splits)]
    codes = np.indices((len(names), n_splits)).reshape(2, -1)
    index = pd.MultiIndex(levels, codes, names=["method", "split"])
    return (
        pd.DataFrame([runs[key] for key in index], index),
        pd.DataFrame([precisions[key] for key in index], index),
        pd.concat(scores, keys=list(index), levels=levels, names=["method", "split", "image"]),
    )


def _with_chosen_features(method: Any, paths: Any) -> Any:
    """Build a tagger's named features, so that all splits agree, and `resume` sees the weights."""
    if isinstance(method, Tagger) and isinstance(name := method.features, str):
        features = build_features(automatic_features(paths) if name == AUTO else name)
        return clone(method).set_params(features=features)
    return method


def _splits(cv: Any, bags: Any, labels: np.ndarray, groups: np.ndarray, seed: int) -> list[Split]:
    if isinstance(cv, int | np.integer):
        return stratified_folds(labels, int(cv), groups=groups, random_state=seed)
    if hasattr(cv, "get_n_splits"):
        cv = cv.split(bags, labels, groups)
    everything = np.arange(len(labels))
    splits = [(everything[np.asarray(train)], everything[np.asarray(test)]) for train, test in cv]
    if not splits:
        raise ValueError("cv holds no split")
    for number, (train, test) in enumerate(splits):
        if len(leaks := test[np.isin(groups[test], groups[train])]):
            raise ValueError(
                f"split {number} tests image {leaks[0]}, but trains on it or its group"
            )
    return splits
