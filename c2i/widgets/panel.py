"""The shell that all widgets share: controls, a picture, and a line each for results and trouble.

It has no Output widget, which would swallow errors and can hang a run without a browser.
"""

import gc
import io
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import ipywidgets as ui

from c2i.notebook.parameter_files import write_parameter_file
from c2i.notebook.text import say
from c2i.plots.figure import RED, Figure


@dataclass(frozen=True)
class View:
    figure: Figure
    text: str
    # For a slider whose range depends on the result: its position, and its largest.
    sliders: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    more: Callable[[], str] | None = None  # Slower text, which follows the figure.


class Panel(ui.VBox):
    """Calls `view` with the controls' values whenever one changes."""

    def __init__(
        self, view: Callable[..., View], controls: Mapping[str, Any], restart: str | None = None
    ) -> None:
        """The control `restart` is passed as None when any other one changes."""
        self.controls, self._view, self._restart = dict(controls), view, restart
        self.picture = ui.Image(layout={"max_width": "100%", "align_self": "flex-start"})
        self.text, self.status = ui.HTML(), ui.HTML(layout={"min_height": "2.2em"})
        self.buttons: dict[str, ui.Button] = {}
        self._row = ui.HBox(layout={"flex": "none"})
        self._busy = self._failed = False
        top = ui.Box(list(controls.values()), layout={"flex_flow": "row wrap"})
        super().__init__([top, ui.HBox([self._row, self.status]), self.text, self.picture])
        for part, name in (self, "panel"), (self.text, "text"), (self.status, "status"):
            part.add_class(f"c2i-{name}")
        self._draw(None)  # Unguarded, so that a broken widget fails its cell.
        for name, control in controls.items():
            control.observe(lambda _, name=name: self._changed(name), "value")

    @property
    def values(self) -> dict[str, Any]:
        return {name: control.value for name, control in self.controls.items()}

    def add_action(self, title: str, action: Callable[[], object]) -> None:
        """A button that calls `action` and redraws."""

        def act() -> None:
            action()
            self._draw(None)

        self._add_button(title, act)

    def add_saving(self, file_name: str, settings: Callable[[], Mapping[str, Any]]) -> None:
        """A button that writes a parameter file beside the notebook."""

        def save() -> str:
            if self._failed:
                raise ValueError("these settings gave no result, so they were not saved")
            path = write_parameter_file(Path(file_name), settings()).absolute()
            return f"Saved {path}. Give it to c2i report or to papermill with -f."

        self._add_button("Save settings", save)

    def _add_button(self, title: str, action: Callable[[], str | None]) -> None:
        def click(_: ui.Button) -> None:
            with self._guarded() as notes:
                notes.append(action() or "")

        self.buttons[title] = ui.Button(description=title, layout={"width": "auto"})
        self.buttons[title].on_click(click)
        self._row.children = list(self.buttons.values())

    def _changed(self, name: str) -> None:
        if not self._busy:
            with self._guarded():
                self._draw(name)

    def _draw(self, changed: str | None) -> None:
        self._failed, values = True, self.values
        if self._restart and changed != self._restart:
            values[self._restart] = None
        with _collection_paused():
            view = self._view(**values)
            self.picture.format, self.picture.value = view.figure.encoded()
        self._shown, self._failed = view, False
        for name, (position, last) in view.sliders.items():
            self.controls[name].max = last
            self.controls[name].value = position
        self.text.value = say(view.text)._repr_html_()
        if view.more:
            self.text.value = say(view.text, view.more())._repr_html_()

    @contextmanager
    def _guarded(self) -> Iterator[list[str]]:
        """Progress, warnings and errors go to the status line. Jupyter would hide them in a log."""
        notes: list[str] = []
        self._busy = True
        self._tell("Working…")
        try:
            with warnings.catch_warnings(record=True) as caught, redirect_stderr(_Bars(self._tell)):
                yield notes
            self._tell(" ".join([*notes, *dict.fromkeys(f"Warning: {w.message}" for w in caught)]))
        except KeyboardInterrupt:
            self._tell_failure("Interrupted")
        except Exception as error:
            expected = isinstance(error, ValueError | OSError | MemoryError)
            self._tell_failure(f"{'Error' if expected else type(error).__name__}: {error}")
        finally:
            self._busy = False

    def _tell_failure(self, cause: str) -> None:
        stale = "The figure still shows the last settings that worked." * self._failed
        self._tell(f"{cause.rstrip('.')}. {stale}", RED)

    def _tell(self, text: str, colour: str = "inherit") -> None:
        self.status.value = f'<div style="color: {colour}">{say(text)._repr_html_()}</div>'

    def _repr_mimebundle_(self, **options: Any) -> Any:
        """The figure goes along, for readers without a kernel."""
        still, metadata = self._shown.figure._repr_mimebundle_()
        live = super()._repr_mimebundle_(**options)
        return live | still | {"text/plain": "<Widget>"}, metadata


@contextmanager
def _collection_paused() -> Iterator[None]:
    """A full garbage collection takes longer than a redraw, so it waits until after it."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


class _Bars(io.TextIOBase):
    """A stream that passes on each new state of a progress bar."""

    def __init__(self, tell: Callable[[str], None]) -> None:
        self._tell = tell

    def write(self, text: str) -> int:
        if text.strip():
            self._tell(text.strip())
        return len(text)


def choice(title: str, options: Iterable[Any], value: Any) -> ui.Dropdown:
    return ui.Dropdown(options=list(options), value=value, description=title)


def notches(title: str, options: Sequence[float], value: float) -> ui.SelectionSlider:
    """A slider over round values, which make tidy settings. `value` joins them."""
    stops = [(f"{stop:g}", float(stop)) for stop in sorted({*options, value})]
    return ui.SelectionSlider(
        options=stops, value=float(value), description=title, continuous_update=False
    )


def counter(title: str, last: int = 0, value: int = 0) -> ui.IntSlider:
    return ui.IntSlider(value, 0, last, description=title, continuous_update=False)
