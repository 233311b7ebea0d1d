"""How far a tagger can be trusted, in the words of the commands, the notebooks and the report.

A verdict is about one class of one model, and rests on that model's own cross-validation.
"""

import numpy as np
import pandas as pd

from c2i.photos.collection import Collection
from c2i.runtime.wording import counted, digits_apart, listed
from c2i.tagger.calibration import CHANCE, LEAST_EXAMPLES, TOO_COMMON, TOO_RARE
from c2i.tagger.rarity import TOO_MANY
from c2i.tagger.tagger import Tagger

GOOD = "good"
UNCHECKED = "unchecked"
FALSE_TAGS = "false tags"
MISSES = "misses photos"
NEVER = "never given"

_GOOD_PRECISION, _GOOD_RECALL = 0.85, 0.7
WHAT_GOOD_MEANS = (
    f"Good means a precision of at least {_GOOD_PRECISION:.0%} and a recall of at least "
    f"{_GOOD_RECALL:.0%} among the labelled photos, if those are enough. A photo gets a tag when "
    "its probability reaches the class's own threshold. The figures come from cross-validation on "
    "the saved model's training photos, which also chose the thresholds, so they are a little "
    "high. Where a class is rarer than among those photos, more of its tags are wrong."
)
_WHY_NEVER = {TOO_RARE: "too few photos", TOO_COMMON: "too few without it", CHANCE: "not learned"}
_ADVICE = {
    NEVER: "Label more photos with and without {}. The model never gives these tags.",
    UNCHECKED: "To check the tags of {}, label more photos that are picked at random.",
    FALSE_TAGS: "Check the tags of {} before you rely on them, and label the photos that get them "
    "wrongly.",
    MISSES: "Label more photos of {}, where the model misses many. For small objects, also try a "
    "larger max_side.",
}
_MOST_NAMED = 8
_LEAST_HELD_OUT = 30


def verdicts(tagger: Tagger) -> pd.Series:
    """Return the verdict on each class."""
    return pd.Series({name: _verdict(row) for name, row in tagger.quality().iterrows()})


def _verdict(row: pd.Series) -> str:
    if pd.isna(row["threshold"]):
        return NEVER
    if row["precision"] < _GOOD_PRECISION or row["flag"] == TOO_MANY:
        return FALSE_TAGS
    if row["recall"] < _GOOD_RECALL:
        return MISSES
    return UNCHECKED if row["flag"] or row["unchecked"] else GOOD


def overall_verdict(tagger: Tagger) -> str:
    """Say at how many of its classes the tagger is good."""
    words = verdicts(tagger)
    if not (good := (words == GOOD).sum()) and UNCHECKED in set(words):
        return "No class can be relied on yet."
    return f"The saved model is good at {good} of {counted(len(words), 'class', 'classes')}."


def advice(tagger: Tagger) -> list[str]:
    """Return what to do about the classes that are not good: an item for each verdict."""
    words = verdicts(tagger)
    return [
        text.format(listed(words.index[words == verdict], _MOST_NAMED))
        for verdict, text in _ADVICE.items()
        if (words == verdict).any()
    ]


def why_never_given(quality: pd.DataFrame) -> pd.Series:
    """Return the verdict and its reason for each class that is never given, and NaN for others."""
    reasons = quality["flag"].map(lambda flag: f"{NEVER}: {_WHY_NEVER.get(flag, flag)}")
    return reasons.where(quality["threshold"].isna())


def stated_precision(quality: pd.DataFrame, figures: pd.Series) -> pd.Series:
    """Return these figures, but the word for a class that is given and `unchecked`."""
    return figures.astype(object).mask(_is_given_unchecked(quality), UNCHECKED)


def why_unchecked(tagger: Tagger) -> str:
    """Return what `unchecked` means for this tagger, and what to do, or "" if no class is."""
    quality = tagger.quality()
    names = quality.index[_is_given_unchecked(quality)]
    if names.empty:
        return ""
    return (
        f"Precision is unchecked for {listed(names)}. The labelled photos are too few, or no "
        "sample of all the photos, so many more of the tags on other photos may be wrong. A review "
        "measures that with a random check of its own tags: c2i review FOLDER"
    )


def _is_given_unchecked(quality: pd.DataFrame) -> pd.Series:
    return quality["unchecked"] & quality["threshold"].notna()


def why_too_few(held_out: Collection) -> str:
    """Say that these photos are too few to judge a tagger by, or return "" if they are enough."""
    median = int(np.median(held_out.labels.sum(axis=0)))
    if median >= LEAST_EXAMPLES and len(held_out) >= _LEAST_HELD_OUT:
        return ""
    return (
        f"Too few photos to judge by: {len(held_out)} are held out, and a typical class is on "
        f"{median} of them. One photo more or less can change the figures a lot."
    )


def beside_threshold(label: str, probability: float, threshold: float) -> str:
    """Write a probability and its threshold, with enough digits to tell which is higher."""
    if np.isnan(threshold):
        return f"{label}: {NEVER}"
    digits = digits_apart(probability, threshold)
    return f"{label}: {probability:.{digits}f} (threshold\N{NO-BREAK SPACE}{threshold:.{digits}f})"
