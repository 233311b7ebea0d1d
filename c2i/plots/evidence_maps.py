"""Where a photo's evidence lies, drawn so that the evidence itself stays in view."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import to_hex

from c2i.features.regions import cell_boxes, covered
from c2i.plots.drawing import SHOWN_SIDE, Outline, Picture, heat_scale
from c2i.tagger import Explanation, Match
from c2i.tagger.explanation import summed_by_place

_WEAKEST_OUTLINE = 0.2  # As a share of the scale's highest value.


@dataclass(frozen=True)
class EvidenceMap:
    """A small map, its colours, and what its numbers mean.

    If regions were matched, `regions` holds a match for each, with the sum of its contributions.
    """

    values: np.ndarray
    scale: ScalarMappable
    unit: str
    regions: Sequence[Match] = ()

    @classmethod
    def of(cls, explanation: Explanation, *, dense: bool = False) -> Self:
        """Return the dense map, or else the matched regions, or the heat map of matched patches."""
        regions: list[Match] = []
        if dense:
            values, unit = explanation.dense_map(SHOWN_SIDE), "resemblance"
        elif all(match.mask.size == 1 for match in explanation.matches):
            values = explanation.small_heatmap(SHOWN_SIDE) * np.prod(explanation.shape) / 100
            unit = "score per 1% of area"
        else:
            regions, unit = summed_by_place(explanation.matches), "score of a region"
            values = _painted(regions, explanation.shape)
        return cls(values, heat_scale(values), unit, regions)

    @classmethod
    def on_one_scale(cls, maps: Sequence[Self]) -> list[Self]:
        scale = heat_scale(*(own.values for own in maps))
        return [replace(own, scale=scale) for own in maps]

    def on(self, photo: Picture) -> Picture:
        """Return the photo, faded where it holds no evidence, and outlined where it does."""
        if not self.regions:
            return photo.under_heat(self.values, self.scale)
        outlines, contributions = [], np.array([region.contribution for region in self.regions])
        places = np.asarray(self.scale.norm(contributions)).tolist()  # A half stands for 0.
        for region, place in zip(self.regions, places, strict=True):
            if (strength := abs(2 * place - 1)) >= _WEAKEST_OUTLINE:
                colour = to_hex(self.scale.cmap(place))
                outlines.append(Outline(region.box, colour, 0.3 + 0.4 * strength, region.mask))
        return photo.lit_by(self.values, self.scale).outlined(outlines)

    def add_bar(self, ax: Axes) -> None:
        """Put the colour bar to the right of these axes."""
        self.draw_bar(ax.inset_axes((1.03, 0, 0.035, 1)))

    def draw_bar(self, ax: Axes) -> None:
        ax.figure.colorbar(self.scale, cax=ax).set_label(self.unit, fontsize=8)
        ax.locator_params(nbins=5)
        ax.tick_params(labelsize=8)


def _painted(regions: Sequence[Match], shape: tuple[int, int]) -> np.ndarray:
    """Return a small map in which each region has its contribution."""
    zoom = SHOWN_SIDE / max(shape)
    values = np.zeros(np.rint(zoom * np.array(shape)).astype(int).clip(1))
    for region in regions:
        cells = zoom * cell_boxes(region.box, region.mask)
        values[covered(cells, values.shape)] = region.contribution
    return values
