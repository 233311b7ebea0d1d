"""What `c2i train` and `c2i evaluate` do and print."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from c2i.datasets import Collection
from c2i.datasets.collection import in_parts, labelled_parts
from c2i.datasets.wording import counted
from c2i.models import Annotator, Exemplars
from c2i.tagger import Evaluation, Tagger
from c2i.tagger.calibration import QUALITY
from c2i.tagger.rarity import LEAST_UNLABELLED

_DOUBTS_SHOWN = 5
_FIGURES = {
    "MAP": "area under the precision envelope, as in VOC since 2010",
    "MAP_11_point": "as in VOC 2007",
    "MAP_uninterpolated": "as in scikit-learn",
    "CP": "precision, mean over classes",
    "CR": "recall, mean over classes",
    "CF1": "their harmonic mean",
    "OP": "precision of all tags together",
    "OR": "recall of all tags together",
    "OF1": "their harmonic mean",
}


def training_photos(photos: Collection, parts: Sequence[str]) -> Collection:
    """The photos in these parts of the split. With no parts, all, and a warning of test photos."""
    if parts:
        return in_parts(photos, parts)
    placed = labelled_parts(photos).tolist()
    if count := placed.count("test"):
        others = sorted(set(placed) - {"test"})
        advice = f" To leave them out, give --split {','.join(others)}." if others else ""
        warnings.warn(
            f"the model learns from the {counted(count, 'test photo')} too, so it cannot be "
            f"tested on them.{advice}",
            stacklevel=1,
        )
    return photos


def fit_and_save(tagger: Tagger, photos: Collection, out: Path, *, with_photos: bool) -> None:
    # A folder's reader has named its near-duplicates.
    model = tagger.set_params(check_duplicates=photos.dataset is not None).fit(photos).model_
    learned = model.decays_ if isinstance(model, Annotator) else model.n_kept_
    if not learned.any():
        hint = "A class also needs photos without it: give those a row too."
        if len(set(photos.groups)) < 3:
            hint = "Nearly all the photos are in one group."
        raise ValueError(f"no class could be learned, so nothing was saved. {hint}")
    tagger.save(out, with_photos=with_photos)


def summary(tagger: Tagger) -> str:
    quality = _with_brackets(tagger.quality(), ["precision", "recall"])
    quality.loc[quality["threshold"].isna(), "flag"] += ", so never given"
    table = quality[QUALITY].rename(columns={"average_precision": "AP"})
    caveat = "Precision will be lower wherever a class is rarer than among these photos."
    if isinstance(tagger.model_, Exemplars):
        caveat += f" With {LEAST_UNLABELLED} unlabelled photos or more, thresholds allow for that."
    if "unlabelled_tagged" in quality:
        shares = quality["unlabelled_tagged"].map("{:.1%}".format, na_action="ignore")
        table["precision"] = tagger.quality()["precision"].map("≤ {:.2f}".format, "ignore")
        table.insert(len(QUALITY) - 1, "unlabelled tagged", shares)
        caveat = (
            "The thresholds allow for how rare each class seems among the unlabelled photos. "
            "Look-alikes count as right there, so with few labels the real precision is often far "
            "lower. Check some of the tagged photos."
        )
    lines = [
        "Measured on photos that each fold left out, with 95% intervals:",
        *_as_text(table),
        caveat,
    ]
    if len(doubts := tagger.doubtful_labels(_DOUBTS_SHOWN)):
        lines += ["", "Labels worth a second look:"]
        lines += [
            f"  {path}: {name} may be {doubt} (probability {probability:.2f})"
            for path, name, doubt, probability in doubts.itertuples(index=False)
        ]
    return "\n".join(lines)


def evaluation_summary(result: Evaluation) -> str:
    classes = _with_brackets(result.per_class, ["AP", "precision", "recall"])
    shown = ["photos", "AP", "AP_11_point", "AP_uninterpolated", "precision", "recall", "F1"]
    titles = {"AP_11_point": "11-point", "AP_uninterpolated": "uninterpolated"}
    lines = [
        f"{name:<20}{value:.3f} ({low:.3f}–{high:.3f})  {_FIGURES[name]}"
        for name, value, low, high in result.summary.dropna().itertuples()
    ]
    table = _as_text(classes[shown].rename(columns=titles))
    return "\n".join(["Brackets hold 95% intervals.", *table, "", *lines, "", repr(result)])


def _with_brackets(table: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    """Return the table with each of these columns as text, followed by its interval."""
    table = table.copy()
    for name in columns:
        table[name] = [
            np.nan if np.isnan(value) else f"{value:.2f} ({low:.2f}–{high:.2f})"
            for value, low, high in table[[name, f"{name}_low", f"{name}_high"]].to_numpy()
        ]
    return table


def _as_text(table: pd.DataFrame) -> list[str]:
    text = table.rename_axis(None).to_string(float_format="{:.2f}".format, na_rep="–")
    return [line.rstrip() for line in text.splitlines()]
