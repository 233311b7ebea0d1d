"""What is to be written for a photo, and what came of it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from c2i.datasets.wording import counted, printable
from c2i.labels.xmp.fields import ANSWERED, Fields
from c2i.labels.xmp.marks import machine_tags, removed_tags, with_tags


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
        """Return a model's tags under the owner's answers. None is a tag without an answer here."""
        spoken = {tag.casefold() for tag, said in answers.items() if said is not None}
        machine = [tag for tag in given if tag.casefold() not in spoken]
        return cls(machine, [tag for tag, said in answers.items() if said], list(answers))

    def applied_to(self, fields: Fields, hidden: Fields) -> Fields:
        """Return a packet's new lists. `hidden` are the owner's lists that it overrides."""
        earlier = [] if self.reviewed is None else fields.get(ANSWERED, [])
        replaced = {tag.casefold() for tag in [*(self.reviewed or ()), *self.answered]}
        return with_tags(
            fields,
            hidden,
            machine=self.machine,
            answered=[*self.answered, *(tag for tag in earlier if tag.casefold() not in replaced)],
            removed=removed_tags(fields) if self.keeps_removals else [],
        )


@dataclass(frozen=True)
class Change:
    """What happened to one file, or in a dry run what would."""

    file: Path
    added: Sequence[str] = ()
    dropped: Sequence[str] = ()
    withheld: Sequence[str] = ()  # Machine tags that the owner had taken away.
    is_written: bool = False
    problem: str = ""  # Why the file was left alone.

    @classmethod
    def between(cls, file: Path, before: Fields, after: Fields, wanted: NewTags) -> "Change":
        old, new = ([*own.get(ANSWERED, []), *machine_tags(own)] for own in (before, after))
        # A manager may have sorted the lists, which is no reason to write them.
        unordered = [{field: sorted(own[field]) for field in own} for own in (before, after)]
        return cls(
            file,
            added=[tag for tag in new if tag not in old],
            dropped=[tag for tag in old if tag not in new],
            withheld=[tag for tag in removed_tags(after) if tag in wanted.machine],
            is_written=unordered[0] != unordered[1],
        )

    def __str__(self) -> str:
        tags = [*(f"+{tag}" for tag in self.added), *(f"-{tag}" for tag in self.dropped)]
        outcome = f"left alone: {self.problem}" if self.problem else ", ".join(tags) or "updated"
        return printable(f"{self.file}: {outcome}")


@dataclass
class Tally:
    """The sum of many changes."""

    files: int = 0
    added: int = 0
    dropped: int = 0
    withheld: int = 0
    problems: int = 0

    def add(self, change: Change) -> None:
        self.files += change.is_written
        self.added += len(change.added)
        self.dropped += len(change.dropped)
        self.withheld += len(change.withheld)
        self.problems += bool(change.problem)

    def in_words(self, *, dry_run: bool = False) -> str:
        verb = "Would change" if dry_run else "Changed"
        text = (
            f"{verb} {counted(self.files, 'file')}: {counted(self.added, 'tag')} added, "
            f"{self.dropped} removed."
        )
        if self.withheld:
            text += f" Left out {counted(self.withheld, 'tag')} that you had removed."
        if self.problems:
            text += f" Left {counted(self.problems, 'file')} alone."
        return text
