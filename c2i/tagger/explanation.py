"""A score taken apart into matches between a photo and kept training patches."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from c2i.tagger.sources import Box, Source, crop
from c2i_core.arrays import check_number

_BLUR = 0.06  # The heat map's least standard deviation, as a share of the photo's longer side.


@dataclass(frozen=True)
class KeptPatch:
    """A patch of a training photo that a class looks for. A negative weight counts against."""

    label: str
    weight: float
    source: Path
    source_box: Box
    _photo: Source = field(repr=False, compare=False)
    _descriptor: np.ndarray = field(repr=False, compare=False)

    @property
    def descriptor(self) -> np.ndarray:
        """The vector that describes the patch."""
        return self._descriptor

    def pixels(self, *, context: float = 0.0) -> np.ndarray:
        """Return the patch in RGB, from the tagger's own small copy of the training photo.

        `context` adds that many times the patch's size on each side.
        """
        check_number(context, "context")
        return crop(self._photo.pixels(), self._photo.shape, self.source_box, context)


@dataclass(frozen=True)
class Match(KeptPatch):
    """A kept patch, and the region of the photo that it was matched with."""

    contribution: float
    distance: float
    box: Box


@dataclass(frozen=True)
class Explanation:
    """Why a photo got its score for a class: `bias` plus the matches' contributions."""

    path: Path
    label: str
    score: float
    probability: float | None  # None if the tagger is not calibrated.
    bias: float
    shape: tuple[int, int]
    matches: list[Match] = field(repr=False)  # The largest contribution first.
    _region: Box = field(repr=False)  # What the margins leave of the photo.

    def strongest_for(self, count: int = 5) -> list[Match]:
        """Return the matches that add most to the score."""
        return [match for match in self.matches[:count] if match.contribution > 0]

    def strongest_against(self, count: int = 5) -> list[Match]:
        """Return the matches that take most from the score."""
        return [match for match in self.matches[::-1][:count] if match.contribution < 0]

    @property
    def heatmap(self) -> np.ndarray:
        """Height × width. Each contribution is blurred round its box; the sum is score − bias."""
        return self.small_heatmap(max(self.shape))

    def small_heatmap(self, max_side: int) -> np.ndarray:
        """Return the heat map, subsampled to `max_side`. A large photo's whole map takes 400 MB."""
        step = -(-max(self.shape) // max_side)
        if not self.matches:
            return np.zeros([-(-side // step) for side in self.shape])
        boxes, shared = np.unique([m.box for m in self.matches], axis=0, return_inverse=True)
        totals = np.bincount(shared.ravel(), [match.contribution for match in self.matches])
        across, down = (self._profiles(boxes, axis)[:, ::step] for axis in (0, 1))
        return down.T * totals @ across

    def _profiles(self, boxes: np.ndarray, axis: int) -> np.ndarray:
        """Boxes × pixels along x or y: a bell that sums to 1, and is 0 in the margins."""
        start, end = boxes[:, axis, None], boxes[:, axis + 2, None]
        pixels = np.arange(self.shape[1 - axis]) + 0.5
        deviation = np.maximum((end - start) / 2, _BLUR * max(self.shape))
        first, last = self._region[axis::2]
        bells = np.exp(-0.5 * ((pixels - (start + end) / 2) / deviation) ** 2)
        bells *= (first < pixels) & (pixels < last)
        return bells / bells.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class VoteExplanation(Explanation):
    """The training photos that voted on a class, as the `cml` model explains itself.

    Each match is a whole photo. Its `weight` is its share of the vote, and is negative if it
    lacks the class. The score starts at a `bias` of a half, and moves by half of each weight.
    """

    def small_heatmap(self, max_side: int) -> np.ndarray:
        """Refuse, since whole photos vote."""
        raise ValueError("whole photos vote in the cml model, so it has no heat map")
