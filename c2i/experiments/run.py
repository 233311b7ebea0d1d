"""One method on one split: fitting it, scoring with it, and measuring what that costs."""

import os
import pickle
import time
import timeit
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.metadata_routing import MetadataRouter, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from c2i.models.base import Model
from c2i.photos.collection import Collection
from c2i.runtime.context import uncached
from c2i.tagger import Tagger
from c2i_core.folds import Split
from c2i_core.threads import on_one_core

PICKLING_ERRORS = (pickle.PicklingError, AttributeError, TypeError)
_TIMED_IMAGES = 3
_LEAST_SECONDS = 0.03  # Of one round, which a coarse clock can still measure.
_ROUNDS = 3


class Data(NamedTuple):
    bags: Any
    labels: np.ndarray
    known: np.ndarray
    groups: np.ndarray
    classes: list[str] | None


class Run(NamedTuple):
    scores: np.ndarray  # Test images × classes.
    facts: dict[str, Any]  # Columns of `Comparison.runs`.
    estimator: Any = None  # None if the run was read from a folder.


def run(method: Any, data: Data, split: Split, *, costs: bool) -> Run:
    train, test = split
    started = time.perf_counter()
    model = _fit(method, data, train)
    fitted = time.perf_counter()
    scores = _scores(model, _safe_indexing(data.bags, test), data.labels.shape[1])
    last = model[-1] if isinstance(model, Pipeline) else model
    if isinstance(last, Tagger):
        last = last.model_
    chosen = getattr(last, "best_params_", {})
    facts = {
        "kept": _kept_share(last),
        "setting": ", ".join(f"{name}={value}" for name, value in chosen.items()),
        "fit_seconds": fitted - started,
        "predict_seconds": time.perf_counter() - fitted,
    }
    if costs:
        sample = np.unique(test[np.arange(_TIMED_IMAGES) * len(test) // _TIMED_IMAGES])
        seconds = _uncached_seconds(model, _safe_indexing(data.bags, sample))
        facts |= {"seconds_per_image": seconds / len(sample), "megabytes": _megabytes(model)}
    for name in "n_kept", "n_candidates":
        facts[name] = float(np.sum(getattr(last, f"{name}_", np.nan)))
    return Run(scores, facts | getattr(last, "measures_", {}), model)


def _kept_share(model: Any) -> float:
    """The paper's sparsity: the patches kept, over the candidates, summed over classes."""
    if not hasattr(model, "n_kept_"):
        return np.nan
    return float(model.n_kept_.sum() / model.n_candidates_.sum())


def accepted(method: Any) -> set[str]:
    """Which of `groups` and `known` the method's fit takes."""
    if isinstance(method, Tagger):
        return {"groups", "known"}
    if _is_router(method):
        return get_routing_for_object(method).consumes("fit", ["groups", "known"])
    return {name for name in ("groups", "known") if has_fit_parameter(method, name)}


def _is_router(method: Any) -> bool:
    """Whether this is a pipeline, a search or another wrapper that passes arguments on."""
    try:
        return isinstance(get_routing_for_object(method), MetadataRouter)
    except RecursionError:  # RidgeClassifierCV asks its own default scorer, which asks it again.
        return False


def _is_ours(method: Any) -> bool:
    """Whether this is one of c2i's models, or a pipeline or a search that ends in one."""
    if isinstance(method, Pipeline):
        return _is_ours(method[-1])
    return isinstance(method, Model) or (
        hasattr(method, "estimator") and _is_ours(method.estimator)
    )


def _fit(method: Any, data: Data, train: np.ndarray) -> Any:
    extras = {name: getattr(data, name)[train] for name in accepted(method)}
    model, bags, labels = (
        clone(method, safe=False),
        _safe_indexing(data.bags, train),
        data.labels[train],
    )
    if isinstance(model, Tagger):
        if not all(isinstance(path, str | os.PathLike) for path in bags):
            raise ValueError(
                "a Tagger extracts its own features, so it needs paths in place of bags"
            )
        names = data.classes or map(str, range(labels.shape[1]))
        return model.fit(Collection(bags, names, labels, **extras))
    if data.classes and _is_ours(model):  # Its warnings then name the classes.
        labels = pd.DataFrame(labels, columns=data.classes)
    elif not _is_ours(model):  # RidgeClassifier would turn its targets of −1 into True.
        labels = labels.astype(int)
    with config_context(enable_metadata_routing=bool(extras) and _is_router(method)):
        model.fit(bags, labels, **extras)
    return model


def _scores(model: Any, bags: Any, n_classes: int = 0) -> np.ndarray:
    if isinstance(model, Tagger):
        return model.scores(bags).to_numpy()
    scores = (getattr(model, "decision_function", None) or model.predict_proba)(bags)
    if isinstance(scores, list) and np.ndim(scores[0]) == 2:
        # Forests and nearest neighbours give each class a column per answer that they have seen.
        pairs = zip(scores, model.classes_, strict=True)
        return np.transpose([shares @ own for shares, own in pairs])
    scores = np.asarray(scores)
    if n_classes == 1 and scores.shape[1:] != (1,):  # scikit-learn takes it for a binary task.
        return np.c_[scores if scores.ndim == 1 else scores[:, -1]]
    return scores


def _uncached_seconds(model: Any, bags: Any) -> float:
    """Processor time on one core. It is the best of a few rounds, since a first one runs cold."""

    def measure() -> float:
        timer = timeit.Timer(lambda: _scores(model, bags), timer=time.process_time)
        seconds, calls = 0.0, 0
        with uncached():
            while seconds < _LEAST_SECONDS:
                seconds, calls = seconds + timer.timeit(1), calls + 1
        return seconds / calls

    return on_one_core(lambda: min(measure() for _ in range(_ROUNDS)))


def _megabytes(model: Any) -> float:
    try:
        return len(pickle.dumps(model, protocol=5)) / 1e6
    except PICKLING_ERRORS:
        return np.nan
