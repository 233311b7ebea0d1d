"""What is to be written for a photo, and what came of it."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from c2i.runtime.wording import counted, printable
from c2i.xmp.marks import machine_tags, mirrors_after, removed_tags, with_tags
from c2i.xmp.packet import ANSWERED, DARKTABLE_IMPORT, DARKTABLE_VERSION, WRITTEN, Fields

_ATTEMPTS = 5


class ChangedMeanwhileError(Exception):
    """Another program saved a file between its reading and its writing."""


@dataclass(frozen=True)
class NewTags:
    """The tags that take the place of those which c2i wrote for a photo before."""

    machine: Sequence[str] = ()
    answered: Sequence[str] = ()
    # Tags that were confirmed earlier stay, but for these. None stands for all.
    reviewed: Collection[str] | None = ()
    keeps_removals: bool = True  # Whether the tags that the owner took away stay away.

    @classmethod
    def overruled(cls, given: Sequence[str], answers: Mapping[str, bool | None]) -> "NewTags":
        """Return a model's tags under the owner's answers. None is an answer that was withdrawn."""
        spoken = {tag.casefold() for tag, said in answers.items() if said is not None}
        machine = [tag for tag in given if tag.casefold() not in spoken]
        return cls(machine, [tag for tag, said in answers.items() if said], list(answers))

    def without(self, keywords: Sequence[str]) -> "NewTags":
        """Return these tags but for those that the owner has as keywords elsewhere."""
        taken = set(map(str.casefold, keywords))
        machine, answered = (
            [tag for tag in tags if tag.casefold() not in taken]
            for tags in (self.machine, self.answered)
        )
        return replace(self, machine=machine, answered=answered)

    def applied_to(self, fields: Fields, hidden: Fields) -> Fields:
        """Return a packet's new lists. `hidden` are the owner's lists that it overrides."""
        earlier = [] if self.reviewed is None else fields.get(ANSWERED, [])
        replaced = {tag.casefold() for tag in [*(self.reviewed or ()), *self.answered]}
        lists = with_tags(
            fields,
            hidden,
            machine=self.machine,
            answered=[*self.answered, *(tag for tag in earlier if tag.casefold() not in replaced)],
            removed=removed_tags(fields) if self.keeps_removals else [],
        )
        facts = {own: fields[own] for own in (DARKTABLE_VERSION, DARKTABLE_IMPORT) if own in fields}
        return lists | mirrors_after(fields, lists) | facts


def time_note() -> Fields:
    """Return the note that says when c2i wrote its lists: now."""
    return {WRITTEN: [datetime.now(UTC).isoformat(timespec="milliseconds")]}


@dataclass(frozen=True)
class Change:
    """What happened to one file, or in a dry run what would."""

    file: Path
    added: Sequence[str] = ()
    dropped: Sequence[str] = ()
    withheld: Sequence[str] = ()  # Machine tags that the owner had taken away.
    is_written: bool = False
    problem: str = ""  # Why the file could not be changed.
    was_unread: bool = False  # Whether darktable had overwritten c2i's last changes.

    @classmethod
    def between(
        cls, file: Path, before: Fields, after: Fields, wanted: NewTags, *, is_written: bool
    ) -> "Change":
        old, new = ([*own.get(ANSWERED, []), *machine_tags(own)] for own in (before, after))
        return cls(
            file,
            added=[tag for tag in new if tag not in old],
            dropped=[tag for tag in old if tag not in new],
            withheld=[tag for tag in removed_tags(after) if tag in wanted.machine],
            is_written=is_written,
        )

    def __str__(self) -> str:
        tags = [*(f"+{tag}" for tag in self.added), *(f"-{tag}" for tag in self.dropped)]
        outcome = f"left alone: {self.problem}" if self.problem else ", ".join(tags) or "updated"
        return printable(f"{self.file}: {outcome}")


def retried(attempt: Callable[[], Change], file: Path) -> Change:
    """Make a change, and start again if the file changes meanwhile. A failure is its `problem`."""
    for _ in range(_ATTEMPTS):
        try:
            return attempt()
        except ChangedMeanwhileError:
            continue
        except (ValueError, OSError) as error:
            reason = getattr(error, "reason", None) or getattr(error, "strerror", None)
            return Change(file, problem=reason or str(error))
    return Change(file, problem="another program keeps changing it")


@dataclass
class Tally:
    """The sum of many changes."""

    files: int = 0
    added: int = 0
    dropped: int = 0
    withheld: int = 0
    problems: int = 0
    unread: int = 0
    in_packages: int = 0

    def add(self, change: Change) -> None:
        self.files += change.is_written
        self.added += len(change.added)
        self.dropped += len(change.dropped)
        self.withheld += len(change.withheld)
        self.problems += bool(change.problem)
        self.unread += change.was_unread

    def in_words(self, *, dry_run: bool = False) -> str:
        verb = "Would change" if dry_run else "Changed"
        text = (
            f"{verb} {counted(self.files, 'file')}: {counted(self.added, 'tag')} added, "
            f"{self.dropped} removed."
        )
        if self.withheld:
            text += f" Left out {counted(self.withheld, 'tag')} that you had removed."
        if self.unread:
            text += f" darktable had overwritten {counted(self.unread, 'sidecar')} unread."
        if self.in_packages:
            count = counted(self.in_packages, "file")
            text += f" Skipped {count} inside another program's library package."
        if self.problems:
            text += f" Left {counted(self.problems, 'file')} alone."
        return text
