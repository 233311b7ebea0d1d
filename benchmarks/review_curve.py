"""How good are the tags after 0 to 120 answers? The true labels answer, on the official VOC 2007.

The library is 2000 photos of trainval. The tags are measured on the test photos, and the baseline's
settings are chosen on the rest of trainval.
"""

import shutil
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from benchmarks.official_voc import official_photos, official_split
from benchmarks.records import SEED, WORK, finished_part, save
from benchmarks.tagger_study import REGIONS
from c2i import Collection, Review
from c2i.features import DINOv2Vectors
from c2i.photos.collection import fingerprint
from c2i.review.asking import wanted_ranks
from c2i.runtime.progress import progress
from c2i_core.scoring import average_precision
from c2i_core.threads import single_threaded_blas

LIBRARY, PAGE, DRAWS = 2000, 12, 3
MEASURED = 0, 12, 24, 36, 60, 84, 120  # Numbers of answers, beside the first examples.
_PARTS = WORK / "official-voc-review"
_PROBE_GRID = (1, 10, 100), (0, 4, 12, 36)  # C, and the weight of all the unanswered photos.
_BACKGROUND, _NEVER_NEGATIVE = 300, 0.2

Curve = Iterator[
    tuple[int, np.ndarray]
]  # A number of answers, and then the log odds, photos × classes.


def shuffled_trainval() -> Collection:
    train, _ = official_split()
    return train[np.random.default_rng(SEED).permutation(len(train))]


def unlabelled_folder(photos: Collection) -> Path:
    """Return a folder of links to these photos."""
    folder = _PARTS / f"library-{len(photos)}"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for path in photos.paths:
        (folder / path.name).symlink_to(path)
    return folder


def truth(photos: Collection) -> np.ndarray:
    """Return what the owner answers. An object that VOC marks as difficult is still there."""
    return photos.labels | ~photos.known


def first_examples(photos: Collection, column: int, draw: int, count: int = 3) -> np.ndarray:
    rng = np.random.default_rng([SEED, draw, column])
    return rng.permutation(np.flatnonzero(photos.labels[:, column]))[:count]


def run() -> None:
    trainval, (_, test), data = (
        shuffled_trainval(),
        official_split(),
        fingerprint(official_photos()),
    )
    library, rest = trainval[:LIBRARY], trainval[LIBRARY:]
    bags = cache(lambda: REGIONS.transform(test))
    vectors = cache(partial(_vectors, library, rest, test))

    def part(name: object, photos: Collection, curve: Callable[[], Curve]) -> pd.DataFrame:
        return finished_part(_PARTS, (data, name), lambda: measured(photos, curve()))

    def probe(setting: tuple[int, int], draw: int, tested: int, most: int) -> Curve:
        return _probe_curve(library, vectors()[0], vectors()[tested], draw, most, *setting)

    trials = {own: part(own, rest, partial(probe, own, 0, 1, 60)) for own in product(*_PROBE_GRID)}
    best = max(trials, key=lambda own: trials[own].query("answers == 60")["F1"].mean())
    methods = {
        "Review": partial(_review_curve, library, bags),
        "Review, from one example": partial(_review_curve, library, bags, examples=1),
        "Random questions": partial(_review_curve, library, bags, at_random=True),
        "Logistic probe": partial(probe, best, tested=2, most=MEASURED[-1]),
    }
    rows = [
        part((name, draw), test, partial(curve, draw)).assign(method=name, draw=draw)
        for draw, (name, curve) in progress(list(product(range(DRAWS), methods.items())), "Draws")
    ]
    figures = ["AP", "precision", "recall", "F1"]
    everything = pd.concat(rows)
    curves = everything.groupby(["method", "draw", "answers"], sort=False)[figures].mean()
    at_60 = everything.query("method == 'Review' and answers == 60")
    tables = {
        "curves": curves.reset_index(),
        "classes": at_60.groupby("class")[figures].mean().reset_index(),
        "probe": pd.DataFrame([best], columns=["C", "background_weight"]),
    }
    save("official-voc-review", tables, data)


def _review_curve(
    library: Collection,
    test_bags: Callable[[], list[np.ndarray]],
    draw: int,
    *,
    examples: int = 3,
    at_random: bool = False,
) -> Curve:
    names, rng = [path.name for path in library.paths], np.random.default_rng([SEED, draw])
    answers = pd.DataFrame(truth(library), names, library.classes)
    with TemporaryDirectory() as place:
        review = Review(unlabelled_folder(library), features=REGIONS, answers=f"{place}/a.csv")
        for column, tag in enumerate(library.classes):
            first = first_examples(library, column, draw, examples)
            review.answer(tag, {names[i]: True for i in first})
        for count in range(0, MEASURED[-1] + 1, PAGE):
            for tag in library.classes if count else ():
                if at_random:
                    left = answers.index.difference([path.name for path in review.answers(tag)])
                    asked = rng.choice(left, PAGE, replace=False).tolist()
                else:
                    asked = [path.name for path in review.ask(tag, PAGE)]
                review.answer(tag, answers.loc[asked, tag].to_dict())
            if count in MEASURED:
                yield count, review.tagger(library.classes).model_.decision_function(test_bags())


def _vectors(*parts: Collection) -> list[np.ndarray]:
    """Return each part's class tokens and mean patches, centred on the first and of unit length."""
    extractor = DINOv2Vectors(patches=REGIONS, n_components=None).fit(parts[0])
    vectors = [extractor.transform(part) for part in parts]
    centred = [own - vectors[0].mean(axis=0) for own in vectors]
    return [own / np.linalg.norm(own, axis=1, keepdims=True) for own in centred]


def _probe_curve(
    library: Collection,
    vectors: np.ndarray,
    tested: np.ndarray,
    draw: int,
    most: int,
    C: float,
    background_weight: float,
) -> Curve:
    """Run the same loop with a logistic regression on whole photos."""
    answers = truth(library)
    asked = [first_examples(library, k, draw).tolist() for k in range(len(library.classes))]
    for count in range(0, most + 1, PAGE):
        scores = []
        for rows, labels in zip(asked, answers.T, strict=True):
            model = _fit_probe(vectors, rows, labels[rows], C, background_weight)
            scores.append(model.decision_function(tested))
            left = np.setdiff1d(np.arange(len(vectors)), rows)
            likely = model.predict_proba(vectors[left])[:, 1]
            ranked = left[np.argsort(-likely, kind="stable")].tolist()
            for taken, rank in enumerate(wanted_ranks(likely, labels[rows], PAGE)):
                rows.append(ranked.pop(int(np.clip(rank - taken, 0, len(ranked) - 1))))
        if count in MEASURED:
            yield count, np.transpose(scores)


@single_threaded_blas
def _fit_probe(
    vectors: np.ndarray, rows: list[int], labels: np.ndarray, C: float, background_weight: float
) -> LogisticRegression:
    """Like the review's probe, it may take the less likely unanswered photos as weak negatives."""
    background = np.setdiff1d(np.arange(_BACKGROUND), rows)
    scores = vectors[background] @ vectors[rows][labels].mean(axis=0)
    background = background[scores <= np.quantile(scores, 1 - _NEVER_NEGATIVE)]
    total = background_weight if background_weight or not labels.all() else PAGE
    own = np.where(labels, max(1, PAGE / labels.sum()), 1)
    return LogisticRegression(C=C, max_iter=1000).fit(
        vectors[[*rows, *background]],
        np.r_[labels, np.zeros(len(background))],
        np.r_[own, np.full(len(background), total / len(background))],
    )


def measured(photos: Collection, curve: Curve) -> pd.DataFrame:
    rows = []
    for (count, scores), (column, name) in product(curve, enumerate(photos.classes)):
        known = photos.known[:, column]
        labels, own = photos.labels[known, column], scores[known, column]
        right, given = np.sum(labels & (own >= 0)), np.sum(own >= 0)
        rows.append(
            {
                "answers": count,
                "class": name,
                "AP": float(average_precision(labels, own)),
                "precision": right / max(given, 1),
                "recall": right / labels.sum(),
                "F1": 2 * right / (given + labels.sum()),
            }
        )
    return pd.DataFrame(rows)
