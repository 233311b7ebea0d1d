"""The file of answers. docs/formats.md describes its format."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path

from c2i.labels.tables.cells import UNKNOWN, cell_meaning
from c2i.labels.tables.reading import read_rows, tidy_cells
from c2i.labels.tags import tidy_tag
from c2i.runtime.formulas import as_cell, from_cell
from c2i.runtime.limits import check_classes, check_label_file
from c2i.runtime.text import file_start, read_text_file

FILE_NAME = "c2i-answers.csv"
FORMAT, FORMAT_HEADING = 2, "c2i answers format"
ANSWER, KEYWORD, CHECK, STRIKE, THRESHOLD = "answer", "keyword", "check", "strike", "threshold"
START, GUESS, CLOSEST, LEAVE_OUT = "start", "guess", "closest", "leave out"
# Each kind of row states the first format that had it.
_KINDS = dict.fromkeys([ANSWER, KEYWORD, CHECK, STRIKE, THRESHOLD], 1)
_KINDS |= dict.fromkeys([START, GUESS, CLOSEST, LEAVE_OUT], 2)
_ANSWERING, _WITHOUT_PHOTO = (ANSWER, KEYWORD, CHECK), (THRESHOLD, START, LEAVE_OUT)
_NEEDED, _DESCRIPTION = ("image", "tag", "answer"), "c2i description"
_USUAL = *_NEEDED, "kind", "x", "y", "value", "picture", "step", FORMAT_HEADING
_HEADINGS = *_USUAL, _DESCRIPTION
_WORDS = {True: "yes", False: "no", None: UNKNOWN}
_SAVED_AT = "c2i saved at step"  # With a number, it is the heading of an empty column.
_START_BYTES, _MEMORY_PER_BYTE = 10_000, 40


@dataclass(frozen=True)
class Entry:
    """One row: an answer, a guess, a strike or a setting. A later step overrides an earlier."""

    image: str  # The photo's path within the folder. Empty for a setting.
    tag: str
    answer: bool | None = None
    kind: str = ANSWER
    point: tuple[int, int] | None = None  # x and y, in pixels of the upright photo.
    value: int | None = None  # Its meaning goes by the kind.
    picture: str = ""  # A digest of the photo's pixels, by which it is found after a move.
    step: int = 0  # Rows that were given together share it, and are undone together.
    remarks: tuple[tuple[str, str], ...] = ()  # The owner's own cells as typed, by `_column_keys`.
    description: str = ""  # The words that a start searched for.

    @property
    def is_answer(self) -> bool:
        return self.kind in _ANSWERING

    def is_about(self, tag: str | None) -> bool:
        """Tell whether it has this tag, in any letter case. None stands for any tag."""
        return tag is None or self.tag.casefold() == tag.casefold()

    @property
    def is_setting(self) -> bool:
        """Whether it is about the tag, and not about a photo."""
        return self.kind in _WITHOUT_PHOTO

    @property
    def order(self) -> float:
        """Its place in time. Rows that were typed without a step are the newest."""
        return self.step or math.inf


@dataclass
class AnswerTable:
    entries: list[Entry] = field(default_factory=list)
    titles: list[tuple[str, ...]] = field(default_factory=list)  # The rows above the header.
    header: list[str] = field(default_factory=list)  # As typed.
    delimiter: str = ","
    saved_at: int = 0  # The step at which c2i wrote this copy, if the header says.
    problems: list[str] = field(default_factory=list)
    notes: list[tuple[str, ...]] = field(default_factory=list)  # Rows with only the owner's cells.

    @property
    def last_step(self) -> int:
        return max([self.saved_at, *(entry.step for entry in self.entries)])


def is_answer_table(path: Path) -> bool:
    """Tell by its name or its header whether a file is a table of answers."""
    return path.is_file() and (
        path.name.lower() == FILE_NAME or FORMAT_HEADING in file_start(path, _START_BYTES).lower()
    )


def read_table(path: Path) -> AnswerTable:
    """Read a table, also as a spreadsheet saves it. A missing or empty file holds no answers."""
    if not path.exists():
        return AnswerTable()
    check_label_file(path, _MEMORY_PER_BYTE, "Split it by tag.")
    file = read_text_file(path)
    table = parse_table(file.text, path.name)
    table.problems = file.problems
    return table


def parse_table(text: str, name: str) -> AnswerTable:
    """Return the table in a text. `name` is for messages."""
    if not text.strip():
        return AnswerTable()
    rows = read_rows(text, name, _is_header, with_titles=True, with_typed=True)
    if not rows:
        raise ValueError(f"{name} is no table of answers: it lacks the columns image, tag, answer")
    first = next(i for i, row in enumerate(rows) if _is_header(row.cells))
    top, width = rows[first], max(len(row.cells) for row in rows[first:])
    header = [*top.typed, *[""] * width][:width]
    if repeated := [own for own in _HEADINGS if list(map(_heading, header)).count(own) > 1]:
        raise ValueError(f"{name} has two columns called {repeated[0]}")
    table = AnswerTable([], [row.typed for row in rows[:first]], header, top.delimiter)
    marks = [own for own in header if _heading(own) == _SAVED_AT]
    table.saved_at = int(re.findall("[0-9]+", marks[0])[-1]) if marks else 0
    keys = _column_keys(header)
    for row in rows[first + 1 :]:
        if not any(row[i] for i, key in enumerate(keys) if key in _HEADINGS):
            table.notes.append(row.typed)
        elif not _is_header(row.cells):
            cells = dict(zip_longest(keys, map(from_cell, row.cells), fillvalue=""))
            own = [(key, cell) for key, cell in zip(keys, row.typed, strict=False) if cell]
            try:
                table.entries.append(_entry(cells, tuple(p for p in own if p[0] not in _HEADINGS)))
            except ValueError as error:
                raise ValueError(f"{name}, line {row.line}: {error}") from None
    check_classes(len({entry.tag.casefold() for entry in table.entries}))
    table.entries.sort(key=lambda entry: entry.order)  # A spreadsheet may have sorted the rows.
    return table


class TableWriter:
    """Turns a table into CSV. If it has only grown since the last call, that takes little time."""

    def __init__(self) -> None:
        self.header: list[str] = []  # That of the last text.
        self._layout: object = None
        self._entries: list[Entry] = []
        self._lines = ""  # Those entries, in that layout.

    def text(self, table: AnswerTable) -> str:
        """Return the whole file. The owner's columns keep their places, and the others follow."""
        keys, entries = _column_keys(table.header), table.entries
        header = dict(zip(keys, table.header, strict=True))
        needed = _HEADINGS if any(entry.description for entry in entries) else _USUAL
        header |= {name: name for name in needed if name not in header}
        if table.saved_at:
            header[f"{_SAVED_AT}\t1"] = f"{_SAVED_AT} {table.saved_at}"
        own = [key for entry in entries for key, _ in entry.remarks if key not in header]
        header |= {key: key.rpartition("\t")[0] for key in own}

        def lines(rows: Iterable[Iterable[object]]) -> str:
            csv.writer(text := io.StringIO(), delimiter=table.delimiter).writerows(rows)
            return text.getvalue()

        layout = list(header), table.delimiter
        if layout != self._layout or entries[: len(self._entries)] != self._entries:
            self._entries, self._lines = [], ""
        self._lines += lines(map(_cells(e).get, header) for e in entries[len(self._entries) :])
        self.header, self._layout, self._entries = list(header.values()), layout, list(entries)
        return lines([*table.titles, self.header]) + self._lines + lines(table.notes)


def _cells(entry: Entry) -> dict[str, object]:
    word = _WORDS[entry.answer] if entry.is_answer else ""
    values = [entry.image, entry.tag, word, entry.kind, *(entry.point or ("", "")), entry.value]
    values += [entry.picture, entry.step or "", _KINDS[entry.kind], entry.description]
    return {**dict(zip(_HEADINGS, map(as_cell, values), strict=True)), **dict(entry.remarks)}


def _column_keys(header: list[str]) -> list[str]:
    """Return a name for each column. The owner's may share a heading, and so get a number."""
    counts, keys = Counter[str](), []
    for name in map(_heading, header):
        counts[name] += 1
        keys.append(name if name in _HEADINGS else f"{name}\t{counts[name]}")
    return keys


def _heading(cell: str) -> str:
    plain = " ".join("".join(tidy_cells([cell])).casefold().replace("_", " ").split())
    if re.fullmatch(rf"{_SAVED_AT} [0-9]{{1,18}}", plain):
        return _SAVED_AT
    return plain if plain in _HEADINGS else cell


def _is_header(cells: list[str]) -> bool:
    return set(_NEEDED) <= set(map(_heading, cells))


def _entry(cells: dict[str, str], remarks: tuple[tuple[str, str], ...]) -> Entry:
    if (number := _whole_number(cells, FORMAT_HEADING) or FORMAT) > FORMAT:
        raise ValueError(f"this is format {number}, but c2i reads up to {FORMAT}: upgrade c2i")
    if (kind := cells.get("kind", "").casefold() or ANSWER) not in _KINDS:
        raise ValueError(f"the kind must be one of {', '.join(_KINDS)}, not {cells['kind']!r}")
    if (meaning := cell_meaning(cells["answer"])) in (None, "minus"):
        raise ValueError(f"the answer must be yes, no or ?, not {cells['answer']!r}")
    x, y, value, step = (_whole_number(cells, name) for name in ("x", "y", "value", "step"))
    point = None if x is None or y is None else (x, y)
    if not cells["tag"] or not (cells["image"] or kind in _WITHOUT_PHOTO):
        raise ValueError("a row needs an image and a tag")
    if kind == STRIKE and point is None:
        raise ValueError("a strike needs x and y")
    if kind == THRESHOLD and not 0 < (value or 0) < 100:
        raise ValueError("a threshold needs a value from 1 to 99")
    if kind in (GUESS, CLOSEST) and cells["answer"] and meaning in ("yes", "no"):
        kind, value = ANSWER, None  # The owner has answered it in a spreadsheet.
    return Entry(
        cells["image"],
        tidy_tag(cells["tag"]),
        {"yes": True, "no": False}.get(str(meaning)) if kind in _ANSWERING else None,
        kind,
        point,
        value,
        cells.get("picture", "").lower(),
        step or 0,
        remarks,
        cells.get(_DESCRIPTION, ""),
    )


def _whole_number(cells: dict[str, str], name: str) -> int | None:
    if not (text := cells.get(name, "")):
        return None
    if not (match := re.fullmatch(r"([0-9]+)([.,]0{1,2})?", text)):
        raise ValueError(f"{name} must be a whole number, not {text!r}")
    return int(match[1])
