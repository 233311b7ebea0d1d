"""A review's table of answers, kept in step with its file and with the library."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

from c2i.labels.answers.following import followed, is_present, named_photo
from c2i.labels.answers.table import THRESHOLD, Entry, changing, read_answers
from c2i.review.arguments import check_table
from c2i.review.history import History
from c2i.review.library import Library


class Journal:
    """Every change is saved at once, and every reading sees what other windows have saved."""

    def __init__(self, path: Path, library: Library) -> None:
        self.path, self._library = path, library
        self._state: tuple[bytes, int] | None = None  # What `_entries` were made from.
        self._entries: list[Entry] = []

    @property
    def entries(self) -> list[Entry]:
        """The thresholds, and the rows whose photos are in the library, the oldest first."""
        pictures = self._library.pictures
        return [e for e in self._all() if e.kind == THRESHOLD or is_present(e, pictures)]

    @property
    def missing(self) -> list[str]:
        """The photos that have answers, but are no longer in the library."""
        pictures = self._library.pictures
        gone = (e.image for e in self._all() if e.is_answer and not is_present(e, pictures))
        return list(dict.fromkeys(gone))

    @property
    def tags(self) -> list[str]:
        """Each tag in its first spelling, in alphabetical order."""
        spellings = {entry.tag.casefold(): entry.tag for entry in reversed(self.entries)}
        return [spellings[key] for key in sorted(spellings)]

    def history(self, tag: str) -> History:
        return History.of([e for e in self.entries if e.tag.casefold() == tag.casefold()])

    def add(self, new: Sequence[Entry]) -> None:
        """Save these rows as one step."""
        if not new:
            return
        self._library.look_again([entry.image for entry in new if entry.image])
        for entry in new:
            if entry.image and entry.image not in self._library.pictures:
                reason = self._library.unreadable.get(entry.image, "it was moved or removed")
                raise ValueError(f"cannot read {entry.image}: {reason}")
        check_table(self.path)
        self._all()  # Finding moved photos may take long, and other windows should not wait for it.
        with changing(self.path) as entries:
            steps = count(max((e.step for e in entries), default=0) + 1)
            pictures = self._library.pictures
            entries[:] = [
                e if e.step else replace(e, step=next(steps)) for e in self._followed(entries)
            ]
            step = next(steps)
            entries += [replace(e, picture=pictures.get(e.image, ""), step=step) for e in new]

    def undo(self, tag: str | None) -> list[Entry]:
        """Remove the last step, of this tag or of any, and return its rows."""
        with changing(self.path) as entries:
            own = [e for e in entries if tag is None or e.tag.casefold() == tag.casefold()]
            # Rows that were typed by hand have no step, and go one by one.
            last = [e for e in own if e.step == own[-1].step] if own and own[-1].step else own[-1:]
            unwanted = set(map(id, last))
            entries[:] = [entry for entry in entries if id(entry) not in unwanted]
        return self._followed(last)

    def _all(self) -> list[Entry]:
        state = self.path.read_bytes() if self.path.exists() else b"", self._library.listings
        if state != self._state:
            self._entries, self._state = self._followed(read_answers(self.path).entries), state
        return self._entries

    def _followed(self, entries: list[Entry]) -> list[Entry]:
        library = self._library
        about_photos = [entry for entry in entries if entry.image]
        distinct = {entry.image: entry for entry in about_photos}.values()
        library.look(filter(None, (named_photo(entry, library.listing) for entry in distinct)))
        if not all(is_present(entry, library.pictures) for entry in about_photos):
            library.look(library.names)  # A photo may have moved anywhere.
        return followed(entries, library.listing, library.pictures)
