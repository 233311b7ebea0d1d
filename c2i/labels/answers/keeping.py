"""Keeping a table of answers safe from other windows, other users, spreadsheets and absent disks.

A hidden backup beside the table holds it as c2i last saw it. The table's header names the step at
which c2i saved it, so a copy that a spreadsheet opened earlier is known for what it is.
"""

import json
import os
import stat
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from c2i.labels.answers.table import AnswerTable, Entry, TableWriter, parse_table, read_table
from c2i.runtime.files import (
    check_outside_packages,
    failures_in_words,
    read_note,
    replacing_durably,
    write_note,
)
from c2i.runtime.limits import LABEL_FILE_BYTES
from c2i.runtime.text import read_text
from c2i.runtime.wording import counted

_LOCK_SECONDS, _BACKUP_FORMAT = 30, 1
_MOST_SHELVED = 100


class Withdrawn(NamedTuple):
    """A yes that the table no longer has, and whose tag may still be in a sidecar."""

    image: str
    tag: str
    picture: str


class _Shelved(NamedTuple):
    """Rows that were taken out, and can be put back."""

    tag: str
    step: int  # When.
    is_whole_tag: bool  # Then an undo puts them back, and otherwise a redo.
    table: str  # Their text.


@dataclass
class _Backup:
    table: str = ""  # Its text.
    last_step: int = 0  # No step's number is given twice.
    undone: list[tuple[int, int]] = field(default_factory=list)  # Each step, and when.
    withdrawn: list[Withdrawn] = field(default_factory=list)
    typed: list[tuple[int, int]] = field(default_factory=list)  # Each such step, and in which copy.
    shelf: list[_Shelved] = field(default_factory=list)
    renamed: list[tuple[str, str, int]] = field(default_factory=list)  # From, to, and when.
    redone: list[tuple[int, int]] = field(default_factory=list)  # Each step, and its new number.


class Answers:
    """A table as it is on disk, with what a stale copy lacks. A missing one holds no answers.

    Attributes:
        entries: its rows, the oldest first.
        notices: what its owner should be told.
    """

    def __init__(self, path: Path) -> None:
        self.path, self._seen, self._writer = path, _contents(path), TableWriter()
        self._table, self._stored = read_table(path), _read_backup(path)
        self._known = parse_table(self._stored.table, _backup_of(path).name)
        self._last_step = max(self._stored.last_step, self._table.last_step)
        self._undone, self._withdrawn = list(self._stored.undone), self._stored.withdrawn
        self._typed, self._renamed = list(self._stored.typed), list(self._stored.renamed)
        self._shelf, self._redone = list(self._stored.shelf), list(self._stored.redone)
        self.notices = list(self._table.problems)
        if not self._table.header:  # The owner has deleted it, to start anew.
            self._known, self._withdrawn, self._shelf = AnswerTable(), [], []
        self.entries = self._restored()

    @property
    def is_current(self) -> bool:
        """Whether the files are still as this object read or saved them."""
        return self._seen == _contents(self.path)

    @property
    def withdrawn(self) -> list[Withdrawn]:
        """The yeses that were undone, deleted or given another tag."""
        known = self._known.entries
        if self.entries[: len(known)] == known:  # Then only the new rows need a look.
            earlier, present = self._withdrawn, _yeses(self.entries[len(known) :])
        else:
            earlier, present = [*self._withdrawn, *_yeses(known)], _yeses(self.entries)
        return [yes for yes in dict.fromkeys(earlier) if yes not in present]

    @property
    def last_tag(self) -> str | None:
        """The tag of the newest step, even if that was undone."""
        events = [(entry.order, entry.tag) for entry in self.entries[-1:]]
        events += [(own.step, own.tag) for own in self._shelf if not own.is_whole_tag]
        return max(events)[1] if events else None

    @property
    def removed_tags(self) -> list[str]:
        """Those that `undo` can bring back, since no other tag has their name."""
        return [own.tag for own in self._removals(None)]

    def add(self, entries: list[Entry], *, in_place_of: Sequence[Entry] = ()) -> None:
        """Add these rows as the newest step, or as the step of the rows that they replace."""
        self._number_typed_rows()
        step = self._next_step()
        if in_place_of:
            step, unwanted = in_place_of[0].step or step, set(in_place_of)
            self.entries = [entry for entry in self.entries if entry not in unwanted]
        else:
            self._forget_undone(entries[0].tag)
        self.entries += [replace(entry, step=step) for entry in entries]
        if in_place_of:
            self.entries.sort(key=lambda entry: entry.order)

    def undo(self, tag: str | None) -> list[Entry]:
        """Take back the last step, of this tag or of any, and return its rows.

        If that step was the removal of a tag, these rows are thus put back.
        """
        self._number_typed_rows()  # So they go one by one.
        own, removals = [e for e in self.entries if e.is_about(tag)], self._removals(tag)
        if removals and (not own or removals[-1].step > own[-1].order):
            return self._put_back(removals[-1])
        last = [entry for entry in own if entry.step == own[-1].step]
        return self._take_out(last, is_whole_tag=False)

    def redo(self, tag: str | None) -> list[Entry]:
        """Put back the step that was undone last, of this tag or of any, and return its rows."""
        undone = self._shelved(tag, is_whole_tag=False)
        return self._put_back(undone[-1]) if undone else []

    def remove(self, tag: str) -> None:
        """Take out all the rows of a tag."""
        self._number_typed_rows()
        self._forget_undone(tag)
        self._take_out([entry for entry in self.entries if entry.is_about(tag)], is_whole_tag=True)

    def rename(self, old: str, new: str) -> None:
        """Give all the rows of a tag another name, also those that an older copy brings back."""
        self._renamed.append((old, new, self._next_step()))
        self.entries = [replace(e, tag=new) if e.is_about(old) else e for e in self.entries]
        undone = self._shelved(old, is_whole_tag=False)
        self._forget_undone(old)
        self._forget_undone(new)
        self._shelf += [own._replace(tag=new) for own in undone]
        self._shelf.sort(key=lambda own: own.step)

    def save(self) -> None:
        """Write the table if its rows have changed, and bring the backup up to date."""
        table, is_changed = replace(self._table), self.entries != self._table.entries
        if is_changed:
            self._number_typed_rows()
            table.entries, table.saved_at = list(self.entries), self._last_step
        elif not table.header:
            return  # It may be empty only while a spreadsheet saves it.
        text, seen = self._writer.text(table), list(self._seen)
        self._withdrawn = self.withdrawn
        lists: Any = (
            self._undone,
            self._withdrawn,
            self._typed,
            self._shelf,
            self._renamed,
            self._redone,
        )
        backup = _Backup(text, self._last_step, *map(list, lists))
        if is_changed:
            # With the byte-order mark, Excel reads accents rightly.
            seen[0] = _write(self.path, text.encode("utf-8-sig"), like=self.path)
            table.header = self._writer.header
        if backup != self._stored:
            record = json.dumps({"format": _BACKUP_FORMAT} | vars(backup))
            seen[1] = _write(_backup_of(self.path), record.encode(), like=self.path)
        write_note("tables", str(self.path.absolute()))
        self._table, self._known, self._stored, self._seen = table, table, backup, seen

    def _shelved(self, tag: str | None, *, is_whole_tag: bool) -> list[_Shelved]:
        own = (own for own in self._shelf if own.is_whole_tag == is_whole_tag)
        return [one for one in own if tag is None or one.tag.casefold() == tag.casefold()]

    def _removals(self, tag: str | None) -> list[_Shelved]:
        removed = self._shelved(tag, is_whole_tag=True)
        in_use = {entry.tag.casefold() for entry in self.entries} if removed else set()
        return [own for own in removed if own.tag.casefold() not in in_use]

    def _forget_undone(self, tag: str) -> None:
        undone = self._shelved(tag, is_whole_tag=False)
        self._shelf = [own for own in self._shelf if own not in undone]

    def _take_out(self, entries: list[Entry], *, is_whole_tag: bool) -> list[Entry]:
        """Shelve these rows. No older copy of the table brings them back."""
        if entries:
            unwanted, now = set(map(id, entries)), self._next_step()
            self.entries = [entry for entry in self.entries if id(entry) not in unwanted]
            self._undone += [(step, now) for step in {entry.step for entry in entries} if step]
            gone = _yeses(entries).keys() - _yeses(self.entries).keys()
            self._withdrawn = [*self._withdrawn, *sorted(gone)]
            text = TableWriter().text(AnswerTable(entries, header=self._table.header))
            self._shelf.append(_Shelved(entries[0].tag, now, is_whole_tag, text))
            del self._shelf[:-_MOST_SHELVED]
        return entries

    def _put_back(self, shelved: _Shelved) -> list[Entry]:
        self._number_typed_rows()
        self._shelf.remove(shelved)
        rows = parse_table(shelved.table, _backup_of(self.path).name).entries
        steps = {step: self._next_step() for step in dict.fromkeys(row.step for row in rows)}
        rows = [replace(row, tag=shelved.tag, step=steps[row.step]) for row in rows]
        self.entries += rows
        self._redone += steps.items()
        return rows

    def _next_step(self) -> int:
        self._last_step += 1
        return self._last_step

    def _number_typed_rows(self) -> None:
        for i, entry in enumerate(self.entries):
            if not entry.step:
                self.entries[i] = replace(entry, step=self._next_step())
                self._typed.append((self._last_step, self._table.saved_at))

    def _restored(self) -> list[Entry]:
        """Return the rows, with every step that c2i took after this copy was made."""
        table, known = self._table, self._known
        rows = {(entry.step, entry.picture) for entry in table.entries}
        is_related = table.saved_at or any((e.step, e.picture) in rows for e in known.entries)
        copied_at = table.saved_at or table.last_step
        if not is_related or copied_at >= known.saved_at:
            return list(table.entries)
        undone = {step for step, when in self._undone if when > copied_at}
        rows_now = table.entries
        for old, new, _ in (own for own in self._renamed if own[2] > copied_at):
            rows_now = [replace(e, tag=new) if e.is_about(old) else e for e in rows_now]
        for earlier, later in (own for own in self._redone if own[1] > copied_at):
            rows_now = [replace(e, step=later) if e.step == earlier else e for e in rows_now]
        by_step = defaultdict(list)
        for entry in known.entries:
            by_step[entry.step].append(entry)
        standing = [entry for entry in rows_now if entry.step not in undone]
        pictures = {entry.picture for entry in standing}
        kept = [own for e in standing for own in _with_newer_picture(e, by_step[e.step], pictures)]
        dropped, steps = len(table.entries) - len(standing), {entry.step for entry in kept} - {0}
        # Rows that were typed into this very copy are still in it, unless the owner took them out.
        typed = {step for step, copy in self._typed if copy == copied_at}
        numbered = {_gist(e): e.step for e in known.entries if e.step in typed}
        kept = [e if e.step else replace(e, step=numbered.pop(_gist(e), 0)) for e in kept]
        newer = [e for e in known.entries if e.order > copied_at and e.step not in steps | typed]
        changes = [f"{counted(len(newer), 'newer row')} came back"] if newer else []
        if dropped:
            changes.append(f"{counted(dropped, 'undone row')} stayed undone")
        if changes:
            self.notices.append(
                f"{self.path.name} was saved from an older copy, as by a spreadsheet that was open "
                f"during the review, so {' and '.join(changes)}. Open it anew before you edit it"
            )
        return sorted([*kept, *newer], key=lambda entry: entry.order)


@contextmanager
def changing(path: Path, earlier: Answers | None = None) -> Iterator[Answers]:
    """Yield the answers as they are on disk, and save what the block makes of them.

    Other processes wait meanwhile, so none loses an answer. The result of an `earlier` block that
    succeeded is used again, unless the files have changed since.
    """
    check_outside_packages(path)
    real = path.resolve()
    lock = FileLock(real.with_name(f".{real.name}.c2i-lock"), mode=0o666)  # For every user.
    with failures_in_words(path):
        try:
            lock.acquire(timeout=_LOCK_SECONDS)
        except Timeout:
            raise OSError(f"another program keeps {path} locked") from None
    try:
        yield (answers := earlier if earlier and earlier.is_current else Answers(path))
        answers.save()
    finally:
        lock.release()


def opened(path: Path) -> Answers:
    """Read a table, and if its folder allows, mend it and bring its backup up to date."""
    if path.exists():
        with suppress(OSError), changing(path) as answers:
            return answers
    return Answers(path)


def check_reachable(path: Path, *, was_seen: bool = False) -> None:
    """Refuse a table that seems to lie on a disk which is not mounted.

    A table that its owner deletes leaves its backup behind, or at least other files. `was_seen`
    says that this process has read it.
    """
    if path.exists() or _backup_of(path).exists():
        return
    folder = path.resolve().parent
    is_empty = not folder.is_dir() or not any(folder.iterdir())
    if was_seen or (is_empty and read_note("tables", str(path.absolute())) is not None):
        raise FileNotFoundError(
            f"{path} held answers, and is gone. Is its disk mounted? To start anew, make an empty "
            "file of that name"
        )


def _gist(entry: Entry) -> tuple[object, ...]:
    return PureWindowsPath(entry.image).stem.casefold(), entry.tag.casefold(), entry.answer


def _with_newer_picture(entry: Entry, step: list[Entry], pictures: set[str]) -> list[Entry]:
    """Return an old copy's row with the picture that its photo has had since an edit or a turn.

    `step` holds the rows of its step as c2i last saw them, and `pictures` those of the old copy.
    """
    newer = next((e for e in step if e.image == entry.image and e.picture not in pictures), None)
    if not (newer and newer.picture and entry.picture):
        return [entry]
    copies = [replace(entry, image=e.image) for e in step if e.picture == entry.picture]
    return [replace(entry, picture=newer.picture, point=newer.point), *copies]


def _yeses(entries: list[Entry]) -> dict[Withdrawn, None]:
    return dict.fromkeys(Withdrawn(e.image, e.tag, e.picture) for e in entries if e.answer)


def _backup_of(path: Path) -> Path:
    real = path.resolve()
    return real.with_name(f".{real.name}.c2i-backup")


def _contents(path: Path) -> list[bytes | None]:
    """Return the bytes of a table and of its backup, as far as they can be read."""
    contents: list[bytes | None] = [None, None]
    for i, file in enumerate([path, _backup_of(path)]):
        with suppress(OSError):
            if file.is_file() and file.stat().st_size <= 2 * LABEL_FILE_BYTES:
                contents[i] = file.read_bytes()
    return contents


def _read_backup(path: Path) -> _Backup:
    if not (file := _backup_of(path)).exists():
        return _Backup()
    try:
        record = json.loads(read_text(file, 2 * LABEL_FILE_BYTES))
        if record["format"] <= _BACKUP_FORMAT:
            undone, typed, redone = (
                [(int(step), int(when)) for step, when in record.get(key, [])]
                for key in ("undone", "typed", "redone")
            )
            withdrawn = [Withdrawn(*map(str, yes)) for yes in record["withdrawn"]]
            shelf = [_Shelved(*own) for own in record.get("shelf", [])]
            renamed = [(old, new, int(when)) for old, new, when in record.get("renamed", [])]
            table, last_step = str(record["table"]), int(record["last_step"])
            return _Backup(table, last_step, undone, withdrawn, typed, shelf, renamed, redone)
    except (ValueError, LookupError, TypeError, PermissionError):
        return _Backup()  # The table is what counts, and the next change backs it up again.
    raise ValueError(f"a later release has used {path.name}: upgrade c2i")


def _write(path: Path, content: bytes, *, like: Path) -> bytes:
    """Write a file for those who may use `like`, or if that is new, who may write its folder."""
    folder = path.resolve().parent
    with failures_in_words(path):
        place = folder.stat()
        model = like.stat() if like.exists() else None
        is_anothers = (
            path.exists() and hasattr(os, "geteuid") and path.stat().st_uid != os.geteuid()
        )
        if is_anothers and place.st_mode & stat.S_ISVTX:  # There, only its owner may replace it.
            with path.open("r+b") as present:
                present.write(content)
                present.truncate()
            return content

    def share(partial: Path) -> None:
        writers = place.st_mode & 0o022
        mode = model.st_mode if model else partial.stat().st_mode | writers | writers << 1
        with suppress(OSError, AttributeError):
            partial.chmod(stat.S_IMODE(mode))
            if model or writers:
                os.chown(partial, -1, (model or place).st_gid)

    with replacing_durably(path, last_check=share) as file:
        file.write(content)
    return content
