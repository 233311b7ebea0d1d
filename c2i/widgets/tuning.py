"""What the widgets that tune settings on validation photos share.

They save their settings as a parameter file and load them again, and they say why a class has too
few photos to be learned or measured.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from c2i.notebook.parameters import (
    as_saved,
    checked_settings,
    read_with_class,
    write_parameter_file,
)
from c2i.photos.collection import Collection, class_index
from c2i.runtime.wording import listed
from c2i.widgets.panel import Panel


def add_save_and_load(
    panel: Panel,
    file_name: str,
    names: Sequence[str],
    saved_with: Mapping[str, Any],
    adapt: Callable[[dict[str, Any]], str] | None = None,
) -> None:
    """Add *Save settings*, a field for a file's name, and *Load*.

    Args:
        panel: a panel with a control "label" for the class, which is saved too.
        file_name: where to save, beside the notebook.
        names: the panel's values that are parameters of the report.
        saved_with: the notebook's other parameters, which are saved but cannot be loaded.
        adapt: may change the loaded values, and returns a remark on that. It raises ValueError if
            they do not suit the widget's photos.
    """

    def save() -> str:
        if panel.is_stale:
            raise ValueError("these settings gave no result, so they were not saved")
        own = {name: panel.values[name] for name in [*names, "label"]}
        path = write_parameter_file(Path(file_name), {**saved_with, **own})
        file_field.value = path.name
        return f"Saved {path.absolute()}. Give it to c2i report or to papermill with -f."

    def load() -> str:
        path = _existing_file(file_field.value)
        stored, label = read_with_class(path)
        try:
            values = _own_values(stored, names)
            if label is not None:
                class_index(list(panel.controls["label"].options), label)
                values["label"] = label
            remark = adapt(values) if adapt else ""
            panel.update(**values)
        except ValueError as error:
            raise ValueError(f"{path} was not loaded: {error}") from error
        remarks = [remark, *_remarks_on_others(stored, names, saved_with)]
        return " ".join(filter(None, [f"Loaded {path}.", *remarks]))

    panel.add_button("Save settings", save)
    file_field = panel.add_field("File", _newest(file_name))
    panel.add_button("Load", load)


def _newest(file_name: str) -> str:
    """Return the name of the file that this widget saved last, if there is one."""
    first = Path(file_name)
    saved = [path for path in Path().glob(f"{first.stem}*{first.suffix}") if path.is_file()]
    return max(saved, key=lambda path: path.stat().st_mtime, default=first).name


def _existing_file(name: str) -> Path:
    path = Path(name.strip())
    if name.strip().startswith("~"):
        path = path.expanduser()
    if path.is_file():
        return path
    if nearby := sorted(file.name for file in Path().glob("*.yaml")):
        raise ValueError(f"there is no file “{name}”. Beside the notebook are: {listed(nearby)}")
    raise ValueError(f"there is no file “{name}”. Save settings first, or give a file's path")


def _own_values(stored: Mapping[str, Any], names: Sequence[str]) -> dict[str, Any]:
    """Check a whole file, and return those of the widget's values that it sets."""
    settings = checked_settings(stored)
    values = {name: getattr(settings, name) for name in names if name in stored}
    values = {name: value for name, value in values.items() if value is not None}
    if not values:
        raise ValueError(f"it has none of this widget's settings ({', '.join(names)})")
    return values


def _remarks_on_others(
    stored: Mapping[str, Any], names: Sequence[str], saved_with: Mapping[str, Any]
) -> Iterator[str]:
    """Name the file's parameters that the notebook has set otherwise, or does not have."""
    in_file, here = as_saved(stored), as_saved(saved_with)
    others = [name for name in here if name not in names and name in in_file]
    if differing := [name for name in others if in_file[name] != here[name]]:
        yield (
            f"It was saved with another {', '.join(differing)}, so its results may differ. "
            "The notebook's parameters cell sets those."
        )
    if unused := [n for n in checked_settings(stored).changed() if n not in {*names, *here}]:
        yield f"It also sets {', '.join(unused)}, which this widget neither uses nor saves."


def training_shortage(label: str, train: Collection) -> str:
    """Say why these photos cannot teach the class, or return "" if they can."""
    column = class_index(train.classes, label)
    has, known = train.labels[:, column], train.known[:, column]
    if not has.any():
        return f"No training photo shows “{label}”, so there is nothing to learn it from."
    if not (known & ~has).any():
        return f"No training photo is known to lack “{label}”, so nothing sets it apart."
    if len(set(train.groups[has])) == 1:
        return (
            f"Only one training photo, or one group of them, shows “{label}”, and it takes two "
            "to see what they have in common."
        )
    return ""


def validation_shortage(label: str, validation: Collection) -> str:
    """Say why these photos cannot measure the class, or return "" if they can."""
    column = class_index(validation.classes, label)
    has, known = validation.labels[:, column], validation.known[:, column]
    if not has.any():
        return f"No validation photo shows “{label}”, so the class cannot be scored."
    if not (known & ~has).any():
        return f"No validation photo is known to lack “{label}”, so any ranking is perfect."
    return ""
