"""The training patches that a model keeps, the space in which they match, and their score."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Protocol, Self, cast

import numpy as np
from sklearn.utils.metadata_routing import UNUSED

from c2i.models.base import Model, scores_bags
from c2i.runtime.parallel import parallel_map
from c2i_core.arrays import as_groups
from c2i_core.distance import nearest_patches
from c2i_core.distance.definition import squared_distances
from c2i_core.distance.stack import Stack
from c2i_core.threads import single_threaded_blas

_USUAL_VARIANCE = 0.85
_LEAST_COMPONENTS = 16  # In plain images, a few colours alone hold most of the variance.
_MOST_OVERFIT = 0.02  # As a share of the variance.
_LEAST_VARIANCE = 1e-3  # As a share of the first component's. Few patches leave some with none.

# From squared distances, and their patches' typical ones, to how good each match is.
MatchFunction = Callable[[np.ndarray, np.ndarray], np.ndarray]
# From squared distances to what a weighted C2I distance adds up in their place.
DistanceTransform = Callable[[np.ndarray], np.ndarray]

# A patch's σ is this share of this quantile of its distances to the training images.
_SHARE, _QUANTILE = 0.6, 0.1
_LEAST_SCALE = 0.05  # As a share of the median scale. Flat patches would otherwise get 0.


@dataclass(frozen=True)
class ClassPatches:
    """The training patches that stand for one class. Each field has an entry per patch."""

    descriptors: np.ndarray
    images: np.ndarray  # The training image that it comes from.
    patches: np.ndarray  # Its index in that image's bag.
    weights: np.ndarray
    # The squared distance that a match is measured against. Under C2I weights it is the patch's
    # mean distance to the training images, after any transform, and in a saturating model its σ.
    typical: np.ndarray

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(
            *(np.concatenate([vars(part)[name] for part in parts]) for name in vars(parts[0]))
        )

    def distinct(self) -> tuple[np.ndarray, np.ndarray]:
        """Return where each different patch first stands, and which of those each entry is."""
        origins = self.images << 32 | self.patches
        return np.unique(origins, return_index=True, return_inverse=True)[1:]

    def __getitem__(self, chosen: np.ndarray) -> "ClassPatches":
        return ClassPatches(*(values[chosen] for values in vars(self).values()))


@dataclass(frozen=True)
class Matching:
    """One score taken apart: bias + contributions.sum(). The arrays have an entry per match."""

    bias: float
    class_patches: np.ndarray  # Indices into the class's ClassPatches.
    image_patches: np.ndarray
    distances: np.ndarray
    contributions: np.ndarray

    @classmethod
    def empty(cls) -> Self:
        indices, values = np.empty(0, int), np.empty(0)
        return cls(0.0, indices, indices, values, values)


@dataclass(frozen=True)
class KeptPatches:
    """Each class's patches. Its score is bias + Σ weight · match_function(distance, typical).

    The distance is the squared one from a kept patch to the image's nearest, after `project`.
    Index this by a class's column for its `ClassPatches`.
    """

    classes: list[ClassPatches]
    biases: np.ndarray
    match_function: MatchFunction
    project: Callable[[np.ndarray], np.ndarray] = np.asarray

    @classmethod
    def weighted_c2i(
        cls, classes: list[ClassPatches], transform: DistanceTransform | None = None
    ) -> Self:
        """Score by minus the weighted C2I distance, measuring each match from its typical one."""
        biases = np.array([-kept.weights @ kept.typical for kept in classes])
        return cls(classes, biases, partial(_closer_than_typical, transform))

    @property
    def counts(self) -> np.ndarray:
        return np.array([len(kept.weights) for kept in self.classes])

    @single_threaded_blas
    def scores(self, bags: list[np.ndarray]) -> np.ndarray:
        """Return bags × classes."""
        if not self.counts.any():
            return np.zeros((len(bags), len(self)))
        kept, labels = (
            ClassPatches.joined(self.classes),
            np.repeat(np.arange(len(self)), self.counts),
        )
        first, rows = kept.distinct()  # A patch that several classes keep is matched once.
        stack = Stack([self.project(kept.descriptors[first])])

        def score(bag: np.ndarray) -> np.ndarray:
            distances = stack.distances_to(self.project(bag))[rows]
            return np.bincount(labels, self._contributions(kept, distances), len(self))

        return np.array(parallel_map(score, bags, "Matching")) + self.biases

    @single_threaded_blas
    def match(self, bag: np.ndarray, label: int) -> Matching:
        """Match each of a class's patches with its nearest in the bag."""
        kept = self[label]
        if len(kept.weights) == 0:
            return Matching.empty()
        nearest, distances = nearest_patches(self.project(kept.descriptors), self.project(bag))
        bias, contributions = float(self.biases[label]), self._contributions(kept, distances)
        return Matching(bias, np.arange(len(nearest)), nearest, distances, contributions)

    @single_threaded_blas
    def resemblance(self, bag: np.ndarray, label: int) -> np.ndarray:
        """Return for each patch of the bag the evidence if all the class's patches matched it."""
        kept = self[label]
        distances = squared_distances(self.project(bag), self.project(kept.descriptors))
        scales = np.broadcast_to(kept.typical, distances.shape)
        evidence = self.match_function(distances, scales) @ kept.weights
        if isinstance(self.project, Projection) and self.project.unit_length:
            # Unrelated patches lie at right angles, and what they get would tint the whole photo.
            evidence -= self._contributions(kept, np.full(len(kept.weights), 2.0)).sum()
        return evidence

    def _contributions(self, kept: ClassPatches, distances: np.ndarray) -> np.ndarray:
        return kept.weights * self.match_function(distances, kept.typical)

    def __getitem__(self, label: int) -> ClassPatches:
        return self.classes[label]

    def __len__(self) -> int:
        return len(self.classes)


class KeptPatchesModel(Model):
    """A model whose `fit` sets `kept_`, the `KeptPatches` that score and match for it."""

    kept_: KeptPatches

    @scores_bags
    def decision_function(self, X: list[np.ndarray]) -> np.ndarray:
        """Return images × classes.

        For the first paper's methods that is minus the weighted C2I distance over the kept patches.
        For `Evidence` and `Exemplars` it is the bias plus the kept patches' evidence.
        """
        return self.kept_.scores(X)

    def class_patches(self, label: int) -> ClassPatches:
        """Return the kept patches of the class in this column."""
        return self.kept_[label]

    def match(self, bag: np.ndarray, label: int) -> Matching:
        """Match each of a class's kept patches with its nearest in the bag."""
        return self.kept_.match(bag, label)


def _closer_than_typical(
    transform: DistanceTransform | None, distances: np.ndarray, typical: np.ndarray
) -> np.ndarray:
    return typical - transformed(distances, transform)


def transformed(distances: np.ndarray, transform: DistanceTransform | None) -> np.ndarray:
    """Apply a user's function to squared distances, and check what it returns."""
    if transform is None:
        return distances
    if not callable(transform):
        raise ValueError(f"distance_transform must be a function, not {transform!r}")
    with np.errstate(all="ignore"):  # The error below says more.
        # Rounding can leave a distance just below 0. The copy may be changed in place.
        values = np.asarray(transform(np.maximum(distances, 0)), distances.dtype)
    if values.shape != distances.shape or not np.isfinite(values).all():
        raise ValueError(
            "distance_transform must return a finite number for each distance, also for one of 0, "
            "as np.sqrt and np.log1p do"
        )
    return values


class PatchModel(Protocol):
    """An estimator on bags whose score is a bias plus a term for each match of two patches."""

    def class_patches(self, label: int) -> ClassPatches:
        """Return the training patches that stand for the class in this column."""

    def match(self, bag: np.ndarray, label: int) -> Matching:
        """Take a bag's score for the class in this column apart into matches."""

    def __getattr__(self, name: str) -> Any:
        """The rest is as for any `Model`, with `n_kept_` patches for each class."""


# What `Evidence` and `Exemplars` share: the score bias + Σ weight · exp(−d/σ), and its σ.


class SaturatingModel(KeptPatchesModel):
    """A model whose kept patches count for a class or against it, the less the worse they match."""

    __metadata_request__fit: ClassVar[dict] = {"struck": UNUSED, "validate": UNUSED}

    def _keep(self, kept: KeptPatches) -> None:
        self.kept_, projection = kept, cast(Projection, kept.project)
        self.origin_, self.axes_ = projection.origin, projection.axes
        self.intercepts_, self.n_kept_ = self.kept_.biases, self.kept_.counts
        self.best_params_: dict[str, object] = {}


def exponential_match(distances: np.ndarray, scales: np.ndarray) -> np.ndarray:
    return np.exp(-distances / scales)


def near_distances(distances: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """Return for each row the distance that only a few of those under the mask stay below."""
    places = (_QUANTILE * counted.sum(axis=1)).astype(int)
    nearest = np.partition(np.where(counted, distances, np.inf), places.max(), axis=1)
    ranked = np.sort(nearest[:, : places.max() + 1], axis=1)
    return ranked[np.arange(len(ranked)), places]


def match_scales(near: np.ndarray, mean_distance: float) -> np.ndarray:
    """Return each patch's σ, from its `near_distances`. All are 0 if no distance is above 0."""
    return _SHARE * np.maximum(near, _LEAST_SCALE * (np.median(near) or mean_distance))


def can_be_learned(relevant: np.ndarray, groups: np.ndarray) -> bool:
    """Return whether images with these known labels can support a class.

    A patch says nothing about its own group, so one group with the class is not enough.
    """
    return len(np.unique(groups[relevant])) > 1 and not relevant.all()


# The principal components in which `Evidence` and `Exemplars` match patches. Components fit the
# images that they come from better than new ones. From 25 photos, those that keep 85% of the
# variance of DINOv2's patches keep about 60% of a new photo's. Every distance to a new photo then
# shrinks, and it seems to match everything. So by default `Evidence` only projects where that
# treats new images as it treats the training images. `Exemplars` scales every patch to unit length,
# which undoes the shrinking.


@dataclass(frozen=True)
class Projection:
    """Call it with patches for their principal components."""

    origin: np.ndarray
    axes: np.ndarray  # d × components
    unit_length: bool = False

    def __call__(self, patches: np.ndarray) -> np.ndarray:
        projected = (patches - self.origin).astype(np.float32, copy=False) @ self.axes
        if self.unit_length:
            lengths = np.sqrt(np.einsum("ij,ij->i", projected, projected))
            projected /= np.where(lengths > 0, lengths, 1)[:, None]
        return projected


def fit_projection(patches: np.ndarray, groups: np.ndarray, variance: float | None) -> Projection:
    """Return the components that hold a share of the patches' variance.

    None means 85%, or all the axes if the `groups` of the patches are too few to estimate fewer.
    """
    origin, centred = _centred(patches)
    variances, axes = _principal_axes(centred)
    totals = variances.clip(0).cumsum()
    needed = np.searchsorted(totals, (variance or _USUAL_VARIANCE) * totals[-1]) + 1
    chosen = axes[:, : max(needed, _LEAST_COMPONENTS)]
    if variance is None and _overfit(centred, groups, chosen) > _MOST_OVERFIT:
        chosen = axes
    return Projection(origin, np.ascontiguousarray(chosen, np.float32))


def spherical_projection(patches: np.ndarray, n_components: int) -> Projection:
    """Return the first components, each over the root of its standard deviation, at unit length.

    That lies halfway to whitening: fine differences count for more, but noise does not take over.
    """
    origin, centred = _centred(patches)
    squares, axes = _principal_axes(centred)
    variances = (squares[:n_components] / (squares[0] or 1)).clip(_LEAST_VARIANCE)
    scaled = np.ascontiguousarray(axes[:, :n_components] / variances**0.25, np.float32)
    return Projection(origin, scaled, unit_length=True)


def _centred(patches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean = patches.mean(axis=0, dtype=float)
    origin = mean.astype(np.result_type(patches, np.float32))
    if np.abs(origin - mean).max() > 1e-4 * np.ptp(patches, axis=0).max():
        origin = mean  # Far from 0, rounding would move it enough to change the patches' angles.
    return origin, (patches - origin).astype(float)


def _principal_axes(centred: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sums of squares along the axes, largest first, and the axes as columns."""
    values, axes = np.linalg.eigh(centred.T @ centred)
    return values[::-1], axes[:, ::-1]


def _overfit(centred: np.ndarray, groups: np.ndarray, axes: np.ndarray) -> float:
    """How much more of the variance of a third of the groups these axes keep, than as many axes
    that were fitted without those groups."""
    in_third = as_groups(groups, len(groups)) % 3 == 0
    third, unseen = centred[in_third], _principal_axes(centred[~in_third])[1][:, : axes.shape[1]]
    gained = np.sum((third @ axes) ** 2) - np.sum((third @ unseen) ** 2)
    return float(gained / (np.sum(third**2) or 1))
