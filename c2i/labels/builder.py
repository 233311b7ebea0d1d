"""What every reader of labels returns, and the builder that makes it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from c2i.labels.boxes import Box
from c2i.labels.tags import labels_from_tags, tidy_tag
from c2i.photos.collection import split_by_folder
from c2i.photos.listing import Listing
from c2i.runtime.wording import remark
from c2i_core.arrays import join_groups


@dataclass
class Labels:
    """The result of every reader: a row for each photo of the listing, readable or not."""

    source: str  # Completes "The labels are from".
    why_unlabelled: str  # Completes "…, so not labelled".
    classes: list[str]
    labels: np.ndarray
    known: np.ndarray
    stated: np.ndarray  # Where the source says yes, no or unknown. `missing` decides the rest.
    mentioned: set[int]  # The photos that the labels name at all.
    problems: list[str] = field(default_factory=list)
    used_files: set[Path] = field(default_factory=set)
    skipped: dict[Path, str] = field(default_factory=dict)
    boxes: dict[Path, list[Box]] = field(default_factory=dict)
    groups: np.ndarray | None = None
    # What the source says of each photo beside its labels, by the field's name and then by photo.
    fields: dict[str, dict[int, str]] = field(default_factory=dict)
    split: list[str] | None = None
    is_from_table: bool = False  # Its reader has then seen to `group_by`.
    copies_add_up: bool = False  # A photo in two classes' folders has both.
    is_reviewed: bool = False  # Whether they are a review's answers, and so mostly unknown.


class LabelsBuilder:
    """Collects tags, boxes and problems photo by photo. The tags of one photo add up."""

    def __init__(self, listing: Listing) -> None:
        self.listing, self.names = listing, listing.photo_names
        self.problems: list[str] = []
        self.used_files: set[Path] = set()
        self.skipped: dict[Path, str] = {}
        self.tags: dict[int, list[str]] = {}
        self.fields: dict[str, dict[int, str]] = defaultdict(dict)  # As in `Labels`.
        self.parts: dict[int, str] = {}  # Of the split, by the label files' names.
        # Photos that no option may take for negatives, such as those whose file is damaged.
        self.withheld: set[int] = set(listing.masks)
        self._absent: dict[int, list[str]] = {}
        self._unknown: dict[int, list[str]] = {}
        self._incomplete: set[int] = set()
        self._boxes: dict[Path, list[Box]] = {}

    def add(
        self,
        photo: int,
        tags: Iterable[str],
        *,
        absent: Iterable[str] = (),
        unknown: Iterable[str] = (),
        is_complete: bool = True,
        boxes: Iterable[Box] = (),
    ) -> None:
        """Label a photo. A tag outranks `absent`, which outranks `unknown`.

        A class that is none of the three counts as absent if the photo's labels are complete.
        """
        self.tags.setdefault(photo, []).extend(filter(None, map(tidy_tag, tags)))
        self._absent.setdefault(photo, []).extend(absent)
        self._unknown.setdefault(photo, []).extend(unknown)
        self._boxes.setdefault(self.listing.photos[photo], []).extend(boxes)
        if not is_complete:
            self._incomplete.add(photo)

    def remark(self, opening: str, items: Iterable[str]) -> None:
        """Add a problem that names the items, if there are any."""
        self.problems += remark(opening, items)

    def remark_unused_classes(self, declared: Iterable[str]) -> None:
        """Name the classes that a file declares but no photo has."""
        given = {tag.casefold() for tags in self.tags.values() for tag in tags}
        unused = (name for name in declared if tidy_tag(name).casefold() not in given)
        self.remark("Classes on no photo, so left out", unused)

    def build(
        self,
        *,
        source: str,
        why_unlabelled: str,
        no_tags_remark: str | None,
        classes: Sequence[str] = (),
    ) -> Labels:
        """Return the labels.

        `source` and `why_unlabelled` are as in Labels. `no_tags_remark` opens the remark on the
        photos that were read as having no tags. `classes` come first, even if no photo has them.
        """
        tagged = list(self.tags.items())
        spellings, labels, known = labels_from_tags(tagged, len(self.names), classes)
        self.remark("Read as one tag", (" = ".join(s) for s in spellings.values() if len(s) > 1))
        if no_tags_remark:
            self.remark(no_tags_remark, (self.names[photo] for photo, tags in tagged if not tags))

        stated, incomplete = labels.copy(), list(self._incomplete)
        known[incomplete] = labels[incomplete]
        stated[list(self.withheld.difference(self.tags))] = True
        places = {name.casefold(): i for i, name in enumerate(spellings)}
        for is_known, by_photo in (False, self._unknown), (True, self._absent):
            columns = {
                n: places.get(tidy_tag(n).casefold()) for n in set().union(*by_photo.values())
            }
            for photo, names in by_photo.items():
                own = [column for name in names if (column := columns[name]) is not None]
                known[photo, own], stated[photo, own] = labels[photo, own] | is_known, True
        return Labels(
            source,
            why_unlabelled,
            list(spellings),
            labels,
            known,
            stated,
            mentioned=set(self.tags),
            problems=self.problems,
            used_files=self.used_files,
            skipped=self.skipped,
            boxes={path: boxes for path, boxes in self._boxes.items() if boxes},
            fields=dict(self.fields),
            split=split_by_folder(self.names) or self._split_by_files(),
        )

    def _split_by_files(self) -> list[str] | None:
        is_split = {"train"} < set(self.parts.values()) - {""}
        return [self.parts.get(photo, "") for photo in range(len(self.names))] if is_split else None


def joined_groups(labels: Labels, values: Mapping[int, str]) -> np.ndarray:
    """Return the labels' groups, joined wherever photos have the same value."""
    photos = np.arange(len(labels.labels))
    own = [f"={values[i]}" if i in values else f"#{i}" for i in photos.tolist()]
    return join_groups(photos if labels.groups is None else labels.groups, own)
