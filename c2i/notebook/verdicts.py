"""How far each class of a tagger can be trusted. Every table here is about one model only."""

import pandas as pd

from c2i.notebook.text import Text, table
from c2i.runtime.wording import listed
from c2i.tagger import Evaluation, Tagger
from c2i.tagger.calibration import CHANCE, TOO_COMMON, TOO_RARE
from c2i.tagger.rarity import TOO_MANY

GOOD, UNCHECKED, FALSE_TAGS, MISSES, NEVER = (
    "good",
    "unchecked",
    "false tags",
    "misses photos",
    "never given",
)
GOOD_PRECISION, GOOD_RECALL = 0.85, 0.7
MOST_ROWS = 1000
_WHY_NEVER = {TOO_RARE: "too few photos", TOO_COMMON: "too few without it", CHANCE: "not learned"}


def verdicts(tagger: Tagger) -> pd.Series:
    """Return a word or two for each class, from the tagger's own cross-validation."""
    return pd.Series({name: _verdict(row) for name, row in tagger.quality().iterrows()})


def saved_model_table(tagger: Tagger) -> Text:
    """Tabulate a tagger's verdicts, cross-validated figures and thresholds, the weakest first."""
    quality = tagger.quality()
    rows = quality[["precision", "recall"]].assign(verdict=verdicts(tagger) + _reasons(quality))
    rows = rows.join(quality[["threshold", "photos"]])
    f1 = 2 / (1 / rows["precision"] + 1 / rows["recall"])
    order = (f1.fillna(-1) + (rows["verdict"] == GOOD)).sort_values(kind="stable").index
    rows["precision"] = stated_precision(quality, rows["precision"].map("{:.0%}".format, "ignore"))
    formats = {"precision": "", "recall": ".0%", "threshold": ".2f"}
    return table(rows.loc[order].head(MOST_ROWS), formats)


def stated_precision(quality: pd.DataFrame, figures: pd.Series) -> pd.Series:
    """Return these figures, but the word for a class that is given and `unchecked`."""
    return figures.astype(object).mask(
        quality["unchecked"] & quality["threshold"].notna(), UNCHECKED
    )


def why_unchecked(tagger: Tagger) -> str:
    """Return what `unchecked` means for this tagger, and what to do, or "" if no class is."""
    quality = tagger.quality()
    names = quality.index[quality["unchecked"] & quality["threshold"].notna()]
    if names.empty:
        return ""
    return (
        f"Precision is unchecked for {listed(names)}. The labelled photos are too few, or no "
        "sample of all the photos, so many more of the tags on other photos may be wrong. A review "
        "measures that with a random check of its own tags: c2i review FOLDER"
    )


def held_out_table(result: Evaluation) -> Text:
    """Tabulate how a tagger did on held-out photos, the weakest class first."""
    quality, measured = result.tagger.quality(), result.per_class
    rows = measured[["precision", "recall"]].copy()
    if (is_never_given := quality["threshold"].isna()).any():
        rows["note"] = (NEVER + _reasons(quality)).where(is_never_given, "")
    rows = rows.assign(threshold=quality["threshold"], AP=measured["AP"], photos=measured["photos"])
    formats = {"precision": ".0%", "recall": ".0%", "threshold": ".2f", "AP": ".2f"}
    return table(rows.sort_values("AP", kind="stable").head(MOST_ROWS), formats)


def _verdict(row: pd.Series) -> str:
    if pd.isna(row["threshold"]):
        return NEVER
    if row["precision"] < GOOD_PRECISION or row["flag"] == TOO_MANY:
        return FALSE_TAGS
    if row["recall"] < GOOD_RECALL:
        return MISSES
    return UNCHECKED if row["flag"] or row["unchecked"] else GOOD


def _reasons(quality: pd.DataFrame) -> pd.Series:
    reasons = ": " + quality["flag"].map(lambda flag: _WHY_NEVER.get(flag, flag))
    return reasons.where(quality["threshold"].isna(), "")
