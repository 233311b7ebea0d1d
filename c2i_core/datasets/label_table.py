"""A table of labels: a column of tags, or a column per class."""

import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from c2i_core.arrays import join_groups
from c2i_core.datasets.answers import (
    ANSWER_HINT,
    UNKNOWN,
    UNKNOWN_BESIDE_TAGS,
    answer_of,
    from_answers,
    from_tags,
    split_tags,
)
from c2i_core.datasets.csv_file import Row, read_rows
from c2i_core.datasets.names import PhotoNames
from c2i_core.datasets.wording import listed

_HEADINGS = {
    "image": "image images imagename imagepath imageid img file filename filepath path photo",
    "tags": "tags tag labels label classes class keywords keyword categories category",
    "group": "group groups",
    "split": "split",
}

Entry = tuple[int, Row]  # A photo's index, and a row that names it.


@dataclass
class LabelTable:
    classes: list[str]
    labels: np.ndarray
    known: np.ndarray
    groups: np.ndarray
    split: list[str] | None
    problems: list[str]


def read_label_table(path: Path, photos: list[str], group_by: str | None = None) -> LabelTable:
    """Read labels for `photos`, which are paths relative to their folder.

    The column `group_by` gives groups, beside any column that is called group.
    """
    return _Reader(path, photos, group_by).read()


def column_role(heading: str) -> str | None:
    word = re.sub(r"[\s_-]", "", heading).casefold()
    return next((role for role, words in _HEADINGS.items() if word in words.split()), None)


class _Reader:
    def __init__(self, path: Path, photos: list[str], group_by: str | None) -> None:
        self.name, self.photos = path.name, photos
        self.problems: list[str] = []
        rows = read_rows(path, lambda cells: len(cells) > 1 and "image" in map(column_role, cells))
        if not rows:
            raise ValueError(
                f"{self.name} has no header with a column called image, file or path, "
                "beside a column called tags or a column per class"
            )
        self.header = rows[0]
        self.rows = [row for row in rows[1:] if row.cells != self.header.cells]
        self.columns: dict[str, int] = {}
        for column, heading in enumerate(self.header.cells):
            if (role := column_role(heading)) and self.columns.setdefault(role, column) != column:
                first = self.header[self.columns[role]]
                raise self._error(self.header, f"both {first!r} and {heading!r} give the {role}")
        self.group_columns = {self.columns["group"]} if "group" in self.columns else set()
        if group_by is not None:
            self.group_columns.add(self._column_called(group_by))
        self.other_columns = [
            i
            for i, heading in enumerate(self.header.cells)
            if heading and not column_role(heading) and i not in self.group_columns
        ]

    def read(self) -> LabelTable:
        entries = self._find_photos()
        read_labels = self._tag_column if "tags" in self.columns else self._class_columns
        classes, labels, known = read_labels(entries)
        named = {photo for photo, _ in entries}
        if unnamed := [name for i, name in enumerate(self.photos) if i not in named]:
            self.problems.append(f"No row in {self.name}, so not labelled: {listed(unnamed)}.")
        split = self._per_photo(self.columns["split"], entries) if "split" in self.columns else None
        groups = np.arange(len(labels))
        for column in self.group_columns:
            names = self._per_photo(column, entries)
            if not any(names):
                self.problems.append(
                    f"The column {self.header[column]} is blank, so groups nothing."
                )
            groups = join_groups(
                groups, [f"={name}" if name else f"#{i}" for i, name in enumerate(names)]
            )
        return LabelTable(classes, labels, known, groups, split, self.problems)

    def _column_called(self, name: str) -> int:
        headings = [heading.casefold() for heading in self.header.cells]
        if not name.strip() or name.strip().casefold() not in headings:
            raise ValueError(
                f"{self.name} has no column {name!r} to group by. Choose folder, time, or one of "
                f"its columns: {listed(self.header.cells)}"
            )
        return headings.index(name.strip().casefold())

    def _find_photos(self) -> list[Entry]:
        names, entries, orphans = PhotoNames(self.photos), [], []
        for row in self.rows:
            name = row[self.columns["image"]]
            found = names.find(name)
            if len(found) > 1:
                choices = listed([self.photos[i] for i in found])
                raise self._error(row, f"{name!r} could be any of {choices}")
            if found:
                entries.append((found[0], row))
            else:
                orphans.append(f"{name!r} (line {row.line})")
        if not entries:
            examples = f": {listed(orphans)}" if orphans else ""
            raise ValueError(f"no row of {self.name} names a photo in the folder{examples}")
        if orphans:
            self.problems.append(f"In {self.name}, but not a readable photo: {listed(orphans)}.")
        return entries

    def _tag_column(self, entries: list[Entry]) -> tuple[list[str], np.ndarray, np.ndarray]:
        column, width = self.columns["tags"], len(self.header.cells)
        if unused := [self.header[i] for i in self.other_columns]:
            self.problems.append(f"Columns of {self.name} that were not used: {listed(unused)}.")
        tagged = []
        for photo, row in entries:
            # Unquoted delimiters can only mean more tags when the tags come last.
            if column < width - 1:
                self._check_width(row)
            text = ",".join(row.cells[column:]) if column == width - 1 else row[column]
            if text == UNKNOWN:
                continue
            tags = split_tags(text)
            if UNKNOWN in tags:
                raise self._error(row, UNKNOWN_BESIDE_TAGS)
            tagged.append((photo, tags))

        spellings, labels, known = from_tags(tagged, len(self.photos))
        if merged := [" = ".join(forms) for forms in spellings.values() if len(forms) > 1]:
            self.problems.append(f"Read as one tag: {listed(merged)}.")
        answered = dict.fromkeys(photo for photo, _ in tagged)
        if blank := [self.photos[photo] for photo in answered if not labels[photo].any()]:
            self.problems.append(
                f"Blank tags were read as having none (write ? for not labelled): {listed(blank)}."
            )
        return list(spellings), labels, known

    def _class_columns(self, entries: list[Entry]) -> tuple[list[str], np.ndarray, np.ndarray]:
        columns = self.other_columns
        classes = [self.header[column] for column in columns]
        if repeated := [name for name in classes if classes.count(name) > 1]:
            raise self._error(self.header, f"two columns are called {repeated[0]!r}")
        answers: dict[int, list[str]] = {}
        for photo, row in entries:
            self._check_width(row)
            answer = [self._answer(row, column) for column in columns]
            if answers.setdefault(photo, answer) != answer:
                raise self._error(row, f"{self.photos[photo]} has other labels in an earlier row")

        cells = np.full((len(self.photos), len(columns)), "unknown")
        cells[list(answers)] = list(answers.values())
        labels, known, blank_is_no = from_answers(cells)
        if (cells == "blank").any():
            meaning = "no" if blank_is_no else "unknown, because other cells say no"
            self.problems.append(f"Blank cells of {self.name} were read as {meaning}.")
        return classes, labels, known

    def _answer(self, row: Row, column: int) -> str:
        if answer := answer_of(row[column]):
            return answer
        raise self._error(
            row,
            f"{row[column]!r} under {self.header[column]!r} is not {ANSWER_HINT}. "
            "If that column lists tags, call it tags",
        )

    def _per_photo(self, column: int, entries: list[Entry]) -> list[str]:
        values, role = [""] * len(self.photos), self.header[column].casefold()
        for photo, row in entries:
            value = " ".join(unicodedata.normalize("NFKC", row[column]).casefold().split()).rstrip(
                "."
            )
            if value and values[photo] not in ("", value):
                raise self._error(row, f"{self.photos[photo]} has another {role} in an earlier row")
            values[photo] = value or values[photo]
        return values

    def _check_width(self, row: Row) -> None:
        if len(row.cells) > len(self.header.cells):
            raise self._error(
                row, "there are more cells than headings; quote a cell that has commas"
            )

    def _error(self, row: Row, cause: str) -> ValueError:
        return ValueError(f"{self.name}, line {row.line}: {cause}")
