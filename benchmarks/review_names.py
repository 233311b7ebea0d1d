"""How good is a tag that starts from its name? The true labels answer, as in `review_curve`.

The settings were chosen within the two libraries. The tags are measured on other photos.
"""

import warnings
from collections.abc import Callable
from functools import cache, partial
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.official_voc import official_photos, official_split
from benchmarks.records import SEED, WORK, finished_part, save
from benchmarks.review_curve import (
    LIBRARY,
    PAGE,
    first_examples,
    measured,
    shuffled_trainval,
    truth,
    unlabelled_folder,
)
from benchmarks.tagger_study import REGIONS
from c2i import Collection, Review, load_dataset
from c2i.features.siglip import SigLIP
from c2i.photos.collection import fingerprint, with_classes
from c2i.photos.index import look_up
from c2i.review.naming import SAMPLE, fits
from c2i.runtime.progress import progress

NAME = "official-voc-names"
FROM_NAME, FROM_EXAMPLES, SIGLIP = "From the name", "From three examples", "SigLIP alone"
MEASURED = 0, 12, 24, 60
_DRAWS, _MIRFLICKR_TESTED, _RARE_SHARE = 3, 1000, 0.005
_SPELLINGS = {
    **{"diningtable": "dining table", "pottedplant": "potted plant"},
    **{"tvmonitor": "tv monitor", "plant_life": "plant life"},
}
# No photo of the VOC library is labelled with these, and none was used to choose a setting.
_STRANGE = (
    *("rhinoceros", "octopus", "flamingo", "crocodile", "gorilla", "saxophone", "igloo"),
    *("windmill", "hot air balloon", "chess board", "sushi", "snowman", "tornado", "x-ray"),
    *("pineapple", "cactus", "sewing machine", "coral reef", "fireworks", "lobster"),
)
_SIGLIP_CUTS = np.arange(-5, 0.1, 0.5)


class Setting(NamedTuple):
    library: Collection
    test: Collection
    test_bags: Callable[[], list[np.ndarray]]

    @classmethod
    def of(cls, library: Collection, test: Collection) -> "Setting":
        return cls(library, test, cache(lambda: REGIONS.transform(test)))


def run() -> None:
    warnings.filterwarnings("ignore", "Found nothing")
    data, trainval, test = fingerprint(official_photos()), shuffled_trainval(), official_split()[1]
    voc, flickr = Setting.of(trainval[:LIBRARY], test), load_dataset("mirflickr")
    mirflickr = Setting.of(flickr[:LIBRARY], flickr[LIBRARY : LIBRARY + _MIRFLICKR_TESTED])

    def part(
        study: str, method: str, draw: int, compute: Callable[[], pd.DataFrame]
    ) -> pd.DataFrame:
        found = finished_part(WORK / NAME, (data, study, method, draw), compute)
        return found.assign(study=study, method=method, draw=draw)

    plans = [
        ("VOC", FROM_NAME, draw, partial(_curves, voc, FROM_NAME, draw)) for draw in range(_DRAWS)
    ]
    for method in FROM_NAME, FROM_EXAMPLES:
        plans.append(("MIRFlickr", method, 0, partial(_curves, mirflickr, method, 0)))
        plans.append(("Rare", method, 0, partial(_rare, voc, method)))
    plans += [
        (
            "All of trainval",
            FROM_NAME,
            0,
            partial(_curves, voc._replace(library=trainval), FROM_NAME, 0, 0),
        ),
        ("MIRFlickr", SIGLIP, 0, partial(_siglip_alone, mirflickr)),
        ("VOC", SIGLIP, 0, partial(_siglip_alone, voc)),
    ]
    absent = finished_part(WORK / NAME, (data, "absent"), partial(_absent, voc.library))
    rows = pd.concat(part(*plan) for plan in progress(plans, "Studies"))

    keys, figures = ["study", "method", "draw", "answers"], ["AP", "precision", "recall", "F1"]
    curves = rows.groupby(keys, sort=False)[[*figures, "is_learned"]].mean().reset_index()
    paged = rows[(rows["method"] == FROM_NAME) & (rows["study"] != "All of trainval")]
    ends = paged[paged["answers"].isin([24, 60])].pivot(
        index=["study", "draw", "class"], columns="answers", values=["F1", "needs_questions"]
    )
    gains = (ends["F1", 60] - ends["F1", 24]).astype(float).groupby(ends["needs_questions", 24])
    advice = gains.agg(["size", "mean"]).rename_axis("needs_questions").reset_index()
    save(NAME, {"curves": curves, "absent": absent, "advice": advice}, data)


def _curves(setting: Setting, method: str, draw: int, most: int = MEASURED[-1]) -> pd.DataFrame:
    """Teach every class in one review. A draw has its own sample, or its own examples."""
    library, rows = setting.library, []
    answers = pd.DataFrame(truth(library), [path.name for path in library.paths], library.classes)
    with TemporaryDirectory() as place:
        review = _review(library, place, draw)
        for column, tag in enumerate(library.classes):
            if method == FROM_NAME:
                review.start(tag, _SPELLINGS.get(tag))
            else:
                review.answer(
                    tag, dict.fromkeys(answers.index[first_examples(library, column, draw)], True)
                )
        for count in range(0, most + 1, PAGE):
            for tag in library.classes if count else ():
                review.answer(tag, {p: answers.loc[p.name, tag] for p in review.ask(tag, PAGE)})
            if count in MEASURED:
                rows.append(_measured(review, setting, count))
    return pd.concat(rows)


def _review(library: Collection, place: str, draw: int = 0) -> Review:
    folder = unlabelled_folder(library)
    return Review(folder, features=REGIONS, answers=f"{place}/a.csv", random_state=draw)


def _measured(review: Review, setting: Setting, count: int) -> pd.DataFrame:
    """A tag without a model tags no test photo."""
    test, is_learned = setting.test, list(map(review.is_learned, setting.test.classes))
    scores = np.full(test.labels.shape, -1.0)
    if learned := np.compress(is_learned, test.classes).tolist():
        scores[:, is_learned] = review.tagger(learned).model_.decision_function(setting.test_bags())
    needs = list(map(review.needs_questions, test.classes))
    return measured(test, iter([(count, scores)])).assign(
        is_learned=is_learned, needs_questions=needs
    )


def _thinned(photos: Collection, column: int, share: float) -> np.ndarray:
    """Return the rows without the class, and so many with it that they are this share."""
    others, rng = np.flatnonzero(~truth(photos)[:, column]), np.random.default_rng([SEED, column])
    members = rng.permutation(np.flatnonzero(photos.labels[:, column]))
    return np.sort(np.r_[others, members[: round(len(others) * share / (1 - share))]])


def _rare(voc: Setting, method: str) -> pd.DataFrame:
    """Make each class rare in turn, in the library and among the test photos."""
    curves = []
    for column in range(len(voc.library.classes)):
        (library, _), (test, rows) = (
            (
                with_classes(own[rows := _thinned(own, column, _RARE_SHARE)], np.array([column])),
                rows,
            )
            for own in (voc.library, voc.test)
        )
        bags = [voc.test_bags()[row] for row in rows]
        curves.append(_curves(Setting(library, test, partial(list, bags)), method, 0))
    return pd.concat(curves)


def _absent(library: Collection) -> pd.DataFrame:
    """Count the photos that get a tag which the library lacks, also after pages of noes."""

    def tagged(photos: Collection, kind: str, words: list[str]) -> list[dict[str, object]]:
        with TemporaryDirectory() as place:
            review = _review(photos, place)
            rows = []
            for own in words:
                review.start(own, _SPELLINGS.get(own))
                row = {"kind": kind, "words": own, "tagged": len(review.search(own))}
                for name in "after_a_page", "after_two":
                    review.answer(own, dict.fromkeys(review.ask(own, PAGE), False))
                    row[name] = len(review.search(own))
                rows.append(row)
            return rows

    rows = tagged(library, "A thing that VOC lacks", list(_STRANGE))
    for column, name in enumerate(library.classes):
        rows += tagged(library[_thinned(library, column, 0)], "A class that was taken out", [name])
    return pd.DataFrame(rows)


def _siglip_alone(setting: Setting) -> pd.DataFrame:
    """Score the test photos by their fit, with the cut that is best on a labelled sample."""
    network, sample = SigLIP(), setting.library[:SAMPLE]

    def scores(photos: Collection) -> np.ndarray:
        found = look_up(photos.paths, [network.product()], "SigLIP")
        vectors = np.array([own[0]["vector"] for own in found if isinstance(own, list)], np.float32)
        return np.transpose([fits(network, vectors, _SPELLINGS.get(c, c)) for c in photos.classes])

    own = scores(sample)
    cut = max(_SIGLIP_CUTS, key=lambda cut: measured(sample, iter([(0, own - cut)]))["F1"].mean())
    return measured(setting.test, iter([(0, scores(setting.test) - cut)])).assign(is_learned=True)
