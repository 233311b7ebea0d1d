"""Features, a model and class names in one object that works on image files."""

import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from c2i_core.datasets.collection import Collection, class_index, labelled
from c2i_core.datasets.images import PathLike
from c2i_core.features import DenseSIFT
from c2i_core.features.base import Images, as_images
from c2i_core.models import C2I, I2C, LC2IL1, LC2IL1FS
from c2i_core.models.bag_model import empty_class_message
from c2i_core.models.base import EmptyClassWarning
from c2i_core.models.patch_model import PatchModel

FEATURES = {"sift": DenseSIFT}
MODELS = {"i2c": I2C, "c2i": C2I, "lc2i-l1-fs": LC2IL1FS, "lc2i-l1": LC2IL1}

Box = tuple[float, float, float, float]  # left, top, right, bottom


@dataclass(frozen=True)
class Match:
    """A region of the photo, and the training patch that it was matched with."""

    contribution: float
    distance: float
    weight: float
    box: Box
    source: Path
    source_box: Box


@dataclass(frozen=True)
class Explanation:
    """Why a photo got its score for a class: `bias` plus the matches' contributions."""

    path: Path
    label: str
    score: float
    bias: float
    shape: tuple[int, int]
    matches: list[Match] = field(repr=False)  # The largest contribution first.

    @property
    def heatmap(self) -> np.ndarray:
        """Height × width. Each contribution is spread over its box, so the sum is score − bias."""
        by_box: dict[Box, float] = {}
        for match in self.matches:
            by_box[match.box] = by_box.get(match.box, 0) + match.contribution
        heatmap = np.zeros(self.shape)
        for box, contribution in by_box.items():
            left, top, right, bottom = map(round, box)
            region = heatmap[top:bottom, left:right]
            region += contribution / region.size
        return heatmap


class Tagger(BaseEstimator):
    """Scores photos for each class, and shows the patches behind each score.

    Args:
        features: "sift", or a configured extractor.
        model: "lc2i-l1", "lc2i-l1-fs", "c2i" or "i2c", or a configured model.
        random_state: the seed of a model that is given by name.
    """

    def __init__(
        self,
        *,
        features: str | DenseSIFT = "sift",
        model: str | PatchModel = "lc2i-l1",
        random_state: int = 0,
    ) -> None:
        self.features = features
        self.model = model
        self.random_state = random_state

    def fit(self, photos: Collection) -> Self:
        """Learn from the photos that have a known label."""
        if not isinstance(photos, Collection):
            raise TypeError("fit takes a Collection, as read_collection and load_dataset return")
        features = _build(self.features, FEATURES, "features")
        model = _build(self.model, MODELS, "model", random_state=self.random_state)
        if not isinstance(model, PatchModel):
            raise ValueError(
                f"{type(model).__name__} cannot show its matches, so no Tagger takes it; "
                "use it through compare, or in a Pipeline"
            )
        photos = labelled(photos)
        patches = features.patches(photos)
        bags = [image.descriptors for image in patches]
        with warnings.catch_warnings(action="ignore", category=EmptyClassWarning):
            model.fit(bags, photos.labels, groups=photos.groups, known=photos.known)
        self.features_, self.model_, self.classes_ = features, model, list(photos.classes)
        self._sources = photos.paths
        self._source_boxes = [image.boxes for image in patches]
        if empty := [photos.classes[i] for i in np.flatnonzero(model.n_kept_ == 0)]:
            warnings.warn(empty_class_message(empty), EmptyClassWarning, stacklevel=2)
        return self

    def scores(self, paths: Images) -> pd.DataFrame:
        """Images × classes. Within a class, higher is likelier; classes have their own scales."""
        check_is_fitted(self)
        images = as_images(paths)
        scores = self.model_.decision_function(self.features_.transform(images))
        names = [
            i if isinstance(image, np.ndarray) else str(image) for i, image in enumerate(images)
        ]
        return pd.DataFrame(scores, pd.Index(names, name="path"), self.classes_)

    def explain(self, path: PathLike, label: str) -> Explanation:
        """Take one photo's score for one class apart into matches."""
        check_is_fitted(self)
        column = class_index(self.classes_, label)
        (image,) = self.features_.patches([path])
        kept = self.model_.class_patches(column)
        matching = self.model_.match(image.descriptors, column)
        matches = []
        for i in np.argsort(-matching.contributions, kind="stable"):
            k = matching.class_patches[i]
            source = kept.images[k]
            matches.append(
                Match(
                    float(matching.contributions[i]),
                    float(matching.distances[i]),
                    float(kept.weights[k]),
                    tuple(image.boxes[matching.image_patches[i]].tolist()),
                    self._sources[source],
                    tuple(self._source_boxes[source][kept.patches[k]].tolist()),
                )
            )
        score = matching.bias + float(matching.contributions.sum())
        return Explanation(Path(path), label, score, matching.bias, image.shape, matches)


def _build(choice: Any, named: dict[str, Any], what: str, **options: Any) -> Any:
    if isinstance(choice, BaseEstimator):
        return clone(choice)
    if choice not in named:
        raise ValueError(f"{what} must be one of {', '.join(named)}, not {choice!r}")
    return named[choice](**options)
