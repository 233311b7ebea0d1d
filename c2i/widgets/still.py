"""A still picture that stands in for a widget once its kernel is gone.

JupyterLab shows "model not found" for a saved widget, and never falls back on a picture in the same
output. So a widget has three outputs: itself, a caption and the picture. The caption's style sheet
hides the last two while the widget lives, and the first when it does not. Viewers that run no
widgets show the last two.
"""

import base64
from typing import Any

from IPython.display import DisplayHandle, display

_CAPTION = "A still picture of the widget. Run the notebook to use it."
_STYLE = (
    ".jp-OutputArea-child:has(.c2i-panel) + :has(.c2i-still),"
    ".jp-OutputArea-child:has(.c2i-panel) + :has(.c2i-still) + *,"
    ".jp-OutputArea-child:not(:has(.c2i-panel)):has(+ * .c2i-still)"
    "{display: none}"
)


class StillPicture:
    """A widget's latest picture, as an ordinary output that is saved with the notebook."""

    def __init__(self) -> None:
        self._bundle: dict[str, str] = {}
        self._metadata: dict[str, Any] = {}
        self._output: DisplayHandle | None = None

    def replace(self, image_format: str, content: bytes, description: str) -> None:
        """Take a new picture, and put it in the notebook if one is displayed there."""
        mime_type = f"image/{image_format}"
        self._bundle = {mime_type: base64.b64encode(content).decode(), "text/plain": "<Widget>"}
        self._metadata = {mime_type: {"alt": description}}
        if self._output:
            self._output.update(self._bundle, metadata=self._metadata, raw=True)

    def display_with(self, widget_bundle: dict[str, Any]) -> None:
        """Display the widget, the caption and the picture."""
        caption = f'<style>{_STYLE}</style><p class="c2i-still"><i>{_CAPTION}</i></p>'
        display(widget_bundle | {"text/plain": ""}, raw=True)
        display({"text/html": caption, "text/plain": _CAPTION}, raw=True)
        self._output = self._output or DisplayHandle()
        self._output.display(self._bundle, metadata=self._metadata, raw=True)
