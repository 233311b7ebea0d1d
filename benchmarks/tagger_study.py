"""The taggers, on both kinds of features, against their baselines."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from benchmarks.records import SEED, WORK, finished_part, save
from c2i import Collection, Tagger, compare, load_dataset
from c2i.experiments.splits import paper_protocol
from c2i.features import Classic, DINOv2, DINOv2Vectors
from c2i.models import BagOfWords, Evidence, Exemplars, LogisticProbe, PatchProbe
from c2i.photos.collection import fingerprint
from c2i.runtime.progress import progress
from c2i_core.scoring import annotation_scores, mean_average_precision, reliability


class Study(NamedTuple):
    taggers: dict[str, Tagger]
    baselines: dict[str, Any]


SETS = {"msrc": "MSRC", "voc2007": "VOC", "mirflickr": "MIRFlickr"}
REGIONS = DINOv2(precision="int8", regions=32)  # The default features.
PATCHES = DINOv2(precision="int8")

# Each has its own result files, so that one model can be measured anew without the other.
STUDIES = {
    "tagger": Study(
        {
            "Evidence, classic": Tagger(features=Classic(), model=Evidence(random_state=SEED)),
            "Evidence, DINOv2": Tagger(features=DINOv2(), model=Evidence(random_state=SEED)),
        },
        {
            "Bag of words, classic": make_pipeline(Classic(), BagOfWords()),
            "Logistic probe, DINOv2": make_pipeline(
                DINOv2Vectors(n_components=None), LogisticProbe()
            ),
        },
    ),
    "exemplars": Study(
        {"Exemplars, DINOv2": Tagger(features=REGIONS, model=Exemplars(random_state=SEED))},
        {"Patch probe, DINOv2": make_pipeline(REGIONS, PatchProbe())},
    ),
}
TAGGERS = {name: tagger for study in STUDIES.values() for name, tagger in study.taggers.items()}


def run(study: str, source: str) -> None:
    protocol, parts = paper_protocol(load_dataset(source), seed=SEED), WORK / f"{study}-{source}"
    photos, data = protocol.photos, fingerprint(protocol.photos)
    baselines = compare(
        STUDIES[study].baselines,
        photos.paths,
        photos.labels,
        cv=protocol.splits,
        groups=photos.groups,
        known=photos.known,
        resume=parts,
    )
    runs, curves = [baselines.runs[["map"]].reset_index()], []
    for method, tagger in STUDIES[study].taggers.items():
        tested = []
        for split, (train, test) in enumerate(progress(protocol.splits, method)):
            compute = partial(held_out_pairs, tagger, photos[train], photos[test])
            tested.append(finished_part(parts, (data, train, tagger), compute))
            runs.append(pd.DataFrame([measures(tested[-1])]).assign(method=method, split=split))
        pairs = pd.concat(tested).query("known")
        curve = reliability(pairs[["label"]], pairs[["probability"]])
        curves.append(pd.DataFrame(curve._asdict()).assign(method=method))
    ratio = np.mean([len(test) / len(train) for train, test in protocol.splits])
    facts = pd.DataFrame([{"test_per_train": ratio, "train": len(protocol.splits[0][0])}])
    tables = {"facts": facts, "runs": pd.concat(runs), "reliability": pd.concat(curves)}
    save(f"{study}-{source}", tables, data)


def held_out_pairs(tagger: Tagger, train: Collection, test: Collection) -> pd.DataFrame:
    """Fit a copy of the tagger, and return a row for each test photo and class."""
    return tagged_pairs(clone(tagger).fit(train), train, test)


def tagged_pairs(tagger: Tagger, train: Collection, test: Collection) -> pd.DataFrame:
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
        "stated_recall": quality["recall"].fillna(0),
        "kept": tagger.model_.n_kept_,
    }
    shape = test.labels.shape
    return pd.DataFrame({name: np.broadcast_to(v, shape).ravel() for name, v in columns.items()})


def measures(pairs: pd.DataFrame) -> dict[str, float]:
    def table(column: str) -> np.ndarray:
        return pairs[column].to_numpy().reshape(pairs["photo"].nunique(), -1)

    labels, known, usable = table("label"), table("known"), pairs.query("known")
    tags = annotation_scores(labels, table("tag"), known=known)
    means = pairs[["stated_precision", "stated_recall", "kept"]].mean()
    return means.to_dict() | {
        "map": mean_average_precision(labels, table("score"), known=known),
        "precision": tags.precision,
        "recall": tags.recall,
        "brier": ((usable["probability"] - usable["label"]) ** 2).mean(),
        "base_brier": ((usable["base_rate"] - usable["label"]) ** 2).mean(),
    }
