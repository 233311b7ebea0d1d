"""The default tagger, on both kinds of features, against their usual baselines."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

from benchmarks.records import SEED, WORK, finished_part, save
from c2i import Collection, Tagger, compare, load_dataset
from c2i.datasets.collection import fingerprint
from c2i.experiments.protocols import paper_protocol
from c2i.features import Classic, DINOv2, DINOv2Vectors
from c2i.models import BagOfWords, Evidence, LogisticProbe
from c2i.runtime.parallel import parallel_map
from c2i.runtime.progress import progress
from c2i_core.scoring import annotation_scores, mean_average_precision, reliability

TAGGERS = {"classic": "Evidence, classic", "dinov2": "Evidence, DINOv2"}
BASELINES: dict[str, Any] = {
    "Bag of words, classic": make_pipeline(Classic(), BagOfWords()),
    "Logistic probe, DINOv2": make_pipeline(DINOv2Vectors(n_components=None), LogisticProbe()),
}


def run(source: str) -> None:
    protocol, parts = paper_protocol(load_dataset(source), seed=SEED), WORK / f"tagger-{source}"
    photos, data = protocol.photos, fingerprint(protocol.photos)
    baselines = compare(
        BASELINES,
        photos.paths,
        photos.labels,
        cv=protocol.splits,
        groups=photos.groups,
        known=photos.known,
        resume=parts,
    )
    runs, curves = [baselines.runs[["map"]].reset_index()], []
    for features, method in TAGGERS.items():
        tested = []
        for split, (train, test) in enumerate(progress(protocol.splits, method)):
            inputs = data, train, features, Classic(), DINOv2(), Evidence()
            compute = partial(held_out_pairs, features, photos[train], photos[test])
            tested.append(finished_part(parts, inputs, compute))
            runs.append(pd.DataFrame([measures(tested[-1])]).assign(method=method, split=split))
        pairs = pd.concat(tested).query("known")
        curve = reliability(pairs[["label"]], pairs[["probability"]])
        curves.append(pd.DataFrame(curve._asdict()).assign(method=method))
    ratio = np.mean([len(test) / len(train) for train, test in protocol.splits])
    facts = pd.DataFrame([{"test_per_train": ratio, "train": len(protocol.splits[0][0])}])
    tables = {"facts": facts, "runs": pd.concat(runs), "reliability": pd.concat(curves)}
    save(f"tagger-{source}", tables, data)


def held_out_pairs(
    features: str, train: Collection, test: Collection, *, pointing: bool = True
) -> pd.DataFrame:
    """Fit a tagger, and return a row for each test photo and class."""
    tagger = Tagger(features=features, random_state=SEED).fit(train)
    tagger.features_.transform(test)  # Tagging reads the cache, but does not fill it.
    scores, quality = tagger.scores(test), tagger.quality()
    probabilities = tagger.probabilities(test).to_numpy()
    columns = {
        "photo": np.c_[: len(test)],
        "label": test.labels,
        "known": test.known,
        "score": scores,
        "probability": probabilities,
        "tag": probabilities >= quality["threshold"].to_numpy(),
        "base_rate": train.labels.sum(axis=0) / train.known.sum(axis=0),
        "stated_precision": quality["precision"].fillna(0),
        "stated_precision_low": quality["precision_low"].fillna(0),
        "stated_recall": quality["recall"].fillna(0),
        "kept": tagger.model_.n_kept_,
        **(_pointing(tagger, test) if pointing else {"peak": np.nan, "centre": np.nan}),
    }
    shape = test.labels.shape
    return pd.DataFrame({name: np.broadcast_to(v, shape).ravel() for name, v in columns.items()})


def _pointing(tagger: Tagger, test: Collection) -> dict[str, np.ndarray]:
    """Whether the heat map's peak, and the photo's centre, lie in a class's region."""
    peak, centre = np.full((2, *test.labels.shape), np.nan)

    def point(i: int) -> None:
        for name, region in test.regions(i).items():
            if name in test.classes and test.labels[i, label := test.classes.index(name)]:
                peak[i, label] = region.flat[tagger.explain(test.paths[i], name).heatmap.argmax()]
                centre[i, label] = region[region.shape[0] // 2, region.shape[1] // 2]

    parallel_map(point, range(len(test)), "Heat maps")
    return {"peak": peak, "centre": centre}


def measures(pairs: pd.DataFrame) -> dict[str, float]:
    def table(column: str) -> np.ndarray:
        return pairs[column].to_numpy().reshape(pairs["photo"].nunique(), -1)

    labels, known, usable = table("label"), table("known"), pairs.query("known")
    tags = annotation_scores(labels, table("tag"), known=known)
    means = pairs[["stated_precision", "stated_recall", "kept", "peak", "centre"]].mean()
    return means.to_dict() | {
        "map": mean_average_precision(labels, table("score"), known=known),
        "precision": tags.precision,
        "recall": tags.recall,
        "brier": ((usable["probability"] - usable["label"]) ** 2).mean(),
        "base_brier": ((usable["base_rate"] - usable["label"]) ** 2).mean(),
    }
