"""What the user says about how labels are to be read, and how a message asks for it."""

import json
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from c2i.labels.builder import Labels, joined_groups
from c2i.labels.tags import tidy_tag
from c2i.runtime.wording import listed

ANOTHER_FORMAT = (
    "Labels in another format, or in several tables, can be given as one pandas DataFrame or CSV "
    "file with the columns image and tags"
)
_MOST_NAMED = 20
_SEQUENCE, _PLACE = "seq_id", "location"  # As COCO Camera Traps calls them.


@dataclass(frozen=True)
class Choices:
    """The options of `read_collection` that concern the labels. None leaves one to the readers."""

    image_column: str | None = None
    tags_column: str | None = None
    separator: str | None = None
    classes: Sequence[str] | None = None
    missing: str | None = None
    group_by: str | None = None

    def __post_init__(self) -> None:
        if self.missing not in (None, "unknown", "absent"):
            raise ValueError(f"missing must be 'unknown' or 'absent', not {self.missing!r}")
        if self.separator is not None and not (isinstance(self.separator, str) and self.separator):
            raise ValueError(f"separator must be text, such as ';' or ' ', not {self.separator!r}")
        if self.classes is not None and not self.classes:
            raise ValueError("classes must name at least one class")

    @property
    def group_column(self) -> str | None:
        return None if self.group_by in ("folder", "time", "none") else self.group_by

    def check_without_table(self) -> None:
        """Refuse the options that only a table has a use for."""
        for name in "image_column", "tags_column", "separator":
            if getattr(self, name) is not None:
                raise ValueError(f"{name} needs a label table, but none is read: name it as labels")


def class_names(classes: str | Iterable[object] | None) -> list[str] | None:
    """Return the option `classes` as a list. A single text is split at its commas."""
    if classes is None:
        return None
    names = classes.split(",") if isinstance(classes, str) else map(str, classes)
    return list({name.casefold(): name for name in map(tidy_tag, names) if name}.values())


def class_columns(classes: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """Return the places of the wanted classes, in any letter case."""
    places = {name.casefold(): i for i, name in enumerate(classes)}
    if strange := [name for name in wanted if name.casefold() not in places]:
        raise ValueError(
            f"the labels have no class {strange[0]!r}. "
            f"Theirs are: {listed(classes, _MOST_NAMED) or 'none'}"
        )
    return [places[name.casefold()] for name in wanted]


def option(name: str, value: str | Sequence[str]) -> str:
    """Write an option for a message, as Python takes it and as the commands do."""
    words = [value] if isinstance(value, str) else list(value)
    if not any("," in word for word in words):
        words = [",".join(words)]
    flags = " ".join(f"--{name.replace('_', '-')} {shlex.quote(word)}" for word in words)
    return f"{name}={json.dumps(value, ensure_ascii=False)} ({flags})"


def as_chosen(result: Labels, choices: Choices) -> Labels:
    """Apply `group_by`, `missing` and `classes`, which mean the same for every format."""
    if not result.is_from_table:
        result = _grouped_by_fields(result, choices)
    if choices.missing == "unknown":
        result = replace(result, known=result.known & result.stated)
    elif choices.missing == "absent":
        everywhere = result.mentioned.union(np.flatnonzero(~result.stated.all(axis=1)).tolist())
        result = replace(result, known=result.known | ~result.stated, mentioned=everywhere)
    if choices.classes is None:
        return result
    kept = class_columns(result.classes, choices.classes)
    tables = {name: getattr(result, name)[:, kept] for name in ("labels", "known", "stated")}
    return replace(result, classes=[result.classes[i] for i in kept], **tables)


def _grouped_by_fields(result: Labels, choices: Choices) -> Labels:
    if (name := choices.group_column) is not None:
        if name.casefold() not in result.fields:
            cause = f"there is no label table, and so no column {name!r} to group by"
            if result.fields:
                cause += f". The labels' fields are: {listed(result.fields, _MOST_NAMED)}"
            raise ValueError(cause)
        result = replace(result, groups=joined_groups(result, result.fields[name.casefold()]))
    if choices.group_by != "none" and (sequences := result.fields.get(_SEQUENCE)):
        places = result.fields.get(_PLACE, {})  # Each may count its sequences from 1.
        bursts = {photo: f"{places.get(photo)}/{own}" for photo, own in sequences.items()}
        result = replace(result, groups=joined_groups(result, bursts))
    return result
