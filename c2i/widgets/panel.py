"""The shell that all widgets share: controls, a picture, and a line each for results and trouble.

It has no Output widget, which would swallow errors and can hang a run without a browser.
"""

import gc
import io
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, redirect_stderr
from dataclasses import dataclass, field
from time import monotonic
from typing import Any

import ipywidgets as ui

from c2i.markup import macros
from c2i.markup.text import say
from c2i.photos.collection import class_index
from c2i.plots.figure import RED, Encoded, Figure
from c2i.widgets.picture import LivePicture, StillPicture, Target

_DOUBLE_CLICK_SECONDS = 0.5
_HTML = macros("panel.html")


@dataclass(frozen=True)
class View:
    """What a widget shows for one set of values."""

    figure: Figure
    text: str
    # For a slider whose range depends on the result: its position, and its largest.
    sliders: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    slow_text: Callable[[], str] | None = None  # Computed once the figure shows.
    targets: Mapping[str, Target] = field(default_factory=dict)  # By their titles.


class Panel(ui.VBox):
    """A widget that calls `view` with its values whenever one changes.

    Args:
        view: takes the values as keywords.
        controls: the control of each value.
        state: further values, which only `update` changes.
        restart: a control whose value is passed as None when any other one changes.
    """

    def __init__(
        self,
        view: Callable[..., View],
        controls: Mapping[str, Any],
        *,
        state: Mapping[str, Any] | None = None,
        restart: str | None = None,
    ) -> None:
        self.controls, self._state = dict(controls), dict(state or {})
        self._view, self._restart = view, restart
        self.picture = LivePicture()
        self._targets: Mapping[str, Target] = {}
        self.text, self.status = ui.HTML(), ui.HTML(layout={"min_height": "2.2em"})
        self.buttons: dict[str, ui.Button] = {}
        self.fields: dict[str, ui.Text] = {}
        self.is_stale = False  # Whether the values gave no result, so the figure is of older ones.
        self._is_busy = False
        self._last_click: tuple[str, float] | None = None  # The button, and when its work ended.
        self._still = StillPicture()
        self._toolbar = ui.Box(layout={"flex_flow": "row wrap"})
        top = ui.Box(list(controls.values()), layout={"flex_flow": "row wrap"})
        super().__init__([top, self._toolbar, self.status, self.text, self.picture])
        for part, name in (self, "panel"), (self.text, "text"), (self.status, "status"):
            part.add_class(f"c2i-{name}")
        for part in top, self._toolbar:
            part.add_class("c2i-controls")
        self.picture.on_msg(lambda _, message, __: self.pick(message["title"]))
        self._draw()  # Unguarded, so that a broken widget fails its cell.
        for name, control in controls.items():
            control.observe(lambda _, name=name: self._on_change(name), "value")

    @property
    def values(self) -> dict[str, Any]:
        """The controls' values and the state, by name."""
        return {name: control.value for name, control in self.controls.items()} | self._state

    def update(self, **values: Any) -> None:
        """Set several values and redraw once. If they give no result, nothing changes."""
        before, was_stale, was_busy = self.values, self.is_stale, self._is_busy
        self._is_busy, self.is_stale = True, True
        try:
            self._set(values)
            self._draw()
        except BaseException:
            if self.is_stale:  # Otherwise the new figure shows, and only its slow text failed.
                self._set(before)
                self.is_stale = was_stale
            raise
        finally:
            self._is_busy = was_busy

    def pick(self, title: str) -> None:
        """Act on a click on a target of the picture, unless a redraw has removed it meanwhile."""
        if title in self._targets:
            self._forget_click()
            with self._guarded():
                self.update(**self._targets[title].values)

    def add_button(self, title: str, action: Callable[[], str | None]) -> None:
        """Add a button that calls `action`, and shows its message in the status line."""
        self.buttons[title] = _PatientButton(description=title, layout={"width": "auto"})
        self.buttons[title].on_click(lambda _: self._on_click(title, action))
        self._toolbar.children += (self.buttons[title],)

    def add_field(self, title: str, text: str) -> ui.Text:
        """Add a line of text for a button to read."""
        self.fields[title] = ui.Text(text, description=title, style={"description_width": "3em"})
        self.fields[title].observe(lambda _: self._forget_click(), "value")
        self._toolbar.children += (self.fields[title],)
        return self.fields[title]

    def _set(self, values: Mapping[str, Any]) -> None:
        for name, value in values.items():
            if name in self._state:
                self._state[name] = value
            else:
                _set_value(self.controls[name], value)

    def _on_change(self, name: str) -> None:
        if not self._is_busy:
            self._forget_click()
            with self._guarded():
                self._draw(changed=name)

    def _on_click(self, title: str, action: Callable[[], str | None]) -> None:
        # The second click of a double click waits in the kernel's queue while the first is served.
        if self._last_click:
            last_title, ended = self._last_click
            if title == last_title and monotonic() - ended < _DOUBLE_CLICK_SECONDS:
                return
        with self._guarded() as notes:
            notes.append(action() or "")
        self._last_click = title, monotonic()

    def _forget_click(self) -> None:
        self._last_click = None

    def _draw(self, changed: str | None = None) -> None:
        self.is_stale, values = True, self.values
        if self._restart and changed != self._restart:
            values[self._restart] = None
        with _garbage_collection_paused():
            view = self._view(**values)
            picture = self.picture.show(view.figure, view.text, view.targets)
        self.is_stale, self._targets = False, view.targets
        for name, (position, last) in view.sliders.items():
            self.controls[name].max = last
            self.controls[name].value = position
        self._show_result(picture, view.text)
        if view.slow_text:
            self._show_result(picture, view.text, view.slow_text())

    def _show_result(self, picture: Encoded, *sentences: str) -> None:
        result, settings = say(*sentences), "; ".join(map(_setting, self.controls.values()))
        self.text.value = result.html
        self._still.replace(picture, f"Its settings are {settings}.", result.plain)

    @contextmanager
    def _guarded(self) -> Iterator[list[str]]:
        """Send progress, warnings and errors to the status line. Jupyter would hide them."""
        notes: list[str] = []
        self._is_busy = True
        self._tell("Working…")
        progress = ProgressStream(self._tell)
        try:
            with warnings.catch_warnings(record=True) as caught, redirect_stderr(progress):
                yield notes
            self._tell(" ".join([*notes, *dict.fromkeys(f"Warning: {w.message}" for w in caught)]))
        except (Exception, KeyboardInterrupt) as error:
            stale = " The figure still shows the last settings that worked."
            self._tell(in_words(error) + (stale if self.is_stale else ""), RED)
        finally:
            self._is_busy = False

    def _tell(self, text: str, colour: str = "inherit") -> None:
        self.status.value = _HTML.status(text, colour)

    def _ipython_display_(self) -> None:
        self._still.display_with(self._repr_mimebundle_())


def choice(title: str, options: Iterable[Any], value: Any) -> ui.Dropdown:
    """Make a menu."""
    return ui.Dropdown(options=list(options), value=value, description=title)


def class_choice(classes: list[str], label: str) -> ui.Dropdown:
    """Make the menu of classes."""
    class_index(classes, label)  # Its error lists the classes, unlike the menu's.
    return choice("Class", classes, label)


def notches(title: str, stops: Iterable[float], value: float) -> ui.SelectionSlider:
    """Make a slider over round values, which give tidy settings. `value` joins them."""
    return ui.SelectionSlider(
        options=_labelled([*stops, value]),
        value=float(value),
        description=title,
        continuous_update=False,
    )


def counter(title: str, last: int = 0, value: int = 0) -> ui.IntSlider:
    """Make a slider over the whole numbers from 0 to `last`."""
    return ui.IntSlider(value, 0, last, description=title, continuous_update=False)


def _setting(control: Any) -> str:
    """Return a control's title and its value, as the page shows them."""
    shown = control.value
    if isinstance(shown, bool):
        shown = "on" if shown else "off"
    elif hasattr(control, "options"):  # A slider's own `label` is blank at its first notch.
        option = control.options[control.index]
        shown = option[0] if isinstance(option, tuple) else option
    return f"{control.description}: {shown}"


def _set_value(control: Any, value: Any) -> None:
    """Move a control to a value. A slider that has no notch there gets one."""
    if isinstance(control, ui.SelectionSlider):
        stops = [stop for _, stop in control.options]
        if value not in stops:
            control.options = _labelled([*stops, value])
    control.value = value


def _labelled(stops: Iterable[float]) -> list[tuple[str, float]]:
    return [(f"{stop:g}", float(stop)) for stop in sorted(set(stops))]


def in_words(error: BaseException) -> str:
    """Return a sentence for a status line. Only an error that nobody expected is named by type."""
    if isinstance(error, KeyboardInterrupt):
        return "Interrupted."
    is_expected = isinstance(error, ValueError | OSError | MemoryError)
    text = f"{'Error' if is_expected else type(error).__name__}: {error}"
    return text if text.endswith((".", "?")) else f"{text}."


@contextmanager
def _garbage_collection_paused() -> Iterator[None]:
    """Put off garbage collection, since a full one takes longer than a redraw."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


class ProgressStream(io.TextIOBase):
    """A stream that passes on each new state of a progress bar."""

    def __init__(self, tell: Callable[[str], None]) -> None:
        self._tell = tell

    def write(self, text: str) -> int:
        if text.strip():
            self._tell(text.strip())
        return len(text)


class _PatientButton(ui.Button):
    """A button whose click counts only once the page has sent all the values that it shows.

    While the kernel is busy, the page holds back a slider's newest value, but sends a click at
    once. So a click is answered with a number, which the page echoes after all that it held back.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._sent, self._echoed = ui.IntText(), ui.IntText()
        ui.jsdlink((self._sent, "value"), (self._echoed, "value"))
        self._echoed.observe(lambda _: self.click(), "value")

    def _handle_button_msg(self, _: object, content: dict[str, Any], __: object) -> None:
        if content.get("event") == "click":
            self._sent.value += 1
