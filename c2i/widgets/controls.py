"""The widgets' menus and sliders."""

from collections.abc import Iterable
from typing import Any

import ipywidgets as ui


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
