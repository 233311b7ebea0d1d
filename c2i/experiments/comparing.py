"""Running several estimators on the same descriptors and splits."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from c2i.datasets.decoding import PathLike
from c2i.experiments.comparison import Comparison
from c2i.experiments.resuming import data_fingerprint, resumed
from c2i.experiments.run import Data, Run, accepted, run
from c2i.models.base import Model
from c2i.runtime.progress import progress
from c2i_core.arrays import as_bags, as_groups, as_labels, check_column_order
from c2i_core.folds import Split, stratified_folds
from c2i_core.scoring import average_precision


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
            data and parameters skips it. Empty it after changing an imported estimator's code. An
            estimator that the running script or notebook defines always runs anew.
        return_estimators: keep each fitted copy, as `estimators[name][split]`. The `resume`
            folder holds no estimators, so every part then runs anew.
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
        per_class = pd.Series(average_precision(labels[test], values, known=known[test]), classes)
        precisions[name, number] = per_class
        scores[name, number] = pd.DataFrame(values, test, classes)
        runs[name, number] = {"map": per_class.mean(), "classes_scored": per_class.count(), **facts}
    # Levels in the given order keep the index sorted, which pandas needs for fast look-ups.
    levels = [list(methods), range(len(splits))]
    codes = np.indices((len(methods), len(splits))).reshape(2, -1)
    index = pd.MultiIndex(levels, codes, names=["method", "split"])
    return Comparison(
        pd.DataFrame(list(runs.values()), index),
        pd.DataFrame(list(precisions.values()), index),
        pd.concat(scores, levels=levels, names=["method", "split", "image"]),
        splits,
        data._replace(bags=None),
        fingerprint,
        estimators,
    )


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
