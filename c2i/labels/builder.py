"""What every reader of labels returns, and how most of them gather it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from c2i.datasets.listing import Listing
from c2i.datasets.split_parts import split_by_folder
from c2i.datasets.wording import remark
from c2i.labels.boxes import Box
from c2i.labels.tables.cells import from_tags, tidy_tag


@dataclass
class Labels:
    """A row for each photo of the listing, readable or not."""

    origin: str  # Completes "The labels are from".
    absence: str  # Completes "…, so not labelled".
    classes: list[str]
    labels: np.ndarray
    known: np.ndarray
    mentioned: set[int]  # The photos that the labels name at all.
    problems: list[str] = field(default_factory=list)
    used: set[Path] = field(default_factory=set)
    skipped: dict[Path, str] = field(default_factory=dict)
    boxes: dict[Path, list[Box]] = field(default_factory=dict)
    groups: np.ndarray | None = None
    split: list[str] | None = None
    copies_add_up: bool = False  # A photo in two classes' folders has both.


class Gathering:
    """Tags photo by photo. Those of one photo add up."""

    def __init__(self, listing: Listing) -> None:
        self.listing, self.names = listing, listing.photo_names
        self.problems: list[str] = []
        self.used: set[Path] = set()
        self.skipped: dict[Path, str] = {}
        self.tags: dict[int, list[str]] = {}
        self._unsure: dict[int, list[str]] = {}
        self._boxes: dict[Path, list[Box]] = {}

    def add(
        self,
        photo: int,
        tags: Iterable[str],
        *,
        unsure: Iterable[str] = (),
        boxes: Iterable[Box] = (),
    ) -> None:
        """The `unsure` classes are unknown for this photo, unless they are among its tags."""
        self.tags.setdefault(photo, []).extend(filter(None, map(tidy_tag, tags)))
        self._unsure.setdefault(photo, []).extend(map(tidy_tag, unsure))
        self._boxes.setdefault(self.listing.photos[photo], []).extend(boxes)

    def remark(self, opening: str, items: Iterable[str]) -> None:
        self.problems += remark(opening, items)

    def remark_unused(self, declared: Iterable[str]) -> None:
        given = {tag.casefold() for tags in self.tags.values() for tag in tags}
        unused = (name for name in declared if tidy_tag(name).casefold() not in given)
        self.remark("Classes on no photo, so left out", unused)

    def finish(self, *, origin: str, absence: str, blank: str) -> Labels:
        """`blank` opens the remark on photos that were read as having no tags."""
        spellings, labels, known = from_tags(list(self.tags.items()), len(self.names))
        self.remark("Read as one tag", (" = ".join(s) for s in spellings.values() if len(s) > 1))
        self.remark(blank, (self.names[photo] for photo, tags in self.tags.items() if not tags))
        columns = {name.casefold(): i for i, name in enumerate(spellings)}
        for photo, names in self._unsure.items():
            unsure = [columns[key] for key in map(str.casefold, names) if key in columns]
            known[photo, unsure] = labels[photo, unsure]
        return Labels(
            origin,
            absence,
            list(spellings),
            labels,
            known,
            mentioned=set(self.tags),
            problems=self.problems,
            used=self.used,
            skipped=self.skipped,
            boxes={path: boxes for path, boxes in self._boxes.items() if boxes},
            split=split_by_folder(self.names),
        )
