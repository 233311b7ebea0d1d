"""What one tag's rows of the table add up to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from c2i.labels.answers.following import verdicts
from c2i.labels.answers.table import CHECK, STRIKE, THRESHOLD, Entry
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
