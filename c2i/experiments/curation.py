"""Striking patches out of the evidence model, one class at a time, judged on validation photos."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from c2i.datasets import Collection
from c2i.datasets.collection import class_index, photo_names
from c2i.experiments.splits import quarter_split
from c2i.features.patches import PatchExtractor, box_centres
from c2i.models import Evidence
from c2i.models.candidates import Candidates
from c2i.models.kept_patches import ClassPatches
from c2i.runtime.block_table import BlockTable, Shelf
from c2i.tagger.striking import Strike, struck_patches
from c2i_core.distance import nearest_patches
from c2i_core.scoring import average_precision
from c2i_core.threads import single_threaded_blas

_HELD_DISTANCES = 2**27  # 512 MB.


@dataclass(frozen=True)
class StruckPatch:
    """A strike as a parameter file holds it: the patch of a photo whose centre is nearest."""

    label: str
    photo: str
    x: float
    y: float


def as_strikes(
    struck: Iterable[StruckPatch], photos: Collection, features: PatchExtractor
) -> list[Strike]:
    paths, strikes = dict(zip(photo_names(photos), photos.paths, strict=True)), []
    for patch in struck:
        class_index(photos.classes, patch.label)
        if patch.photo not in paths:
            raise ValueError(f"strike names {patch.photo!r}, which is not a photo of {photos.name}")
        (image,) = features.patches([paths[patch.photo]])
        nearest = np.linalg.norm(box_centres(image.boxes) - (patch.x, patch.y), axis=1).argmin()
        strikes.append(Strike(patch.label, image.descriptors[nearest]))
    return strikes


@dataclass(frozen=True)
class ClassFit:
    kept: ClassPatches  # From the strongest for the class to the strongest against it.
    precision: float  # On the validation photos. NaN if none has the class.


class _Remembering(Evidence):
    """Keeps each candidate's distances, since a strike brings in only a few new candidates."""

    def __init__(self, *, random_state: int = 0) -> None:
        super().__init__(random_state=random_state)
        self._rows: dict[int, np.ndarray] = {}
        self._bags: list[int] = []

    def _distances(
        self, candidates: Candidates, patches: np.ndarray, bags: list[np.ndarray], shelf: Shelf
    ) -> BlockTable:
        identities, wanted = [id(bag) for bag in bags], patches.tolist()
        if len(wanted) * len(bags) > _HELD_DISTANCES:
            return super()._distances(candidates, patches, bags, shelf)
        if identities != self._bags or len(self._rows) * len(bags) > _HELD_DISTANCES:
            self._rows, self._bags = {}, identities
        new = np.array([patch for patch in wanted if patch not in self._rows], int)
        table = super()._distances(candidates, new, bags, shelf)
        found = table.take(np.arange(len(new)), np.ones(len(bags), bool))
        self._rows.update(zip(new.tolist(), found, strict=True))
        rows = np.array([self._rows[patch] for patch in wanted], np.float32)
        return BlockTable([shelf.put(rows.reshape(-1, len(bags)))])


class CurationStudy:
    """A quarter of `train` is set aside for validation. No test photo is ever passed in."""

    def __init__(self, train: Collection, features: PatchExtractor, random_state: int = 0) -> None:
        self.photos, self.validation = (train[part] for part in quarter_split(train, random_state))
        self.images, self.validation_images = map(features.patches, (self.photos, self.validation))
        self._whole, self._features = train, features
        self._model = _Remembering(random_state=random_state)
        bags, photos = [image.descriptors for image in self.images], self.photos
        self._training = self._model._training(bags, photos.labels, photos.groups, photos.known)
        with single_threaded_blas:
            self._model._learn(self._training)
        self._unstruck = self._measured(range(len(photos.classes)))
        self._refitted = lru_cache(32)(self._refit)

    def fit(self, label: str, struck: Iterable[StruckPatch] = ()) -> ClassFit:
        """The class as a tagger would learn it without these patches and their look-alikes."""
        column = class_index(self.photos.classes, label)
        own = tuple(patch for patch in struck if patch.label == label)
        return self._refitted(column, own) if own else self._unstruck[column]

    def strike_of(self, label: str, kept: ClassPatches, index: int) -> StruckPatch:
        image = kept.images[index]
        x, y = box_centres(self.images[image].boxes[kept.patches[index]]).tolist()
        return StruckPatch(label, photo_names(self.photos)[image], round(x, 1), round(y, 1))

    @single_threaded_blas
    def matches(self, kept: ClassPatches, index: int) -> tuple[np.ndarray, np.ndarray]:
        """In each validation photo: the patch nearest to a kept one, and its distance."""
        project = self._model._project
        patch = project(kept.descriptors[[index]])
        found = [nearest_patches(patch, project(i.descriptors)) for i in self.validation_images]
        nearest, distances = map(np.concatenate, zip(*found, strict=True))
        return nearest, distances

    def _refit(self, column: int, struck: tuple[StruckPatch, ...]) -> ClassFit:
        training, strikes = self._training, as_strikes(struck, self._whole, self._features)
        alone = replace(
            training,
            pool=replace(training.pool, labels=training.labels[:, [column]]),
            known=training.known[:, [column]],
            struck=struck_patches(strikes, self.images, [self.photos.classes[column]]),
        )
        with single_threaded_blas:
            self._model._learn(alone)
        return self._measured([column])[0]

    @single_threaded_blas
    def _measured(self, columns: Sequence[int]) -> list[ClassFit]:
        """The model's classes, which are these of the collection."""
        model, validation = self._model, self.validation
        model._set_classes(len(columns))
        scores = model._scores([image.descriptors for image in self.validation_images])
        precisions = average_precision(
            validation.labels[:, columns], scores, known=validation.known[:, columns]
        )
        return [
            ClassFit(kept[np.argsort(-kept.weights, kind="stable")], precision)
            for kept, precision in zip(model.kept_, precisions.tolist(), strict=True)
        ]
