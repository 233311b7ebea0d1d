"""A panel's picture: live, where parts of it can be clicked, and still, for a saved notebook."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import anywidget
import traitlets
from IPython.display import DisplayHandle, display

from c2i.markup import macros
from c2i.plots.figure import Encoded, Figure

_HTML = macros("panel.html")


class Target(NamedTuple):
    """A part of a figure that sets some of a panel's values when it is clicked."""

    area: tuple[float, float, float, float]  # Left, top, width and height, in inches.
    values: Mapping[str, Any]


class LivePicture(anywidget.AnyWidget):
    """Shows a figure, and sends the title of a target that is clicked.

    In JupyterLab it also locks its panel when the kernel has gone, and says so.
    """

    _esm = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
    _css = Path(__file__).with_suffix(".css").read_text(encoding="utf-8")
    value = traitlets.Bytes().tag(sync=True)
    format = traitlets.Unicode().tag(sync=True)
    description = traitlets.Unicode().tag(sync=True)
    targets = traitlets.Dict().tag(sync=True)  # By title, an area in shares of the picture.

    def show(self, figure: Figure, description: str, targets: Mapping[str, Target]) -> Encoded:
        """Draw the figure, send it to the page, and return it."""
        picture, sides = figure.encoded(), figure.get_size_inches().tolist() * 2
        with self.hold_sync():
            self.description = description
            self.targets = {
                title: [inches / side for inches, side in zip(target.area, sides, strict=True)]
                for title, target in targets.items()
            }
            self.format, self.value = picture
        return picture


class StillPicture:
    """A widget's latest picture and settings, as ordinary outputs that outlast the kernel.

    JupyterLab shows "model not found" for a saved widget, and never falls back on a picture in the
    same output. So a widget has three outputs: itself, a caption and the picture. The caption's
    style hides those that do not apply. Viewers that run no widgets show the last two.
    """

    def __init__(self) -> None:
        self._outputs: list[tuple[dict[str, str], dict[str, Any]]] = []  # Each with its metadata.
        self._handles: list[DisplayHandle] = []

    def replace(self, picture: Encoded, settings: str, result: str) -> None:
        """Take a new picture, and put it in the notebook if one is displayed there."""
        caption = f"A still picture of the widget; run the notebook to use it. {settings} {result}"
        self._outputs = [
            ({"text/html": _HTML.still_caption(caption), "text/plain": caption}, {}),
            (
                {picture.mime_type: picture.base64, "text/plain": "<Widget>"},
                {picture.mime_type: {"alt": result}},
            ),
        ]
        for handle, (bundle, metadata) in zip(self._handles, self._outputs, strict=False):
            handle.update(bundle, metadata=metadata, raw=True)

    def display_with(self, widget_bundle: dict[str, Any]) -> None:
        """Display the widget, the caption and the picture."""
        display(widget_bundle | {"text/plain": ""}, raw=True)
        self._handles = self._handles or [DisplayHandle() for _ in self._outputs]
        for handle, (bundle, metadata) in zip(self._handles, self._outputs, strict=True):
            handle.display(bundle, metadata=metadata, raw=True)
