"""The file of answers. docs/formats.md describes its format."""

import csv
import io
import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path

from filelock import FileLock, Timeout

from c2i.datasets.formulas import as_cell, from_cell
from c2i.datasets.limits import LABEL_FILE_BYTES
from c2i.labels.tables.cells import UNKNOWN, cell_meaning
from c2i.labels.tables.csv_file import read_rows
from c2i.labels.tags import tidy_tag
from c2i.labels.text import file_start, read_text
from c2i.runtime.files import failures_in_words, replacing

FILE_NAME = "c2i-answers.csv"
FORMAT, FORMAT_HEADING = 1, "c2i answers format"
ANSWER, KEYWORD, CHECK, STRIKE, THRESHOLD = _KINDS = (
    "answer",
    "keyword",
    "check",
    "strike",
    "threshold",
)
_NEEDED = "image", "tag", "answer"
_HEADINGS = *_NEEDED, "kind", "x", "y", "value", "picture", "step", FORMAT_HEADING
_WORDS = {True: "yes", False: "no", None: UNKNOWN}
_LOCK_SECONDS, _START_BYTES = 30, 10_000


@dataclass(frozen=True)
class Entry:
    """One row: an answer, a struck patch or a threshold. A later step overrides an earlier."""

    image: str  # The photo's path within the folder. Empty for a threshold.
    tag: str
    answer: bool | None = None
    kind: str = ANSWER
    point: tuple[int, int] | None = None  # x and y, in pixels of the upright photo.
    value: int | None = None  # A threshold in percent, or how far a check's page reached.
    picture: str = ""  # A digest of the photo's pixels, by which it is found after a move.
    step: int = 0  # Rows that were given together share it, and are undone together.
    remarks: tuple[tuple[str, str], ...] = ()  # The owner's own columns.

    @property
    def is_answer(self) -> bool:
        return self.kind in (ANSWER, KEYWORD, CHECK)


@dataclass
class AnswerTable:
    entries: list[Entry] = field(default_factory=list)
    titles: list[list[str]] = field(default_factory=list)  # The owner's rows above the header.


def is_answer_table(path: Path) -> bool:
    """Tell by its name or its header whether a file is a table of answers."""
    return path.is_file() and (
        path.name.lower() == FILE_NAME or FORMAT_HEADING in file_start(path, _START_BYTES).lower()
    )


def read_answers(path: Path) -> AnswerTable:
    """Read a table, also as a spreadsheet saves it. A missing or empty file holds no answers."""
    if not path.exists() or not (text := read_text(path, LABEL_FILE_BYTES)).strip():
        return AnswerTable()
    rows = read_rows(text, path.name, _is_header, with_titles=True)
    if not rows:
        raise ValueError(f"{path} is no table of answers: it lacks the columns image, tag, answer")
    first = next(i for i, row in enumerate(rows) if _is_header(row.cells))
    header = [_heading(cell) for cell in rows[first].cells]
    if repeated := [name for name in _HEADINGS if header.count(name) > 1]:
        raise ValueError(f"{path.name} has two columns called {repeated[0]}")
    table = AnswerTable(titles=[row.cells for row in rows[:first]])
    for row in rows[first + 1 :]:
        if not _is_header(row.cells):
            pairs = enumerate(zip_longest(header, row.cells, fillvalue=""), 1)
            cells = {name or f"column {i}": from_cell(cell) for i, (name, cell) in pairs}
            try:
                table.entries.append(_entry(cells))
            except ValueError as error:
                raise ValueError(f"{path.name}, line {row.line}: {error}") from None
    # A spreadsheet may have sorted the rows. Those that were typed without a step are the newest.
    table.entries.sort(key=lambda entry: entry.step or math.inf)
    return table


@contextmanager
def changing(path: Path) -> Iterator[list[Entry]]:
    """Yield the entries as they are on disk, and save what the block makes of them.

    Other processes wait meanwhile, so none loses an answer.
    """
    real = path.resolve()
    lock = FileLock(real.with_name(f".{real.name}.lock"))
    with failures_in_words(path):
        try:
            lock.acquire(timeout=_LOCK_SECONDS)
        except Timeout:
            raise OSError(f"another program keeps {path} locked") from None
    try:
        table = read_answers(path)
        before = list(table.entries)
        yield table.entries
        if table.entries != before:
            _write(path, table)
    finally:
        lock.release()


def _write(path: Path, table: AnswerTable) -> None:
    own = list(dict.fromkeys(name for entry in table.entries for name, _ in entry.remarks))
    writer = csv.writer(text := io.StringIO())
    writer.writerows([*table.titles, [*_HEADINGS, *own]])
    for entry in table.entries:
        word = _WORDS[entry.answer] if entry.is_answer else ""
        cells = [entry.image, entry.tag, word, entry.kind, *(entry.point or ("", "")), entry.value]
        cells += [entry.picture, entry.step, FORMAT, *map(dict(entry.remarks).get, own)]
        writer.writerow(map(as_cell, cells))
    with replacing(path) as partial, partial.open("wb") as file:
        # With the byte-order mark, Excel reads accents rightly.
        file.write(text.getvalue().encode("utf-8-sig"))
        file.flush()
        os.fsync(file.fileno())


def _heading(cell: str) -> str:
    plain = " ".join(cell.casefold().replace("_", " ").split())
    return plain if plain in _HEADINGS else cell


def _is_header(cells: list[str]) -> bool:
    return set(_NEEDED) <= set(map(_heading, cells))


def _entry(cells: dict[str, str]) -> Entry:
    if (number := _whole_number(cells, FORMAT_HEADING) or FORMAT) > FORMAT:
        raise ValueError(f"this is format {number}, but c2i reads up to {FORMAT}: upgrade c2i")
    if (kind := cells.get("kind", "").casefold() or ANSWER) not in _KINDS:
        raise ValueError(f"the kind must be one of {', '.join(_KINDS)}, not {cells['kind']!r}")
    if (meaning := cell_meaning(cells["answer"])) in (None, "minus"):
        raise ValueError(f"the answer must be yes, no or ?, not {cells['answer']!r}")
    x, y, value, step = (_whole_number(cells, name) for name in ("x", "y", "value", "step"))
    point = None if x is None or y is None else (x, y)
    if not cells["tag"] or not (cells["image"] or kind == THRESHOLD):
        raise ValueError("a row needs an image and a tag")
    if kind == STRIKE and point is None:
        raise ValueError("a strike needs x and y")
    if kind == THRESHOLD and not 0 < (value or 0) < 100:
        raise ValueError("a threshold needs a value from 1 to 99")
    return Entry(
        cells["image"],
        tidy_tag(cells["tag"]),
        {"yes": True, "no": False}.get(str(meaning)),
        kind,
        point,
        value,
        cells.get("picture", "").lower(),
        step or 0,
        tuple((name, cell) for name, cell in cells.items() if cell and name not in _HEADINGS),
    )


def _whole_number(cells: dict[str, str], name: str) -> int | None:
    if not (text := cells.get(name, "")):
        return None
    if not (match := re.fullmatch(r"([0-9]+)([.,]0{1,2})?", text)):
        raise ValueError(f"{name} must be a whole number, not {text!r}")
    return int(match[1])
