"""Does approximate search pay? The paper's kd-forest and rounding to bytes, on a fold of MSRC."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import pandas as pd

from benchmarks.records import SEED, save
from benchmarks.timing import empty_cache, race
from c2i import Collection, Tagger, load_dataset
from c2i.experiments.splits import paper_protocol
from c2i.features import Classic, DenseSIFT
from c2i.models import C2I, I2C, LC2IL1
from c2i.models.kept_patches import ClassPatches, KeptPatches
from c2i.photos.collection import fingerprint
from c2i.runtime.context import uncached
from c2i_core.scoring import mean_average_precision
from c2i_core.threads import thread_map

_KD_FOREST, _CHECKS = {"algorithm": 1, "trees": 5}, {"checks": 100}
_C2I_PATCHES = 100  # Per image. With all of them, the forest would take ten minutes.

Scoring = Callable[[], np.ndarray]
Contest = tuple[str, str, Scoring, Scoring]  # The work, the approximation, exact, approximate.


def run() -> None:
    protocol = paper_protocol(load_dataset("msrc"), seed=SEED)
    train, test = (protocol.photos[part] for part in protocol.splits[0])
    rows = []
    for work, way, exact, approximate in [*_forests(train, test), *_bytes(train, test)]:
        with empty_cache(), uncached():
            timed = race({"exact": exact, "approximate": approximate}, 5 if way == "Bytes" else 1)
        rows.append({"work": work, "way": way, "images": len(test)})
        for name, (seconds, scores) in timed.items():
            score = mean_average_precision(test.labels, scores)
            rows[-1] |= {f"{name}_seconds": seconds, f"{name}_map": score}
    data = fingerprint(protocol.photos)
    save("approximate", {"rows": pd.DataFrame(rows)}, data, ["opencv-python-headless"])


def _forests(train: Collection, test: Collection) -> list[Contest]:
    cv2.setRNGSeed(SEED)
    known, bags = DenseSIFT().transform(train), DenseSIFT().transform(test)
    models = {"I2C": I2C(), "C2I": C2I(patches_per_image=_C2I_PATCHES), "LC2I-L1": LC2IL1()}
    contests: list[Contest] = []
    for name, model in models.items():
        model.fit(known, train.labels, groups=train.groups)
        classes = [model.class_patches(label) for label in model.classes_.tolist()]
        if isinstance(model, I2C):
            by_forest = _forest_per_class(classes, bags)
        else:
            by_forest = _forest_per_image(classes, bags)
        contests.append((name, "kd-forest", partial(model.decision_function, bags), by_forest))
    return contests


def _forest_per_class(classes: list[ClassPatches], bags: list[np.ndarray]) -> Scoring:
    """Building these belongs to training, so it is not timed."""
    forests = [cv2.flann.Index(kept.descriptors, _KD_FOREST) for kept in classes]
    return lambda: np.transpose(
        thread_map(lambda forest: [-_search(forest, bag).mean() for bag in bags], forests)
    )


def _forest_per_image(classes: list[ClassPatches], bags: list[np.ndarray]) -> Scoring:
    kept = ClassPatches.joined(classes)
    labels = np.repeat(np.arange(len(classes)), [len(own.weights) for own in classes])
    first, rows = kept.distinct()
    patches = kept.descriptors[first]

    def score(bag: np.ndarray) -> np.ndarray:
        distances = _search(cv2.flann.Index(bag, _KD_FOREST), patches)
        return -np.bincount(labels, kept.weights * distances[rows], len(classes))

    return lambda: np.array(thread_map(score, bags))


def _search(forest: "cv2.flann.Index", patches: np.ndarray) -> np.ndarray:
    return forest.knnSearch(patches, 1, params=_CHECKS)[1][:, 0]


def _in_bytes(kept: KeptPatches) -> KeptPatches:
    """Return the same model with each principal component rounded to one of 256 levels."""
    step = float(np.abs(kept.project(ClassPatches.joined(kept.classes).descriptors)).max() / 127)

    def project(patches: np.ndarray) -> np.ndarray:
        levels = (kept.project(patches) / step + 128).round().clip(0, 255)
        return np.pad(levels, [(0, 0), (0, -levels.shape[1] % 4)])  # The kernel takes four at once.

    def match(distances: np.ndarray, scales: np.ndarray) -> np.ndarray:
        return kept.match_function(distances * step**2, scales)

    return replace(kept, project=project, match_function=match)


def _bytes(train: Collection, test: Collection) -> list[Contest]:
    exact = Tagger(features="classic", check_duplicates=False, random_state=SEED).fit(train)
    rounded = deepcopy(exact)
    model = rounded.model_
    model.kept_ = _in_bytes(model.kept_)
    bags = Classic().transform(test)
    return [
        (
            "Evidence",
            "Bytes",
            partial(exact.model_.decision_function, bags),
            partial(model.decision_function, bags),
        ),
        (
            "Evidence, from the files",
            "Bytes",
            partial(exact.scores, test),
            partial(rounded.scores, test),
        ),
    ]
