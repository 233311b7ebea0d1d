"""From a review's answers to a model for each tag, and from those models to one `Tagger`."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from c2i.features.network import NetworkExtractor
from c2i.labels.answers.table import Entry
from c2i.models import Exemplars
from c2i.models.exemplars import Selection
from c2i.models.few_labels import BACKGROUND, ENOUGH_YESES, Examples, learn_class
from c2i.models.kept_patches import ClassPatches, exponential_match
from c2i.review.history import History, Precision
from c2i.review.library import Library, Snapshot
from c2i.review.naming import caution, standing_guesses
from c2i.runtime.cache import Arrays
from c2i.tagger import Tagger
from c2i.tagger.by_patches import ByPatches
from c2i.tagger.calibration import QUALITY
from c2i.tagger.model_file import Fitted
from c2i.tagger.sources import remembered_photos, with_names
from c2i.tagger.striking import Reach, Strike
from c2i.tagger.validation import Validation
from c2i_core.arrays import digest
from c2i_core.distance import nearest_patches
from c2i_core.threads import single_threaded_blas

_UNCHECKED = "unchecked"
# A click stands for its region, or else for at most 20 patches: those that are most like its own.
_MOST_MEANT = 20
_ROUNDING = 1e-3  # A strike must reach its own patch.
_RECOGNISED = 8  # A settled patch is known again by so many of its numbers.


@dataclass(frozen=True)
class TagModel:
    """One tag's exemplars, and what they say of the library."""

    ready: Snapshot
    selection: Selection  # Its descriptors are projected, and its images are rows of the snapshot.
    probabilities: np.ndarray  # For each row of the snapshot.

    @property
    def key(self) -> str:
        """A digest that tells it from other models."""
        return digest(self.selection.kept.weights, float(self.selection.bias))

    def matches(self, row: int) -> tuple[np.ndarray, np.ndarray]:
        """Return for each kept patch its nearest patch in a photo, and what that contributes."""
        kept = self.selection.kept
        places, distances = nearest_patches(kept.descriptors, self.ready.bags[row])
        return places, kept.weights * exponential_match(distances, kept.typical)


class Learner:
    """Keeps each tag's model, and refits it only when its own answers have changed.

    Early in the first pass, it also follows the photos that are described.
    """

    def __init__(self, library: Library, random_state: int) -> None:
        self._library, self._seed = library, random_state
        self._fitted: dict[str, tuple[object, TagModel | None]] = {}

    def model(self, tag: str, history: History) -> TagModel | None:
        """Return the model that this history gives, or None if it gives none yet."""
        self._library.describe(history.photos)
        ready, earlier = self._library.ready, self._fitted.get(tag.casefold())
        inputs = ready, history.teaching, history.guesses, history.strikes
        if earlier and earlier[0] == inputs:
            return earlier[1]
        taught = [*history.teaching.values(), *standing_guesses(history)]
        answers = {ready.rows[e.image]: e for e in taught if e.image in ready.rows}
        strikes = [strike for strike in history.strikes if strike.image in ready.rows]
        lessons = sorted({str((e.picture, e.answer, e.point)) for e in answers.values()})
        struck = [(entry.picture, entry.point) for entry in strikes]
        key = digest(ready.space_key, lessons, struck, bool(history.teaching))
        selection = _from_arrays(self._library.settled.get(key), ready)
        if selection is None:
            # Guessing further from guesses alone would spread their errors.
            selection = self._learn(ready, answers, strikes, ENOUGH_YESES * bool(history.teaching))
            if selection and not history.teaching:
                log_odds = ready.bags.log_odds(selection, range(ready.bags.sample_size))
                selection = selection._replace(bias=selection.bias - caution(history, log_odds))
            if selection and self._library.settle():
                self._library.settled.put(key, **_as_arrays(selection, ready))
        model = selection and _applied(selection, ready)
        self._fitted[tag.casefold()] = inputs, model
        return model

    @single_threaded_blas
    def meant_patches(self, name: str, point: tuple[int, int]) -> np.ndarray:
        """Return the place of the region at an x and a y, or of the patches like the one there."""
        image, ready = self._library.patches(name), self._library.ready
        clicked = image.at(point)
        if image.cells is not None:
            return np.array([clicked])
        bag = ready.bags[ready.rows[name]]
        count = min(_MOST_MEANT, -(-len(bag) // 8))
        return np.argsort(-(bag @ bag[clicked]), kind="stable")[:count]

    def tagger(
        self,
        histories: Mapping[str, History],
        models: Mapping[str, TagModel],
        precisions: Mapping[str, Precision | None],
    ) -> Tagger:
        """Return a tagger with the same probabilities as these models, all of one snapshot."""
        library, ready = self._library, self._library.ready
        taught = {n for own in histories.values() for n in own.teaching if n in ready.rows}
        rows = np.concatenate([own.selection.kept.images for own in models.values()])
        names = sorted(taught | {ready.photos[row].name for row in rows})  # Some may be guesses.
        numbers = np.zeros(len(ready), int)
        numbers[[ready.rows[name] for name in names]] = np.arange(len(names))
        exemplars = Exemplars(random_state=self._seed)
        exemplars.keep_selections(
            [ready.bags.unprojected(own.selection, numbers) for own in models.values()],
            ready.bags.space.projection,
            np.empty((0, len(models))),
        )
        method = ByPatches(library.features, exemplars)
        identities = [ready.photos[ready.rows[name]].identity for name in names]
        sources = remembered_photos(
            [library.folder / name for name in names],
            [identity.short_digest for identity in identities],
            [identity.shape for identity in identities],
            {i: library.patches(names[i]) for i in method.shown_photos()},
            library.features.margins,
        )
        sources = with_names(sources, library.folder)

        yeses = [{n for n, e in own.teaching.items() if e.answer} for own in histories.values()]
        labels = np.array([[name in own for own in yeses] for name in names])
        facts = [_calibration(history, precisions[tag]) for tag, history in histories.items()]
        table = pd.DataFrame(facts, pd.Index(histories, name="class"))
        validation = Validation(table, np.full(labels.shape, np.nan), labels)
        strikes = [self._strike(tag, e) for tag, own in histories.items() for e in own.strikes]
        network = library.features.fingerprint()
        return Tagger.from_fitted(
            Fitted(method, network, list(models), sources, validation, strikes)
        )

    @single_threaded_blas
    def _learn(
        self, ready: Snapshot, answers: Mapping[int, Entry], strikes: list[Entry], enough_yeses: int
    ) -> Selection | None:
        reach, usable = self._reach(ready, strikes) if strikes else None, {}
        for row, entry in answers.items():
            if entry.answer and entry.point:
                places = self.meant_patches(entry.image, entry.point)
            else:
                places = np.arange(ready.bags.size_of(row))
            if reach:
                is_struck = reach.look_alikes(ready.bags[row][places], range(len(strikes)))
                places = places[~is_struck.any(axis=0)]
            usable[row] = places
        labels = {row: bool(entry.answer) for row, entry in answers.items()}
        return learn_class(
            Examples.of(ready.bags, labels, usable),
            ready.duplicates,
            Exemplars(),
            with_probe=isinstance(self._library.features, NetworkExtractor),
            enough_yeses=enough_yeses,
        )

    def _strike(self, tag: str, entry: Entry) -> Strike:
        assert entry.point, "the table's reader requires it"
        return Strike.at(tag, self._library.patches(entry.image), entry.point)

    def _reach(self, ready: Snapshot, strikes: list[Entry]) -> Reach:
        descriptors = [self._strike(entry.tag, entry).descriptor for entry in strikes]
        struck = ready.bags.space.projection(np.array(descriptors))
        reach = Reach.of(struck, ready.bags.distances(struck, range(min(BACKGROUND, len(ready)))))
        return reach._replace(limits=reach.limits + _ROUNDING)


@single_threaded_blas
def _applied(selection: Selection, ready: Snapshot) -> TagModel:
    return TagModel(ready, selection, expit(ready.bags.log_odds(selection, range(len(ready)))))


def _as_arrays(selection: Selection, ready: Snapshot) -> dict[str, object]:
    kept = selection.kept
    return {
        "contents": [ready.photos[row].identity.content for row in kept.images],
        "beginnings": kept.descriptors[:, :_RECOGNISED],
        **{name: vars(kept)[name] for name in ("patches", "weights", "typical")},
        "bias": selection.bias,
        "n_candidates": selection.n_candidates,
    }


def _from_arrays(stored: Arrays | None, ready: Snapshot) -> Selection | None:
    """Return a settled selection, unless its photos' patches differ, as on another machine."""
    if not stored:
        return None
    try:
        rows = np.array([ready.rows_by_content[own] for own in stored["contents"].tolist()])
        places = zip(rows, stored["patches"], strict=True)
        descriptors = np.array([ready.bags[row][place] for row, place in places])
    except LookupError:
        return None
    if not np.allclose(descriptors[:, :_RECOGNISED], stored["beginnings"], atol=0.02):
        return None
    kept = ClassPatches(descriptors, rows, stored["patches"], stored["weights"], stored["typical"])
    return Selection(kept, float(stored["bias"]), int(stored["n_candidates"]), np.empty(0))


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
