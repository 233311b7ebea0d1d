"""The widgets' menus and sliders."""

from collections.abc import Iterable
from typing import Any

import ipywidgets as ui


class PatientButton(ui.Button):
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


def choice(title: str, options: Iterable[Any], value: Any) -> ui.Dropdown:
    """Make a menu."""
    return ui.Dropdown(options=list(options), value=value, description=title)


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


def set_value(control: Any, value: Any) -> None:
    """Move a control to a value. A slider that has no notch there gets one."""
    if isinstance(control, ui.SelectionSlider):
        stops = [stop for _, stop in control.options]
        if value not in stops:
            control.options = _labelled([*stops, value])
    control.value = value


def _labelled(stops: Iterable[float]) -> list[tuple[str, float]]:
    return [(f"{stop:g}", float(stop)) for stop in sorted(set(stops))]
