"""A review's table of answers, kept in step with its file and with the library."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from c2i.labels.answers.following import is_present, on_every_copy, relocated
from c2i.labels.answers.keeping import Answers, changing, check_reachable, opened
from c2i.labels.answers.table import CLOSEST, GUESS, START, Entry
from c2i.review.history import History
from c2i.review.library import Library
from c2i.runtime.files import check_writable
from c2i.runtime.limits import check_classes
from c2i.runtime.wording import listed


class Journal:
    """Every change is saved at once, and every reading sees what other windows have saved.

    While only this window adds to the table, no row is read or added up a second time.
    """

    def __init__(self, path: Path, library: Library) -> None:
        self.path, self._library, self._was_seen = path, library, False
        self._answers: Answers | None = None  # As they were last read or saved.
        self._relocated: list[Entry] = []  # Its entries, with their photos' present names.
        self._listings = 0  # The library's count when they were.
        self._histories: dict[str, History] = {}
        self._summed: tuple[list[Entry], int] = [], 0  # Their rows, and the photos known then.

    @property
    def histories(self) -> Mapping[str, History]:
        """By the tag in lower case. They hold the settings, and the rows of present photos.

        An answer holds for each copy of its photo.
        """
        entries, photos, (summed, known) = self._all(), self._library.catalogue, self._summed
        if entries is summed and known == len(photos.pictures):
            return self._histories
        if known != len(photos.pictures) or entries[: len(summed)] != summed:
            self._histories, summed = {}, []
        by_tag = defaultdict(list)
        here = (e for e in entries[len(summed) :] if e.is_setting or is_present(e, photos))
        for entry in on_every_copy(here, photos):
            by_tag[entry.tag.casefold()].append(entry)
        for key, own in by_tag.items():
            self._histories[key] = self._histories.get(key, History(own[0].tag)).after(own)
        self._summed = entries, len(photos.pictures)
        return self._histories

    @property
    def missing(self) -> list[str]:
        """The photos that have answers or guesses, but are no longer in the library."""
        photos = self._library.catalogue
        rows = (entry for entry in self._all() if entry.is_answer or entry.kind == GUESS)
        gone = (entry.image for entry in rows if not is_present(entry, photos))
        return list(dict.fromkeys(gone))

    @property
    def tags(self) -> list[str]:
        """Each tag in its first spelling, in alphabetical order."""
        return [history.tag for _, history in sorted(self.histories.items())]

    @property
    def last_tag(self) -> str | None:
        return self._current().last_tag

    @property
    def removed_tags(self) -> list[str]:
        return self._current().removed_tags

    def history(self, tag: str) -> History:
        return self.histories.get(tag.casefold()) or History(tag)

    def add(self, new: Sequence[Entry], shown: Mapping[str, str], *, renews: bool = False) -> None:
        """Save one tag's rows as a step. `shown` holds by name the pictures that they are about.

        A start that `renews` takes the place of the last one, if that had the same words.
        """
        if not new:
            return
        self._all()  # Finding moved photos may take long, and other windows should not wait for it.
        self._library.reopen([entry.image for entry in new if entry.image])
        photos = self._library.catalogue
        for name in (entry.image for entry in new if entry.image and entry.image not in shown):
            if name not in photos.pictures:
                reason = photos.unreadable.get(name, "it was moved or removed")
                raise ValueError(f"cannot read {name}: {reason}")
        given = [
            replace(e, picture=shown.get(e.image) or photos.pictures.get(e.image, "")) for e in new
        ]
        # Each is relocated alone, or it would pass for a row that was copied in a spreadsheet.
        rows = {e.picture: e if is_present(e, photos) else relocated([e], photos)[0] for e in given}
        check_classes(len({*self.histories, new[0].tag.casefold()}))
        with self._changing() as answers:
            earlier = _same_start(answers.entries, new[0]) if renews else []
            answers.add(list(rows.values()), in_place_of=earlier)
        if gone := [e.image for e in rows.values() if e.image and not is_present(e, photos)]:
            warnings.warn(
                "these photos were removed or replaced after they were shown, so their answers are "
                f"kept but not used: {listed(gone)}",
                stacklevel=1,
            )

    def undo(self, tag: str | None) -> list[Entry]:
        """Take back the last step, of this tag or of any, and return its rows."""
        if not (self._all() or self.removed_tags):
            return []
        with self._changing() as answers:
            rows = answers.undo(tag)
            answers.entries = relocated(answers.entries, self._library.catalogue)
        return rows

    def redo(self, tag: str | None) -> list[Entry]:
        """Put back the step that was undone last, and return its rows."""
        if not self._current().last_tag:
            return []
        with self._changing() as answers:
            rows = answers.redo(tag)
            answers.entries = relocated(answers.entries, self._library.catalogue)
        return relocated(rows, self._library.catalogue)

    def rename(self, old: str, new: str) -> None:
        with self._changing() as answers:
            if any(entry.is_about(new) and not entry.is_about(old) for entry in answers.entries):
                raise ValueError(f"there is a tag {new!r} already; remove or rename that one first")
            answers.rename(old, new)

    def remove(self, tag: str) -> None:
        with self._changing() as answers:
            answers.remove(tag)

    @contextmanager
    def _changing(self) -> Iterator[Answers]:
        """Yield the answers under the lock, with their photos' present names."""
        self._current()
        check_table(self.path)
        earlier, self._answers = self._answers, None  # A failure may leave them half changed.
        with changing(self.path, earlier) as answers:
            if answers is not earlier:
                self._adopt(answers)
            answers.entries = list(self._relocated)
            yield answers
        self._answers, self._relocated, self._was_seen = answers, list(answers.entries), True

    def _all(self) -> list[Entry]:
        self._current()
        return self._relocated

    def _current(self) -> Answers:
        check_reachable(self.path, was_seen=self._was_seen)
        answers = self._answers
        if not (answers and answers.is_current and self._listings == self._library.listings):
            self._adopt(answers := opened(self.path))
            self._answers, self._summed = answers, ([], -1)
        return answers

    def _adopt(self, answers: Answers) -> None:
        for notice in answers.notices:
            warnings.warn(notice.rstrip("."), stacklevel=1)
        self._relocated = relocated(answers.entries, self._library.catalogue)
        self._listings = self._library.listings
        self._was_seen |= bool(answers.entries)


def _same_start(entries: Sequence[Entry], start: Entry) -> list[Entry]:
    """Return the rows of the tag's last start, if that had the same words."""
    own = [e for e in entries if e.kind in (START, GUESS, CLOSEST) and e.is_about(start.tag)]
    last = [entry for entry in own if entry.step == own[-1].step]
    return last if any(entry.description == start.description for entry in last) else []


def check_table(path: Path) -> None:
    """Fail if no answer could be saved there, and say what to do."""
    try:
        check_writable(path)
    except OSError as error:
        raise OSError(
            f"{error}. To keep the answers elsewhere, give answers=FILE (--answers FILE)"
        ) from error
