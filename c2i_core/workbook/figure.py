"""What all figures share."""

import base64
import io
from typing import Any

import matplotlib.figure
import numpy as np
from matplotlib.axes import Axes
from matplotlib.image import AxesImage

WIDTH = 10.0  # Inches.
RED, BLUE, GREY, INK = "#d7191c", "#0072b2", "#8c8c8c", "#222222"
# Okabe and Ito's palette, which colour-blind readers can tell apart.
PALETTE = ("#e69f00", "#56b4e9", "#009e73", "#d55e00", "#0072b2", "#cc79a7")


class Figure(matplotlib.figure.Figure):
    """A figure that a notebook shows without pyplot, so none stays open or appears twice."""

    def __init__(self, height: float, width: float = WIDTH) -> None:
        super().__init__(figsize=(width, height), dpi=96, layout="constrained")

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, str], dict[str, Any]]:
        # Photos are a tenth of the size as JPEG; charts are sharper and smaller as PNG.
        buffer = io.BytesIO()
        kind = "jpeg" if self.findobj(AxesImage) else "png"
        options = {"quality": 88, "subsampling": 0} if kind == "jpeg" else {}
        self.savefig(buffer, format=kind, pil_kwargs=options)
        data = {f"image/{kind}": base64.b64encode(buffer.getvalue()).decode()}
        return data, {f"image/{kind}": {"alt": self._description()}}

    def _description(self) -> str:
        """For screen readers: the figure's titles, or else what its axes show."""
        titles = [part.get_suptitle() for part in (self, *self.subfigs)]
        labels = [
            text for ax in self.axes for text in (ax.get_title(), ax.get_ylabel(), ax.get_xlabel())
        ]
        return "; ".join(dict.fromkeys(filter(None, titles if any(titles) else labels)))

    def __repr__(self) -> str:
        return "<Figure>"


def charts(columns: int = 1, height: float = 3.4, **options: Any) -> tuple[Figure, np.ndarray]:
    """A row of charts in the house style."""
    figure = Figure(height, WIDTH if columns > 1 else 7.0)
    axes = figure.subplots(1, columns, squeeze=False, **options)[0]
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(color="#e8e8e8")
        ax.set_axisbelow(True)
        ax.set_prop_cycle(color=PALETTE)
    return figure, axes


def legend_above(ax: Axes) -> None:
    handles, names = ax.get_legend_handles_labels()
    ax.figure.legend(handles, names, loc="outside upper center", ncols=len(names), frameon=False)


def literal(text: object, longest: int = 32) -> str:
    """A user's text for a label: shortened, and never read as mathematics."""
    text = str(text)
    return (text if len(text) <= longest else text[: longest - 1] + "…").replace("$", r"\$")
