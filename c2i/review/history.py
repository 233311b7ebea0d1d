"""What one tag's rows of the table of answers add up to."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from c2i.labels.answers.table import (
    CHECK,
    CLOSEST,
    GUESS,
    LEAVE_OUT,
    START,
    STRIKE,
    THRESHOLD,
    Entry,
)
from c2i.runtime.wording import counted
from c2i.tagger.calibration import clopper_pearson


@dataclass(frozen=True)
class Precision:
    """The outcome of a random check: of `checked` photos that the model tags, `right` have it.

    It says nothing of the `added` photos that the model also tags, but that came after the check.
    """

    right: int
    checked: int
    added: int = 0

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
        later = f", not counting {counted(self.added, 'photo')} added since" if self.added else ""
        return (
            f"{self.right} of {self.checked} checked tags were right: precision {self.value:.0%} "
            f"(95% interval {low:.0%} to {high:.0%}){later}"
        )


@dataclass
class History:
    """One tag's present state. Answers go by the photo's name, the oldest first.

    A check measures a model, so its answers teach nothing until the tag is taught further. Then
    they do, and the tag is unchecked again.
    """

    tag: str  # In its first spelling.
    answers: dict[str, Entry] = field(default_factory=dict)
    teaching: dict[str, Entry] = field(default_factory=dict)  # What the model learns from.
    checks: dict[str, Entry] = field(default_factory=dict)  # Since the model or threshold changed.
    strikes: list[Entry] = field(default_factory=list)
    start: Entry | None = None
    guesses: list[Entry] = field(default_factory=list)  # Those of that start, the best first.
    closest: list[Entry] = field(default_factory=list)  # What it has instead, if it found nothing.
    threshold: float = 0.5
    is_left_out: bool = False

    @property
    def photos(self) -> list[str]:
        """All that its rows name."""
        others = [*self.guesses, *self.closest, *self.strikes]
        return [*self.answers, *(entry.image for entry in others)]

    def after(self, entries: Iterable[Entry]) -> Self:
        """Return the state after these further entries. This one stays as it is."""
        new = replace(self, answers=dict(self.answers), checks=dict(self.checks))
        for entry in entries:
            History._add(new, entry)
        return new

    def _add(self, entry: Entry) -> None:
        if entry.kind == LEAVE_OUT:
            self.is_left_out = entry.value != 0
            return
        if entry.kind == CHECK:
            if self.teaching is self.answers:
                self.teaching = dict(self.answers)
            _note(self.checks, entry)
        else:
            self.checks = {}
        if entry.kind not in (CHECK, THRESHOLD):
            self.teaching = self.answers
        if entry.is_answer:
            _note(self.answers, entry)
        elif entry.kind == THRESHOLD and entry.value:
            self.threshold = entry.value / 100
        elif entry.kind == STRIKE:
            self.strikes = [*self.strikes, entry]
        elif entry.kind in (START, GUESS, CLOSEST):  # The rows of a step may be in any order.
            self.guesses = [own for own in self.guesses if own.step == entry.step]
            self.closest = [own for own in self.closest if own.step == entry.step]
            if entry.kind == START:
                self.start = entry
            else:
                (self.guesses if entry.kind == GUESS else self.closest).append(entry)

    def precision(self, tagged: Sequence[str | None], now: Collection[str]) -> Precision | None:
        """Return what the check shows of a model that tagged these photos, in their random order.

        A check's row holds how far down that order its page reached. Only a whole page counts,
        since the photos that someone skips are no random ones. So another model is unchecked,
        unless the answers happen to cover its own sample. None stands for a photo that has gone,
        and `now` holds those that the model tags today.
        """
        for reach in sorted({entry.value or 0 for entry in self.checks.values()}, reverse=True):
            sample = list(filter(None, tagged[:reach]))
            if sample and all(name in self.checks for name in sample):
                right = sum(bool(self.checks[name].answer) for name in sample)
                return Precision(right, len(sample), len(set(now).difference(tagged)))
        return None


def _note(answers: dict[str, Entry], entry: Entry) -> None:
    answers.pop(entry.image, None)
    if entry.answer is not None:
        answers[entry.image] = entry
