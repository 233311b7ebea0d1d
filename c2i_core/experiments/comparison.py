"""Several estimators on the same descriptors and splits."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn import config_context
from sklearn.base import clone
from sklearn.utils import _safe_indexing
from sklearn.utils.metadata_routing import MetadataRouter, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from c2i_core.arrays import as_groups, as_labels
from c2i_core.folds import Split, stratified_folds
from c2i_core.scoring import average_precision
from c2i_core.store.progress import progress


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `compare` measured.

    Attributes:
        runs: a row per (method, split): `map`, `classes_scored`, `kept` (the share of candidate
            patches, for a model that counts them), `fit_seconds` and `predict_seconds`.
        average_precisions: the same rows × classes. NaN where a split has no test positive.
        scores: (method, split, image) × classes, for the test images.
        splits: the (train, test) indices.
    """

    runs: pd.DataFrame
    average_precisions: pd.DataFrame
    scores: pd.DataFrame
    splits: list[Split]

    @property
    def summary(self) -> pd.DataFrame:
        """A row per method: `map` and `kept` averaged over splits, and `map_sd` across them."""
        by_method = self.runs.groupby("method", sort=False)
        return by_method.agg(map=("map", "mean"), map_sd=("map", "std"), kept=("kept", "mean"))

    @property
    def per_class(self) -> pd.DataFrame:
        """Classes × methods: average precision, averaged over splits."""
        return self.average_precisions.groupby("method", sort=False).mean().T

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
    random_state: int = 0,
) -> Comparison:
    """Fit a fresh copy of each method on each split, and score it on the held-out images.

    Args:
        methods: estimators by name, each with `fit` and `decision_function` or `predict_proba`.
        bags: one item per image, in whatever form the estimators take.
        labels: boolean, images × classes.
        cv: a number of stratified folds, a scikit-learn splitter, or (train, test) index pairs.
        groups: images that share a group must lie on one side of every split.
        known: False where a label is unknown. It is then left out of fitting and scoring.
        classes: names for the columns of the results.
        random_state: the seed of the folds, when `cv` is a number.
    """
    labels, known = as_labels(labels, known, len(bags))
    groups = as_groups(groups, len(bags))
    if not isinstance(methods, Mapping) or not methods:
        raise ValueError("methods must map at least one name to an estimator")
    if classes is not None and len(classes) != labels.shape[1]:
        raise ValueError(f"labels has {labels.shape[1]} columns, but {len(classes)} are named")
    splits = _splits(cv, bags, labels, groups, random_state)
    for name, method in methods.items():
        if not known.all() and "known" not in _accepted(method):
            raise ValueError(f"{name} takes no `known`, so it would treat unknown labels as absent")

    runs, precisions, scores = {}, {}, {}
    for name, number in progress(list(product(methods, range(len(splits)))), "Comparing"):
        train, test = splits[number]
        started = time.perf_counter()
        model = _fit(
            methods[name],
            _safe_indexing(bags, train),
            labels[train],
            {"groups": groups[train], "known": known[train]},
        )
        fitted = time.perf_counter()
        predict = getattr(model, "decision_function", None) or model.predict_proba
        values = predict(_safe_indexing(bags, test))
        finished = time.perf_counter()
        if np.shape(values) != labels[test].shape:
            raise ValueError(f"{name} must score images × classes, not {np.shape(values)}")
        per_class = average_precision(labels[test], values, known=known[test])
        precisions[name, number] = pd.Series(per_class, classes)
        scores[name, number] = pd.DataFrame(values, test, classes)
        runs[name, number] = {
            "map": precisions[name, number].mean(),
            "classes_scored": precisions[name, number].count(),
            "kept": kept_share(model),
            "fit_seconds": fitted - started,
            "predict_seconds": finished - fitted,
        }
    # Levels in the given order keep the index sorted, which pandas needs for fast look-ups.
    levels = [list(methods), range(len(splits))]
    codes = np.indices((len(methods), len(splits))).reshape(2, -1)
    index = pd.MultiIndex(levels, codes, names=["method", "split"])
    return Comparison(
        pd.DataFrame(list(runs.values()), index),
        pd.DataFrame(list(precisions.values()), index),
        pd.concat(scores, levels=levels, names=["method", "split", "image"]),
        splits,
    )


def kept_share(model: Any) -> float:
    """The paper's sparsity: the patches kept, over the candidates, summed over classes."""
    if not hasattr(model, "n_kept_"):
        return np.nan
    return float(model.n_kept_.sum() / model.n_candidates_.sum())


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


def _is_router(method: Any) -> bool:
    """Whether this is a pipeline, a search or another wrapper that passes arguments on."""
    return isinstance(get_routing_for_object(method), MetadataRouter)


def _accepted(method: Any) -> set[str]:
    if _is_router(method):
        return get_routing_for_object(method).consumes("fit", ["groups", "known"])
    return {name for name in ("groups", "known") if has_fit_parameter(method, name)}


def _fit(method: Any, bags: Any, labels: np.ndarray, extras: dict[str, np.ndarray]) -> Any:
    extras = {name: extras[name] for name in _accepted(method)}
    model = clone(method, safe=False)
    with config_context(enable_metadata_routing=bool(extras) and _is_router(method)):
        model.fit(bags, labels, **extras)
    return model
