"""Striking patches out of the evidence model, one class at a time, judged on validation photos."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from c2i.experiments.splits import quarter_split
from c2i.features.base import PatchExtractor
from c2i.models import EmptyClassWarning, Evidence
from c2i.models.evidence import ClassTask, EvidenceProblem
from c2i.models.kept_patches import ClassPatches, KeptPatches
from c2i.models.training import Candidates, Training
from c2i.photos.collection import Collection, class_index, photo_names
from c2i.runtime.scratch import empty_table
from c2i.runtime.tables import patch_table
from c2i.tagger.striking import StruckPatch, as_strikes, struck_patches
from c2i_core.distance import nearest_patches
from c2i_core.scoring import average_precision
from c2i_core.threads import single_threaded_blas

_KEPT_DISTANCES = 2**27  # 512 MB.


@dataclass(frozen=True)
class ClassFit:
    kept: ClassPatches  # From the strongest for the class to the strongest against it.
    precision: float  # On the validation photos. NaN if none has the class.


class CurationStudy:
    """Refits the evidence model without struck patches, and measures it on a quarter of `train`."""

    def __init__(self, train: Collection, features: PatchExtractor, random_state: int = 0) -> None:
        self.photos, self.validation = (train[part] for part in quarter_split(train, random_state))
        self.images, self.validation_images = map(features.patches, (self.photos, self.validation))
        self._whole, self._features = train, features
        bags, photos = [image.descriptors for image in self.images], self.photos
        self._training = Training.of(
            bags, photos.labels, photos.groups, photos.known, None, random_state
        )
        self._model = Evidence(random_state=random_state)
        with warnings.catch_warnings(
            action="ignore", category=EmptyClassWarning
        ):  # The widget says so.
            self._model.fit(bags, photos.labels, groups=photos.groups, known=photos.known)
        self._unstruck = self._measured(self._model.kept_, range(len(photos.classes)))
        self._distances: dict[int, np.ndarray] = {}  # From a candidate to each training photo.
        self._refitted = lru_cache(32)(self._refit)

    def fit(self, label: str, struck: Iterable[StruckPatch] = ()) -> ClassFit:
        """Learn the class as a tagger would without these patches and their look-alikes."""
        column = class_index(self.photos.classes, label)
        own = tuple(patch for patch in struck if patch.label == label)
        return self._refitted(column, own) if own else self._unstruck[column]

    def strike_of(self, label: str, kept: ClassPatches, index: int) -> StruckPatch:
        """Name a kept patch by its photo and centre, as a parameter file does."""
        image = kept.images[index]
        x, y = self.images[image].centres[kept.patches[index]].tolist()
        return StruckPatch(label, photo_names(self.photos)[image], round(x, 1), round(y, 1))

    @single_threaded_blas
    def matches(self, kept: ClassPatches, index: int) -> tuple[np.ndarray, np.ndarray]:
        """Return each validation photo's patch that is nearest to a kept one, and its distance."""
        project = self._model.kept_.project
        patch = project(kept.descriptors[[index]])
        found = [nearest_patches(patch, project(i.descriptors)) for i in self.validation_images]
        nearest, distances = map(np.concatenate, zip(*found, strict=True))
        return nearest, distances

    @single_threaded_blas
    def _refit(self, column: int, struck: tuple[StruckPatch, ...]) -> ClassFit:
        model, strikes = self._model, as_strikes(struck, self._whole, self._features)
        candidates = Candidates(
            self._training, struck_patches(strikes, self.images, self.photos.classes)
        )
        task = ClassTask.of(candidates, column, model.n_candidates)
        problem = EvidenceProblem(task, self._table(candidates, task), model.kept_.match_function)
        found = problem.solve(l1=model.l1, l2=model.l2, tol=model.tol)
        kept = replace(
            model.kept_, classes=[task.kept(candidates, found)], biases=np.r_[found.intercept]
        )
        return self._measured(kept, [column])[0]

    def _table(self, candidates: Candidates, task: ClassTask) -> np.ndarray:
        """Return the task's distances. A strike brings in few new candidates, so rows are kept."""
        bags, wanted = [self._training.bags[i] for i in candidates.images], task.patches.tolist()
        if len(self._distances) * len(bags) > _KEPT_DISTANCES:
            self._distances = {}
        new = np.array([patch for patch in wanted if patch not in self._distances], int)
        with patch_table(candidates.descriptors(new), bags, self._model.kept_.project) as table:
            rows = table.take(np.arange(len(new)), np.ones(len(bags), bool))
        self._distances.update(zip(new.tolist(), rows, strict=True))
        distances = empty_table(len(wanted), int(task.known.sum()))
        for row, patch in zip(distances, wanted, strict=True):
            row[:] = self._distances[patch][task.known]
        return distances

    def _measured(self, kept: KeptPatches, columns: Sequence[int]) -> list[ClassFit]:
        """Score the kept patches, whose classes are these of the collection."""
        validation = self.validation
        scores = kept.scores([image.descriptors for image in self.validation_images])
        precisions = average_precision(
            validation.labels[:, columns], scores, known=validation.known[:, columns]
        )
        return [
            ClassFit(own[np.argsort(-own.weights, kind="stable")], precision)
            for own, precision in zip(kept.classes, precisions.tolist(), strict=True)
        ]
