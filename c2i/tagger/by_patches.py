"""A tagger's work when its model matches patches, as all but `cml` do."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from c2i.features.base import Patches, PatchExtractor
from c2i.features.network import NetworkExtractor
from c2i.models import C2I, I2C, Exemplars
from c2i.models.kept_patches import ClassPatches, PatchModel, SaturatingModel
from c2i.models.rare_classes import relearn_rare_classes
from c2i.models.training import Candidates, Training
from c2i.photos.collection import Collection
from c2i.photos.decoding import UnreadableImageError
from c2i.photos.index import ImageLike
from c2i.runtime.context import uncached
from c2i.runtime.parallel import parallel_map
from c2i.tagger.calibration import AMONG_UNLABELLED, FEW_LABELS, USUAL
from c2i.tagger.explanation import Explanation, KeptPatch, Match, Resemblance
from c2i.tagger.rarity import care_for
from c2i.tagger.sources import Source, remembered_photos, short_digests
from c2i.tagger.striking import Strike, struck_patches
from c2i.tagger.validation import Validation, out_of_fold_scores
from c2i_core.arrays import digest


@dataclass(frozen=True)
class ByPatches:
    """An extractor of patches and a model of bags. `ByVotes` has the same members."""

    features: PatchExtractor
    model: PatchModel

    @property
    def extractor(self) -> PatchExtractor:
        return self.features

    def fit(
        self,
        photos: Collection,
        unlabelled: Sequence[Path],
        strikes: Sequence[Strike],
        *,
        validate: bool,
    ) -> tuple[list[Source], Validation | None]:
        """Fit the model. Return what is remembered of the labelled photos, and the calibration."""
        model, digests = self.model, short_digests(photos.paths)
        images = self.features.patches([*photos.paths, *unlabelled])
        bags, count = [image.descriptors for image in images], len(photos)
        struck = struck_patches(strikes, images, photos.classes)
        labels, known = (
            np.pad(a, [(0, len(unlabelled)), (0, 0)]) for a in (photos.labels, photos.known)
        )
        groups = np.r_[photos.groups, photos.groups.max() + 1 + np.arange(len(unlabelled))]

        def fit_on(model: PatchModel, rows: Sequence[int] | np.ndarray, **options: Any) -> None:
            if strikes:
                options["struck"] = [struck[i] for i in rows]
            named = pd.DataFrame(labels[rows], columns=photos.classes)
            own = [bags[i] for i in rows]
            model.fit(own, named, groups=groups[rows], known=known[rows], **options)

        def fold_scores(train: np.ndarray, held_out: np.ndarray) -> np.ndarray | float:
            if getattr(model, "relative", False) and labels[train].any(axis=0).sum() < 2:
                return np.nan
            fit_on(own := clone(model).set_params(**model.best_params_), train)
            scores = _comparable(own, own.decision_function([bags[i] for i in held_out]))
            return np.where(own.n_kept_ > 0, scores, np.nan)

        # The default projections have no preference for the training photos, so folds can share
        # them and the distances. With a given `variance`, each fold of `Evidence` fits its own.
        can_share = has_fit_parameter(model, "validate") and not getattr(model, "variance", None)
        # Only with a network's features does a linear rule describe a class, as few labels need.
        is_taught = isinstance(self.features, NetworkExtractor) and type(model) is Exemplars
        care = care_for(count, len(unlabelled)) if is_taught else USUAL
        validates = (validate or care is AMONG_UNLABELLED) and can_share
        fit_on(model, range(len(bags)), **({"validate": True} if validates else {}))
        cares = [care] * len(photos.classes)
        if care is AMONG_UNLABELLED and isinstance(model, Exemplars):
            training = Training.of(bags, labels, groups, known, random_state=model.random_state)
            named = pd.DataFrame(labels, columns=photos.classes)
            are_rare = relearn_rare_classes(model, Candidates(training, struck), named)
            cares = [care if is_rare else FEW_LABELS for is_rare in are_rare]
        validation = None
        if validate:
            contents = parallel_map(digest, bags[:count])
            if can_share:
                scores = model.held_out_scores_[:count]
            else:
                scores = out_of_fold_scores(fold_scores, photos, contents, model.random_state)
            scores = np.where(model.n_kept_ > 0, scores, np.nan)
            library = model.decision_function(bags[count:])
            validation = Validation.of(scores, photos, contents, library, cares)
        shapes, shown = [image.shape for image in images[:count]], self.shown_photos()
        sources = remembered_photos(
            photos.paths, digests, shapes, {i: images[i] for i in shown}, self.features.margins
        )
        return sources, validation

    def shown_photos(self) -> list[int]:
        """Return the training photos that an explanation may show: those with a kept patch."""
        return sorted(self.patches_by_photo())

    def patches_by_photo(self) -> dict[int, list[int]]:
        """Return for each training photo the patches that are kept, the strongest first."""
        kept = ClassPatches.joined(
            list(map(self.model.class_patches, range(len(self.model.classes_))))
        )
        patches = defaultdict(list)
        for i in np.argsort(-np.abs(kept.weights), kind="stable"):
            patches[int(kept.images[i])].append(int(kept.patches[i]))
        return patches

    def scores(self, images: Sequence[ImageLike]) -> np.ndarray:
        return self.model.decision_function(self.features.transform(images))

    def comparable(self, scores: np.ndarray) -> np.ndarray:
        return _comparable(self.model, scores)

    def kept_patches(self, label: str, column: int, sources: list[Source]) -> list[KeptPatch]:
        return _with_photos(self.model.class_patches(column), label, sources)

    def explain(self, path: Path, label: str, column: int, sources: list[Source]) -> Explanation:
        (image,) = self.features.patches([path])
        matching = self.model.match(image.descriptors, column)
        order = np.argsort(-matching.contributions, kind="stable")
        kept = self.model.class_patches(column)[matching.class_patches[order]]
        matches = [
            Match(
                **vars(patch),
                contribution=float(matching.contributions[i]),
                distance=float(matching.distances[i]),
                box=tuple(image.boxes[matching.image_patches[i]].tolist()),
                mask=image.masks[matching.image_patches[i]],
            )
            for i, patch in zip(order, _with_photos(kept, label, sources), strict=True)
        ]
        score = matching.bias + float(matching.contributions.sum())
        explanation = Explanation(
            path, label, score, None, matching.bias, image.shape, matches, image.region
        )
        if not isinstance(self.model, SaturatingModel):
            return explanation
        return replace(explanation, _resemblance=partial(self._resemblance, path, image, column))

    def _resemblance(self, path: Path, image: Patches, column: int) -> Resemblance | None:
        """Return None if the photo no longer has these regions.

        The index holds only those, so its patches need the network again.
        """
        if image.cells is not None:
            extractor = cast(NetworkExtractor, self.features)
            try:
                with uncached():
                    if not np.array_equal(extractor.transform([path])[0], image.descriptors):
                        return None
                    (image,) = extractor.without_regions().patches([path])
            except UnreadableImageError:
                return None
        return Resemblance(image.boxes, self.model.kept_.resemblance(image.descriptors, column))


def _comparable(model: PatchModel, scores: np.ndarray) -> np.ndarray:
    """Return scores on a scale that the model's fits to other photos share.

    Model files hold calibrations on this scale, so it must not change.
    """
    if isinstance(model, SaturatingModel | I2C) or getattr(model, "relative", False):
        return scores  # A margin sets their scale, or they are means already.
    if isinstance(model, C2I):
        return scores / np.maximum(model.n_kept_, 1)
    # The mean gain over a typical match, for each unit of weight.
    classes = map(model.class_patches, range(len(model.classes_)))
    offsets, totals = np.transpose([(k.weights @ k.typical, k.weights.sum()) for k in classes])
    return (scores + offsets) / np.where(totals > 0, totals, 1)


def _with_photos(kept: ClassPatches, label: str, sources: list[Source]) -> list[KeptPatch]:
    photos = [sources[i] for i in kept.images]
    return [
        KeptPatch(
            label,
            weight,
            photo.path,
            tuple(photo.boxes[k].tolist()),
            photo,
            descriptor,
            source_mask=photo.masks[k],
        )
        for photo, k, weight, descriptor in zip(
            photos, kept.patches, kept.weights.tolist(), kept.descriptors, strict=True
        )
    ]
