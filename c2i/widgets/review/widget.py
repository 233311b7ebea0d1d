"""The review widget: a thin shell that passes messages between review.js and its controller."""

import warnings
from collections.abc import Callable
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any

import anywidget
import pandas as pd
import traitlets

from c2i.review import Review
from c2i.runtime.wording import counted
from c2i.widgets.panel import ProgressStream, in_words
from c2i.widgets.review.controller import ReviewController


def review_panel(review: Review, *, doubts: pd.DataFrame | None = None) -> "ReviewPanel":
    """Return a widget in which to browse a folder, teach it tags, and write them.

    Args:
        review: with `wait=False`, the widget can be used during the first pass.
        doubts: a table with the columns `path` and `class`, such as `Tagger.doubtful_labels`
            returns. The widget opens on those of its photos that have no answer yet.
    """
    doubted: dict[str, dict[Path, bool | None]] = {}
    for row in [] if doubts is None else doubts.to_dict("records"):
        label = {"wrong": True, "missing": False}.get(row.get("doubt"))
        doubted.setdefault(row["class"], {})[Path(row["path"])] = label
    return ReviewPanel(ReviewController(review, None if doubts is None else doubted))


def _read(*names: str) -> str:
    return "\n".join(Path(__file__).with_name(name).read_text(encoding="utf-8") for name in names)


class ReviewPanel(anywidget.AnyWidget):
    """Mirrors the controller's state to the page, and serves the page's requests."""

    _esm = _read("elements.js", "requests.js", "tag.js", "review.js")
    _css = _read("review.css")
    state = traitlets.Dict().tag(sync=True)
    page = traitlets.Dict().tag(sync=True)
    enlarged = traitlets.Dict().tag(sync=True)

    def __init__(self, controller: ReviewController) -> None:
        super().__init__()
        self.controller = controller
        self._publish()
        self.on_msg(lambda _, request, __: self.send(self.serve(request)))

    def serve(self, request: dict[str, Any]) -> dict[str, Any]:
        """Carry out a request of the page, and return the reply. Jupyter would hide an error."""
        reply = {"id": request["id"], "text": "", "isError": False}
        progress = ProgressStream(lambda text: self.send({"progress": text}))
        with warnings.catch_warnings(record=True) as caught, redirect_stderr(progress):
            for step in self._action(request), self._publish:
                try:
                    reply["text"] = step() or reply["text"]
                except (Exception, KeyboardInterrupt) as error:
                    reply |= {"text": in_words(error), "isError": True}
        remarks = dict.fromkeys(f"Warning: {warning.message}." for warning in caught)
        return reply | {"text": " ".join([reply["text"], *remarks]).strip()}

    def _action(self, request: dict[str, Any]) -> Callable[[], str | None]:
        actions = {name: getattr(self.controller, name) for name in ReviewController.ACTIONS}
        return lambda: actions[request["action"]](**request.get("arguments", {}))

    def _publish(self) -> None:
        with self.hold_sync():
            self.state, self.page = self.controller.state(), self.controller.page
            self.enlarged = self.controller.enlarged

    def __repr__(self) -> str:
        review = self.controller.review
        return f"A widget to review {review.folder.name}: {counted(len(review.paths), 'photo')}."

    def _repr_mimebundle_(self, **options: Any) -> Any:
        bundle = super()._repr_mimebundle_(**options)
        return bundle and (bundle[0] | {"text/plain": repr(self)}, bundle[1])
