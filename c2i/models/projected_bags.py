"""A library's bags as exemplars see them, without a projected copy of them all.

The bags stay as they are stored, which for a large library is a memory map. Only each patch's
projected length is held. With that, one product with the stored patches gives their cosines.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from c2i.models.blocks import Block, by_blocks, padded, unit_distances
from c2i.models.exemplars import Selection
from c2i.models.kept_patches import Projection, spherical_projection

Rows = Sequence[int] | np.ndarray

_SAMPLE_IMAGES, _SAMPLE_PATCHES = 2000, 300_000  # The most that are held projected.


class StoredBag(NamedTuple):
    values: np.ndarray  # Patches × d.
    steps: np.ndarray | None = None  # For each patch, what its values are multiples of.

    @property
    def descriptors(self) -> np.ndarray:
        if self.steps is None:
            return self.values.astype(np.result_type(self.values, np.float32), copy=False)
        return self.values * self.steps[:, None]


class MeasuredBag(NamedTuple):
    stored: StoredBag
    lengths: np.ndarray  # Of its projected patches, before they are scaled to 1.
    mean: np.ndarray  # Of those patches, afterwards.


class Space(NamedTuple):
    """The projection in which exemplars are matched, and how the patches lie there."""

    projection: Projection
    mean: np.ndarray
    covariance: np.ndarray

    @classmethod
    def of(cls, sample: np.ndarray, n_components: int) -> Self:
        return cls.along(spherical_projection(sample, n_components), sample)

    @classmethod
    def along(cls, projection: Projection, sample: np.ndarray) -> Self:
        projected = projection(sample)
        covariance = np.atleast_2d(np.cov(projected.T, bias=True))
        return cls(projection, projected.mean(axis=0), covariance)

    def measured(self, bags: Sequence[StoredBag]) -> list[MeasuredBag]:
        """Project the bags once, on all cores, and keep what `ProjectedBags` needs of that."""
        if not bags:
            return []
        axes, sizes = self.projection.axes, [len(bag.values) for bag in bags]
        size, longest = axes.shape[1], max(sizes)

        def of_block(part: slice) -> np.ndarray:
            projected = (block := self.centred(bags[part])).times(axes)
            lengths = np.sqrt(np.einsum("ijk,ijk->ij", projected, projected))
            lengths[lengths == 0] = 1
            shares = np.float32(~block.is_padding / block.sizes[:, None]) / lengths
            lengths = np.pad(lengths, [(0, 0), (0, longest - lengths.shape[1])])
            return np.c_[(shares[:, None] @ projected)[:, 0], lengths]

        rows = by_blocks(of_block, len(bags), longest, "Projecting")
        return [
            MeasuredBag(bag, row[size : size + count], row[:size])
            for bag, row, count in zip(bags, rows, sizes, strict=True)
        ]

    def centred(self, bags: Sequence[StoredBag]) -> Block:
        if not (steps := [bag.steps for bag in bags if bag.steps is not None]):
            return Block.of([bag.values for bag in bags], self.projection.origin)
        block = Block.of([bag.values for bag in bags])
        block.patches[:] *= padded(steps)[..., None]
        block.patches[:] -= self.projection.origin
        return block


@dataclass(frozen=True, eq=False)
class ProjectedBags:
    """Images in a random order. Index it by a row for that image's patches, of unit length."""

    measured: list[MeasuredBag]
    space: Space

    @cached_property
    def usual_size(self) -> int:
        """The median number of patches."""
        return int(np.median([len(bag.lengths) for bag in self.measured[:_SAMPLE_IMAGES]]))

    @property
    def sample_size(self) -> int:
        return min(len(self), _SAMPLE_IMAGES, -(-_SAMPLE_PATCHES // self.usual_size))

    @cached_property
    def sample(self) -> Block:
        """The projected patches of the first `sample_size` images."""
        stored = [bag.stored for bag in self.measured[: self.sample_size]]
        return Block.of([self.space.projection(bag.descriptors) for bag in stored])

    def size_of(self, row: int) -> int:
        return len(self.measured[row].lengths)

    def means(self, rows: Rows) -> np.ndarray:
        """Return the mean projected patch of each of these images."""
        means = [self.measured[row].mean for row in rows]
        return np.reshape(means, (len(rows), len(self.space.mean)))

    def distances(self, patches: np.ndarray, rows: Rows) -> np.ndarray:
        """Return images × patches: the squared distance from each patch to the image's nearest."""
        pulled_back = self.space.projection.axes @ patches.T

        def of_block(part: slice) -> np.ndarray:
            stored, lengths, _ = zip(*(self.measured[row] for row in rows[part]), strict=True)
            products = self.space.centred(stored).times(pulled_back)
            return unit_distances(products / padded(lengths)[..., None])

        return by_blocks(of_block, len(rows), self.usual_size)

    def log_odds(self, selection: Selection, rows: Rows) -> np.ndarray:
        """Return for each of these images the score of projected exemplars."""
        return selection.log_odds(self.distances(selection.kept.descriptors, rows))

    def unprojected(self, selection: Selection, numbers: Rows) -> Selection:
        """Return a selection with the stored descriptors, and with `numbers[row]` for each row."""
        places = zip(selection.kept.images, selection.kept.patches, strict=True)
        descriptors = np.array([self.measured[row].stored.descriptors[k] for row, k in places])
        images = np.asarray(numbers)[selection.kept.images]
        return selection._replace(
            kept=replace(selection.kept, descriptors=descriptors, images=images)
        )

    def __getitem__(self, row: int | np.integer) -> np.ndarray:
        return self.space.projection(self.measured[row].stored.descriptors)

    def __len__(self) -> int:
        return len(self.measured)
