"""From a review's answers to a model for each tag, and from those models to one `Tagger`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from c2i.features.base import Patches
from c2i.features.network import NetworkExtractor
from c2i.labels.answers.table import Entry
from c2i.models import Exemplars
from c2i.models.exemplars import Selection
from c2i.models.few_labels import BACKGROUND, Examples, learn_class
from c2i.models.kept_patches import exponential_match
from c2i.review.journal import History, Precision
from c2i.review.library import Index, Library
from c2i.tagger import Tagger
from c2i.tagger.by_patches import ByPatches
from c2i.tagger.calibration import QUALITY
from c2i.tagger.model_file import Fitted
from c2i.tagger.sources import Source, identified, photo_digests, remembered_photos
from c2i.tagger.striking import Reach, Strike, patch_at
from c2i.tagger.validation import Validation
from c2i_core.distance import nearest_patches
from c2i_core.threads import single_threaded_blas

_UNCHECKED = "unchecked"
_MOST_MEANT = 20  # A click stands for at most 20 patches: those of its photo that are most like it.
_CODING_ERROR = 1e-3  # A strike must reach its own patch, although the index has rounded that.


@dataclass(frozen=True)
class TagModel:
    """One tag's exemplars, and what they say of the library."""

    index: Index
    selection: Selection  # Its descriptors are projected, and its images are rows of the index.
    probabilities: np.ndarray  # For each row of the index.

    def matches(self, row: int) -> tuple[np.ndarray, np.ndarray]:
        """Return for each kept patch its nearest patch in a photo, and what that contributes."""
        kept = self.selection.kept
        places, distances = nearest_patches(kept.descriptors, self.index.bags[row])
        return places, kept.weights * exponential_match(distances, kept.typical)


class Learner:
    """Keeps each tag's model, and refits it only when its answers or the library have changed."""

    def __init__(self, library: Library, random_state: int) -> None:
        self._library, self._seed = library, random_state
        self._fitted: dict[str, tuple[object, TagModel | None]] = {}

    def model(self, tag: str, history: History) -> TagModel | None:
        """Return the model that this history gives, or None if it gives none yet."""
        self._library.describe([*history.answers, *(strike.image for strike in history.strikes)])
        index = self._library.index
        answers = {index.rows[n]: e for n, e in history.teaching.items() if n in index.rows}
        strikes = [strike for strike in history.strikes if strike.image in index.rows]
        inputs = index, {row: (e.answer, e.point) for row, e in answers.items()}, strikes
        if self._fitted.get(tag.casefold(), [None])[0] != inputs:
            self._fitted[tag.casefold()] = inputs, self._learn(index, answers, strikes)
        return self._fitted[tag.casefold()][1]

    @single_threaded_blas
    def meant_patches(self, name: str, point: tuple[int, int]) -> np.ndarray:
        """Return the places of a photo's patch at an x and a y, and of those most like it."""
        clicked, index = patch_at(self._library.patches(name), point), self._library.index
        bag = index.bags[index.rows[name]]
        count = min(_MOST_MEANT, -(-len(bag) // 8))
        return np.argsort(-(bag @ bag[clicked]), kind="stable")[:count]

    def tagger(
        self,
        histories: Mapping[str, History],
        models: Mapping[str, TagModel],
        precisions: Mapping[str, Precision | None],
    ) -> Tagger:
        """Return a tagger that gives the same probabilities as these models, all of one index."""
        library, index = self._library, self._library.index
        names = sorted({n for own in histories.values() for n in own.teaching if n in index.rows})
        shown = {row for model in models.values() for row in model.selection.kept.images.tolist()}
        images = {n: library.patches(n) for n in sorted(index.photos[row].name for row in shown)}
        selections = [self._unprojected(own.selection, names, images) for own in models.values()]
        exemplars = Exemplars.from_selections(
            selections, index.bags.space.projection, random_state=self._seed
        )
        method = ByPatches(library.features, exemplars)
        sources = self._sources(names, images)

        yeses = [{n for n, e in own.teaching.items() if e.answer} for own in histories.values()]
        labels = np.array([[name in own for own in yeses] for name in names])
        rows = [_calibration(history, precisions[tag]) for tag, history in histories.items()]
        table = pd.DataFrame(rows, pd.Index(histories, name="class"))
        validation = Validation(table, np.full(labels.shape, np.nan), labels)
        strikes = [self._strike(tag, e) for tag, own in histories.items() for e in own.strikes]
        network = library.features.fingerprint()
        return Tagger.from_fitted(
            Fitted(method, network, list(models), sources, validation, strikes)
        )

    @single_threaded_blas
    def _learn(
        self, index: Index, answers: Mapping[int, Entry], strikes: list[Entry]
    ) -> TagModel | None:
        reach, usable = self._reach(index, strikes) if strikes else None, {}
        for row, entry in answers.items():
            if entry.answer and entry.point:
                places = self.meant_patches(entry.image, entry.point)
            else:
                places = np.arange(len(index.bags.coded[row].codes))
            if reach:
                is_struck = reach.look_alikes(index.bags[row][places], range(len(strikes)))
                places = places[~is_struck.any(axis=0)]
            usable[row] = places
        labels = {row: bool(entry.answer) for row, entry in answers.items()}
        selection = learn_class(
            Examples.of(index.bags, labels, usable),
            index.duplicates,
            with_probe=isinstance(self._library.features, NetworkExtractor),
        )
        return selection and TagModel(index, selection, index.bags.probabilities(selection))

    def _strike(self, tag: str, entry: Entry) -> Strike:
        assert entry.point, "the table's reader requires it"
        return Strike.at(tag, self._library.patches(entry.image), entry.point)

    def _reach(self, index: Index, strikes: list[Entry]) -> Reach:
        descriptors = [self._strike(entry.tag, entry).descriptor for entry in strikes]
        struck = index.bags.space.projection(np.array(descriptors))
        reach = Reach.of(struck, index.bags.distances(struck, range(min(BACKGROUND, len(index)))))
        return reach._replace(limits=reach.limits + _CODING_ERROR)

    def _unprojected(
        self, selection: Selection, names: list[str], images: Mapping[str, Patches]
    ) -> Selection:
        """Return the selection with the extractor's own descriptors, and these photos' numbers."""
        kept, photos = selection.kept, self._library.index.photos
        origins = [photos[row].name for row in kept.images]
        descriptors = [images[n].descriptors[k] for n, k in zip(origins, kept.patches, strict=True)]
        numbers = np.array([names.index(name) for name in origins])
        return selection._replace(
            kept=replace(kept, descriptors=np.array(descriptors), images=numbers)
        )

    def _sources(self, names: list[str], shown: Mapping[str, Patches]) -> list[Source]:
        """Return what a tagger remembers of these photos. Explanations show those in `shown`."""
        library, index = self._library, self._library.index
        photos = [index.photos[index.rows[name]] for name in names]
        sources = [Source(library.folder / p.name, p.shape, np.empty((0, 4)), b"") for p in photos]
        paths, images = [library.folder / name for name in shown], list(shown.values())
        remembered = remembered_photos(paths, photo_digests(paths), images, range(len(shown)))
        for name, source in zip(shown, remembered, strict=True):
            sources[names.index(name)] = source
        return identified(
            sources, [photo.identity.short_digest for photo in photos], library.folder
        )


def _calibration(history: History, precision: Precision | None) -> dict[str, object]:
    """The answers are a biased sample, so the only figure that is stated is that of a check."""
    row = dict.fromkeys([*QUALITY, "checked"], np.nan) | {
        "photos": sum(bool(entry.answer) for entry in history.teaching.values()),
        "threshold": history.threshold,
        "flag": _UNCHECKED,
        "slope": 1.0,
        "intercept": 0.0,
    }
    if precision:
        row |= {"precision": precision.value, "checked": precision.checked, "flag": ""}
    return row
