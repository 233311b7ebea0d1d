"""What one tag's rows of the table add up to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from c2i.labels.answers.following import verdicts
from c2i.labels.answers.table import CHECK, STRIKE, THRESHOLD, Entry
from c2i.tagger.calibration import clopper_pearson

_USUAL_THRESHOLD = 0.5
_MOST_GROWTH = 0.1  # A check no longer speaks for a library that has changed by more than this.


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
    """Answers go by the photo's name.

    A check measures a model, so its answers teach nothing until the tag is taught further. Then
    they do, and the tag is unchecked again.
    """

    answers: dict[str, Entry]
    lessons: dict[str, Entry]  # The answers that the model learns from.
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

    def precision(self, library_size: int) -> Precision | None:
        """Return what the current check has shown, or None if there is none."""
        answers = [
            bool(entry.answer)
            for entry in self.checks.values()
            if abs((entry.value or 0) - library_size) <= _MOST_GROWTH * library_size
        ]
        return Precision(sum(answers), len(answers)) if answers else None


def _standing(entries: Sequence[Entry]) -> dict[str, Entry]:
    return next(iter(verdicts(entries).values()), {})
