"""The taggers and their baselines on the official VOC 2007: trainval trains, and test tests."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from benchmarks.records import SEED, WORK, finished_part, save
from benchmarks.tagger_study import PATCHES, REGIONS
from benchmarks.timing import command_cost
from c2i import Collection, Tagger, load_dataset
from c2i.experiments import deletion_test, pointing_game
from c2i.features import DINOv2Vectors
from c2i.models import Exemplars, LogisticProbe, PatchProbe
from c2i.models.training import evenly
from c2i.photos.collection import fingerprint
from c2i.runtime.parallel import parallel_map
from c2i.tagger.evaluation import overall_figures

TAGGERS = {"Exemplars": "exemplars", "Evidence": "evidence"}
N_PATCHES = 1, 3, 5, 10, 20
DELETED_PHOTOS = 200  # Each takes about four passes through the network.
_N_PHOTOS = 9963
_PARTS = WORK / "official-voc"


def official_photos() -> Collection:
    photos = load_dataset("voc2007")
    if len(photos) != _N_PHOTOS:
        raise ValueError(
            f"this experiment needs the official VOC 2007 with its {_N_PHOTOS} photos, not a "
            f"set of {len(photos)}; docs/development.md says where it is"
        )
    return photos


def official_split() -> tuple[Collection, Collection]:
    photos = official_photos()
    return photos[photos.split != "test"], photos[photos.split == "test"]


def run() -> None:
    train, test = official_split()
    data, features = fingerprint(official_photos()), REGIONS
    for photos in train, test:
        features.transform(photos)  # So that the timed fits find them in the index.
    PATCHES.transform(test)  # Each map of the pointing game would run the network.

    def part(name: str, compute: Any, *arguments: Any) -> pd.DataFrame:
        found = finished_part(_PARTS, (data, name, compute.__name__), partial(compute, *arguments))
        return found.assign(method=name)

    costs = [part(name, _fit_cost, model) for name, model in TAGGERS.items()]
    figures, explanations = [], []
    for name, model in TAGGERS.items():
        tagger = Tagger.load(_PARTS / f"{model}.c2i")
        figures.append(part(name, _evaluated, tagger, test))
        explanations.append(part(name, _explained, tagger, test))
    vectors = DINOv2Vectors(patches=features, n_components=None)
    others = {
        "Patch probe": make_pipeline(features, PatchProbe(random_state=SEED)),
        "Exemplars, all patches": make_pipeline(PATCHES, Exemplars(random_state=SEED)),
        "Patch probe, all patches": make_pipeline(PATCHES, PatchProbe(random_state=SEED)),
        "Logistic probe": make_pipeline(vectors, LogisticProbe(random_state=SEED)),
    }
    for count in N_PATCHES:
        if count != Exemplars().n_patches:
            model = Exemplars(n_patches=count, random_state=SEED)
            others[f"Exemplars, {count}"] = make_pipeline(features, model)
    figures += [part(name, _ranked, pipeline, train, test) for name, pipeline in others.items()]
    tables = {"costs": costs, "figures": figures, "explanations": explanations}
    save("official-voc", {title: pd.concat(rows) for title, rows in tables.items()}, data)


def run_with_base() -> None:
    """Do the same for the two best methods on the next larger network."""
    (train, test), data = official_split(), fingerprint(official_photos())
    features, figures = clone(REGIONS).set_params(weights="facebook/dinov2-base"), []
    models = {"Exemplars": Exemplars(), "10 exemplars": Exemplars(n_patches=10)}
    for name, model in (models | {"Patch probe": PatchProbe()}).items():
        compute = partial(_ranked, make_pipeline(features, model), train, test)
        figures.append(finished_part(_PARTS, (data, name, features), compute).assign(method=name))
    save("official-voc-base", {"figures": pd.concat(figures)}, data)


def _fit_cost(model: str) -> pd.DataFrame:
    file = _PARTS / f"{model}.c2i"
    cost = command_cost("benchmarks.official_fit", model, file)
    row = {
        "seconds": float(cost["messages"].split()[-1]),
        "megabytes": cost["megabytes"],
        "private": cost["private"],
        "file_megabytes": file.stat().st_size / 1e6,
        "kept": Tagger.load(file).model_.n_kept_.mean(),
    }
    return pd.DataFrame([row])


def _evaluated(tagger: Tagger, test: Collection) -> pd.DataFrame:
    return tagger.evaluate(test).summary.reset_index()


def _ranked(pipeline: Any, train: Collection, test: Collection) -> pd.DataFrame:
    features, model = pipeline
    model.fit(features.fit_transform(train), train.labels, groups=train.groups, known=train.known)
    scores = model.decision_function(features.transform(test))
    return overall_figures(test, scores, None).dropna().reset_index()


def _explained(tagger: Tagger, test: Collection) -> pd.DataFrame:
    def share(pair: np.ndarray) -> float:
        return tagger.explain(test.paths[pair[0]], test.classes[pair[1]]).share_for(5)

    row = {"share": np.median(parallel_map(share, list(np.argwhere(test.labels)), "Shares"))}
    game = pointing_game(tagger, test).mean()
    row |= {"pointing": game["accuracy"], "centre": game["centre"]}
    row["dense_pointing"] = pointing_game(tagger, test, dense=True)["accuracy"].mean()

    deleted = deletion_test(tagger, test[evenly(len(test), DELETED_PHOTOS)])
    scores = deleted[["whole", "hidden", "shifted"]]
    # Scores have no common scale, so a loss is measured in each class's deviation of scores.
    scales = deleted["class"].map(tagger.scores(test).std())
    losses = scores.rsub(scores["whole"], axis=0).div(scales, axis=0).mean()
    row |= {"hidden_loss": losses["hidden"], "shifted_loss": losses["shifted"]}
    return pd.DataFrame([row | {"hidden_lower": (scores["hidden"] < scores["shifted"]).mean()}])
