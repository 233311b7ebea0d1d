"""A score taken apart into matches between a photo and kept training patches."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import ndtr

from c2i.features.regions import WHOLE, box_centres, cell_boxes
from c2i.tagger.sources import Box, Source, crop
from c2i_core.arrays import check_count, check_number

_BLUR = 0.06  # The heat map's least standard deviation, as a share of the photo's longer side.
_WIDENINGS = 50
_LEAST_RESEMBLANCE = 0.01


@dataclass(frozen=True)
class KeptPatch:
    """A patch or region of a training photo that a class looks for.

    A negative weight counts against the class. `source_mask` is a boolean grid that spans
    `source_box`, and marks the cells that a region covers. A plain patch has one cell.
    """

    label: str
    weight: float
    source: Path
    source_box: Box
    _photo: Source = field(repr=False, compare=False)
    _descriptor: np.ndarray = field(repr=False, compare=False)
    source_mask: np.ndarray = field(
        default_factory=WHOLE.copy, repr=False, compare=False, kw_only=True
    )

    @property
    def descriptor(self) -> np.ndarray:
        """The vector that describes the patch."""
        return self._descriptor

    @property
    def photo(self) -> Source:
        """What the tagger remembers of the training photo.

        Internal: figures cut their own window from it.
        """
        return self._photo

    def pixels(self, *, context: float = 0.0) -> np.ndarray:
        """Return the patch in RGB, from a small copy of the training photo.

        `context` adds that many times the patch's size on each side. A loaded tagger whose photos
        are not at hand has only crops, and shows grey beyond them.
        """
        check_number(context, "context")
        return crop(self._photo.pixels(), self._photo.shape, self.source_box, context)


@dataclass(frozen=True)
class Match(KeptPatch):
    """A kept patch, and the part of the photo that it was matched with: a `box` and its `mask`."""

    contribution: float
    distance: float
    box: Box
    mask: np.ndarray = field(default_factory=WHOLE.copy, repr=False, compare=False, kw_only=True)

    @property
    def place(self) -> Hashable:
        """A key that is equal for the matches with one part of a photo.

        Internal: figures draw each part once.
        """
        return self.box, self.mask.tobytes()


def summed_by_place(matches: Sequence[Match]) -> list[Match]:
    """Return a match for each part of the photo, with the sum of that part's contributions."""
    firsts: dict[Hashable, Match] = {}
    sums: dict[Hashable, float] = defaultdict(float)
    for match in matches:
        firsts.setdefault(place := match.place, match)
        sums[place] += match.contribution
    return [replace(match, contribution=sums[place]) for place, match in firsts.items()]


class Resemblance(NamedTuple):
    """For each patch of a photo: its box, and the evidence if all kept patches matched it."""

    boxes: np.ndarray
    values: np.ndarray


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
    threshold: float | None = None  # The probability from which the class is given, if it ever is.
    _resemblance: Callable[[], Resemblance | None] | None = field(
        default=None, repr=False, compare=False
    )

    @property
    def is_tagged(self) -> bool:
        """Whether the photo gets the class as a tag."""
        if self.probability is None or self.threshold is None:
            return False
        return self.probability >= self.threshold

    def share_for(self, count: int = 5) -> float:
        """Return the share of the positive evidence that the strongest matches carry, or NaN."""
        return _share(self.strongest_for(count), self.strongest_for(len(self.matches)))

    def share_against(self, count: int = 5) -> float:
        """Return the share of the negative evidence that the strongest matches carry, or NaN."""
        return _share(self.strongest_against(count), self.strongest_against(len(self.matches)))

    def strongest_for(self, count: int = 5) -> list[Match]:
        """Return the matches that add most to the score."""
        return [match for match in self.matches[:count] if match.contribution > 0]

    def strongest_against(self, count: int = 5) -> list[Match]:
        """Return the matches that take most from the score."""
        return [match for match in self.matches[::-1][:count] if match.contribution < 0]

    @property
    def heatmap(self) -> np.ndarray:
        """Height × width. Each contribution is blurred round its place; the sum is score − bias.

        A region's contribution goes mostly to those of its patches that are high in the dense map.
        """
        return self.small_heatmap(max(self.shape))

    def small_heatmap(self, max_side: int) -> np.ndarray:
        """Return the heat map, subsampled to `max_side`. A large photo's whole map takes 400 MB."""
        sides = (
            [m for m in self.matches if (m.contribution > 0) == side] for side in (True, False)
        )
        matches = [match for side in sides for match in summed_by_place(side)]
        cells = [cell_boxes(match.box, match.mask) for match in matches]
        amounts = np.concatenate([np.empty(0), *map(self._shared_out, matches, cells)])
        boxes = np.vstack([np.empty((0, 4)), *cells])
        boxes, shared = np.unique(boxes, axis=0, return_inverse=True)
        return self._canvas(max_side).spread(boxes, np.bincount(shared.ravel(), amounts))

    def _shared_out(self, match: Match, cells: np.ndarray) -> np.ndarray:
        """Return what each cell of a region gets of its match: most, where it resembles it most."""
        weights = np.ones(len(cells))
        if len(cells) > 1 and self._dense:
            boxes, values = self._dense
            own = values[cdist(box_centres(cells), box_centres(boxes)).argmin(axis=1)]
            weights = np.maximum(np.sign(match.contribution) * own, _LEAST_RESEMBLANCE) ** 2
        return match.contribution * weights / weights.sum()

    def dense_map(self, max_side: int | None = None) -> np.ndarray:
        """Return height × width, or subsampled to `max_side`: where the photo resembles the class.

        Each patch of the photo gets Σ weight · exp(−d/σ) over all the kept patches; with
        exemplars, less what an unrelated patch gets. The score uses only each kept patch's best
        match, so the heat map may mark one of several objects, and this marks them all. It is as
        fine as the patches even if the features are regions, and then runs the network again.
        """
        if self._resemblance is None:
            raise ValueError("only the models exemplars and evidence have a dense map")
        if self._dense is None:
            raise ValueError(f"{self.path} was changed or removed after it was explained")
        canvas = self._canvas(max(self.shape) if max_side is None else max_side)
        return canvas.interpolate(*self._dense)

    @cached_property
    def _dense(self) -> Resemblance | None:
        return self._resemblance() if self._resemblance else None

    def _canvas(self, max_side: int) -> "Canvas":
        check_count(max_side, "max_side")
        return Canvas(self.shape, self._region, max_side)


def _share(some: list[Match], every: list[Match]) -> float:
    if not every:
        return np.nan
    return sum(m.contribution for m in some) / sum(m.contribution for m in every)


@dataclass(frozen=True)
class VoteExplanation(Explanation):
    """The training photos that voted on a class, as the `cml` model explains itself.

    Each match is a whole photo. Its `weight` is its share of the vote, and is negative if it
    lacks the class. The score starts at a `bias` of a half, and moves by half of each weight.
    """

    def small_heatmap(self, max_side: int) -> np.ndarray:
        """Refuse, since whole photos vote."""
        raise ValueError("whole photos vote in the cml model, so it has no heat map")


@dataclass(frozen=True)
class Canvas:
    """A photo's pixels, subsampled to `max_side`. All its maps are 0 outside `region`."""

    shape: tuple[int, int]
    region: Box
    max_side: int

    @property
    def step(self) -> int:
        """The pixels of the photo from one entry of a map to the next."""
        return -(-max(self.shape) // self.max_side)

    def spread(self, boxes: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        """Blur each amount round its box, so that all the photo's pixels add up to the total.

        A bell that the border cuts is made wider. Were it made taller, a match in a corner would
        outshine a stronger one in the middle.
        """
        bells = []
        for axis in 0, 1:
            centres, halves = _centres_and_halves(boxes, axis)
            first, last = self.region[axis::2]
            wanted = deviations = np.maximum(halves, _BLUR * max(self.shape))
            for _ in range(_WIDENINGS):
                inside = ndtr((last - centres) / deviations) - ndtr((first - centres) / deviations)
                deviations = np.minimum(wanted / inside, 10 * max(self.shape))
            profiles = self._bells(centres, deviations, axis)
            bells.append((profiles / profiles.sum(axis=1, keepdims=True))[:, :: self.step])
        across, down = bells
        return down.T * amounts @ across

    def interpolate(self, boxes: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Give each pixel the mean value of the boxes round it, weighted by their nearness."""
        across, down = (
            self._bells(*_centres_and_halves(boxes, axis), axis)[:, :: self.step] for axis in (0, 1)
        )
        totals = down.T @ across
        return down.T * values @ across / np.where(totals > 0, totals, 1)

    def _bells(self, centres: np.ndarray, deviations: np.ndarray, axis: int) -> np.ndarray:
        """Return boxes × pixels along x or y: bells of height 1, which are 0 in the margins."""
        pixels, (first, last) = np.arange(self.shape[1 - axis]) + 0.5, self.region[axis::2]
        bells = np.exp(-0.5 * ((pixels - centres) / deviations) ** 2)
        return bells * ((first < pixels) & (pixels < last))


def _centres_and_halves(boxes: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray]:
    start, end = boxes[:, axis, None], boxes[:, axis + 2, None]
    return (start + end) / 2, np.maximum((end - start) / 2, 0.5)
