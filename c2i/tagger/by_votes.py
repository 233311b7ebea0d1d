"""A tagger's work when its model is the second paper's annotator, in which whole photos vote."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd
from scipy.special import logit
from sklearn.base import clone

from c2i.features import DenseSIFT, DINOv2, DINOv2Vectors, ImageVectors
from c2i.features.base import Patches, PatchExtractor
from c2i.features.network import NetworkExtractor
from c2i.models import Annotator
from c2i.photos.collection import Collection
from c2i.photos.decoding import image_shape, inside_margins
from c2i.photos.identity import readable
from c2i.photos.index import ImageLike
from c2i.tagger.explanation import Explanation, KeptPatch, Match, VoteExplanation
from c2i.tagger.sources import Source, remembered_photos
from c2i.tagger.striking import Strike
from c2i.tagger.validation import Validation, out_of_fold_scores
from c2i_core.metric.voting import EPSILON

VectorFeatures = ImageVectors | DINOv2Vectors


def vector_features(features: PatchExtractor | VectorFeatures, seed: int) -> VectorFeatures:
    """Return an extractor of one vector per photo, built on `features` if that gives patches."""
    if isinstance(features, NetworkExtractor):
        return DINOv2Vectors(patches=features)
    if isinstance(features, PatchExtractor):
        return ImageVectors(patches=features, random_state=seed)
    if features.patches is None:
        features.patches = DINOv2() if isinstance(features, DINOv2Vectors) else DenseSIFT()
    return features


@dataclass(frozen=True)
class ByVotes:
    """An extractor of vectors and an annotator, whose scores are the probabilities of Eq. 23."""

    features: VectorFeatures
    model: Annotator

    @property
    def extractor(self) -> PatchExtractor:
        return cast(PatchExtractor, getattr(self.features, "patches_", self.features.patches))

    def fit(
        self,
        photos: Collection,
        unlabelled: Sequence[Path],
        strikes: Sequence[Strike],
        *,
        validate: bool,
    ) -> tuple[list[Source], Validation | None]:
        """Fit both parts. Return what is remembered of the photos, and the calibration."""
        identities = readable(photos.paths)
        _fit(self.features, self.model, photos)  # This names any photo that cannot be read.
        digests = [identities[path].short_digest for path in photos.paths]
        shapes = [identities[path].shape for path in photos.paths]

        def fold_scores(train: np.ndarray, held_out: np.ndarray) -> np.ndarray | float:
            if len(train) < 2:
                return np.nan
            # Principal components favour the photos that they come from, so each fold has its own.
            fold = ByVotes(clone(self.features), clone(self.model))
            _fit(fold.features, fold.model, photos[train])
            scores = self.comparable(fold.scores(photos[held_out].paths))
            return np.where(photos.labels[train].any(axis=0), scores, np.nan)

        validation = None
        if validate:
            scores = out_of_fold_scores(fold_scores, photos, digests, self.model.random_state)
            validation = Validation.of(scores, photos, digests)
        shown, margins = dict(enumerate(map(self._whole_photo, shapes))), self.extractor.margins
        return remembered_photos(photos.paths, digests, shapes, shown, margins), validation

    def shown_photos(self) -> list[int]:
        """Return the training photos that an explanation may show, which is all of them."""
        return list(range(len(self.model.voters_.labels)))

    def patches_by_photo(self) -> dict[int, list[int]]:
        """Return nothing, since whole photos vote."""
        return {}

    def scores(self, images: Sequence[ImageLike]) -> np.ndarray:
        return self.model.predict_proba(self.features.transform(images))

    def comparable(self, scores: np.ndarray) -> np.ndarray:
        return logit(scores)

    def kept_patches(self, label: str, column: int, sources: list[Source]) -> list[KeptPatch]:
        raise ValueError("the cml model keeps no patches; explain shows the photos that voted")

    def explain(self, path: Path, label: str, column: int, sources: list[Source]) -> Explanation:
        (vector,), frame = self.features.transform([path]), self._whole_photo(image_shape(path))
        voters = self.model.voters_
        images, shares = self.model.neighbors(vector, column)
        weights = np.where(voters.labels[images, column], shares, -shares)
        differences = (vector - voters.origin - voters.vectors[images]) @ voters.factors[column]
        matches = [
            Match(
                label,
                weight,
                sources[i].path,
                tuple(sources[i].boxes[0].tolist()),
                sources[i],
                voters.vectors[i] + voters.origin,
                contribution=weight * (0.5 - EPSILON),
                distance=float(np.linalg.norm(difference)),
                box=frame.region,
            )
            for i, weight, difference in zip(images, weights.tolist(), differences, strict=True)
        ]
        matches.sort(key=lambda match: -match.contribution)
        bias = 0.5 if matches else EPSILON  # Nobody votes on a class with no known label.
        score = bias + sum(match.contribution for match in matches)
        return VoteExplanation(path, label, score, None, bias, frame.shape, matches, frame.region)

    def _whole_photo(self, shape: tuple[int, int]) -> Patches:
        """Return a photo of this height and width as one patch: all that its margins leave."""
        region = inside_margins(shape[::-1], self.extractor.margins)
        return Patches(np.empty((1, 0)), np.array([region], float), shape, region)


def _fit(features: VectorFeatures, model: Annotator, photos: Collection) -> None:
    labels = pd.DataFrame(photos.labels, columns=photos.classes)
    model.fit(features.fit_transform(photos), labels, groups=photos.groups, known=photos.known)
