"""A review's table of answers, kept in step with its file and with the library."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from c2i.labels.answers.following import is_present, on_every_copy, relocated, verdicts
from c2i.labels.answers.keeping import Answers, changing, check_reachable, opened
from c2i.labels.answers.table import CHECK, STRIKE, THRESHOLD, Entry
from c2i.review.library import Library
from c2i.runtime.files import check_writable
from c2i.runtime.limits import LABEL_FILE_BYTES, check_classes, check_size
from c2i.runtime.wording import listed
from c2i.tagger.calibration import clopper_pearson

_USUAL_THRESHOLD = 0.5


@dataclass(frozen=True)
class Precision:
    """The outcome of a random check: of `checked` photos that the model tags, `right` have it."""

    right: int
    checked: int

    @property
    def value(self) -> float:
        """The share that was right."""
        return self.right / self.checked

    @property
    def interval(self) -> tuple[float, float]:
        """Its 95% Clopper–Pearson interval."""
        low, high = clopper_pearson(self.value, self.checked)
        return float(low), float(high)

    def __str__(self) -> str:
        low, high = self.interval
        return (
            f"{self.right} of {self.checked} checked tags were right: precision {self.value:.0%} "
            f"(95% interval {low:.0%} to {high:.0%})"
        )


@dataclass(frozen=True)
class History:
    """What one tag's rows of the table add up to. Answers go by the photo's name.

    A check measures a model, so its answers teach nothing until the tag is taught further. Then
    they do, and the tag is unchecked again.
    """

    answers: dict[str, Entry]
    teaching: dict[str, Entry]  # The answers that the model learns from.
    checks: dict[str, Entry]  # Those since the model or its threshold last changed.
    strikes: list[Entry]
    threshold: float

    @classmethod
    def of(cls, entries: Sequence[Entry]) -> Self:
        """Add up one tag's entries, the oldest first."""

        def after_last(*but: str) -> int:
            return max((i + 1 for i, own in enumerate(entries) if own.kind not in but), default=0)

        percents = [entry.value for entry in entries if entry.kind == THRESHOLD and entry.value]
        return cls(
            _standing(entries),
            _standing(entries[: after_last(CHECK, THRESHOLD)]),
            _standing(entries[after_last(CHECK) :]),
            [entry for entry in entries if entry.kind == STRIKE],
            percents[-1] / 100 if percents else _USUAL_THRESHOLD,
        )

    def precision(self, tagged: Sequence[str]) -> Precision | None:
        """Return what the check shows of the model that tags these photos, in their random order.

        A check's row holds how far down that order its page reached. Only a whole page counts,
        since the photos that someone skips are no random ones. So another model or another library
        is unchecked, unless the answers happen to cover its own sample.
        """
        for reach in sorted({entry.value or 0 for entry in self.checks.values()}, reverse=True):
            sample = tagged[:reach]
            if sample and all(name in self.checks for name in sample):
                return Precision(
                    sum(bool(self.checks[name].answer) for name in sample), len(sample)
                )
        return None


def _standing(entries: Sequence[Entry]) -> dict[str, Entry]:
    return next(iter(verdicts(entries).values()), {})


class Journal:
    """Every change is saved at once, and every reading sees what other windows have saved."""

    def __init__(self, path: Path, library: Library) -> None:
        self.path, self._library, self._was_seen = path, library, False
        self._state: tuple[bytes, int] | None = None  # What `_entries` were made from.
        self._entries: list[Entry] = []
        self._present: tuple[object, list[Entry]] = None, []

    @property
    def entries(self) -> list[Entry]:
        """The thresholds, and the rows whose photos are in the library, the oldest first.

        An answer has an entry for each copy of its photo.
        """
        entries, photos = self._all(), self._library.catalogue
        if self._present[0] != (inputs := (self._state, len(photos.pictures))):
            here = [e for e in entries if e.kind == THRESHOLD or is_present(e, photos)]
            self._present = inputs, on_every_copy(here, photos)
        return self._present[1]

    @property
    def missing(self) -> list[str]:
        """The photos that have answers, but are no longer in the library."""
        photos = self._library.catalogue
        gone = (e.image for e in self._all() if e.is_answer and not is_present(e, photos))
        return list(dict.fromkeys(gone))

    @property
    def tags(self) -> list[str]:
        """Each tag in its first spelling, in alphabetical order."""
        spellings = {entry.tag.casefold(): entry.tag for entry in reversed(self.entries)}
        return [spellings[key] for key in sorted(spellings)]

    def history(self, tag: str) -> History:
        return History.of([e for e in self.entries if e.tag.casefold() == tag.casefold()])

    def add(self, new: Sequence[Entry], shown: Mapping[str, str]) -> None:
        """Save these rows as one step. `shown` holds by name the pictures that they are about."""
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
        check_classes(len({entry.tag.casefold() for entry in [*self._all(), *new]}))
        check_table(self.path)
        with changing(self.path) as answers:
            _tell(answers)
            answers.entries = relocated(answers.entries, photos)
            answers.add(list(rows.values()))
        self._was_seen = True
        if gone := [e.image for e in rows.values() if e.image and not is_present(e, photos)]:
            warnings.warn(
                "these photos were removed or replaced after they were shown, so their answers are "
                f"kept but not used: {listed(gone)}",
                stacklevel=1,
            )

    def undo(self, tag: str | None) -> list[Entry]:
        """Remove the last step, of this tag or of any, and return its rows."""
        if not self._all():
            return []
        with changing(self.path) as answers:
            _tell(answers)
            own = [e for e in answers.entries if tag is None or e.tag.casefold() == tag.casefold()]
            # Rows that were typed by hand have no step, and go one by one.
            last = [e for e in own if e.step == own[-1].step] if own and own[-1].step else own[-1:]
            answers.remove(last)
        return relocated(last, self._library.catalogue)

    def _all(self) -> list[Entry]:
        check_reachable(self.path, was_seen=self._was_seen)
        if (state := self._current()) != self._state:
            _tell(answers := opened(self.path))
            self._entries = relocated(answers.entries, self._library.catalogue)
            self._state = state
            self._was_seen |= bool(answers.entries)
        return self._entries

    def _current(self) -> tuple[bytes, int]:
        if not self.path.exists():
            return b"", self._library.listings
        check_size(self.path, LABEL_FILE_BYTES)
        return self.path.read_bytes(), self._library.listings


def check_table(path: Path) -> None:
    """Fail if no answer could be saved there, and say what to do."""
    try:
        check_writable(path)
    except OSError as error:
        raise OSError(
            f"{error}. To keep the answers elsewhere, give answers=FILE (--answers FILE)"
        ) from error


def _tell(answers: Answers) -> None:
    for notice in answers.notices:
        warnings.warn(notice.rstrip("."), stacklevel=1)
