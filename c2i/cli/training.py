"""What `c2i train` and `c2i evaluate` do and print."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from c2i.models import Annotator
from c2i.photos.collection import Collection, in_parts, without_test_part
from c2i.runtime.wording import counted
from c2i.tagger import Evaluation, Tagger
from c2i.tagger.calibration import QUALITY
from c2i.tagger.verdicts import stated_precision, why_unchecked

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


def training_photos(photos: Collection, parts: Sequence[str]) -> tuple[Collection, str]:
    """Return the photos in these parts of the split, or all but its test part, and a remark."""
    if parts:
        return in_parts(photos, parts), ""
    kept = without_test_part(photos)
    count = counted(len(photos) - len(kept), "test photo")
    remark = f"Left out {count}. To learn from them too, give --split train,validation,test."
    return kept, remark if len(kept) < len(photos) else ""


def fit_and_save(tagger: Tagger, photos: Collection, out: Path, *, with_photos: bool) -> None:
    """Fit the tagger and save it, unless it has learned no class at all."""
    model = tagger.fit(photos).model_
    learned = model.decays_ if isinstance(model, Annotator) else model.n_kept_
    if not learned.any():
        hint = "A class also needs photos without it: give those a row too."
        if len(set(photos.groups)) < 3:
            hint = "Nearly all the photos are in one group."
        if len(set(photos.groups)) < len(photos):
            hint += " If the groups are not repeats of one scene, give --group-by none."
        raise ValueError(f"no class could be learned, so nothing was saved. {hint}")
    tagger.save(out, with_photos=with_photos)


def summary(tagger: Tagger, photos: Collection) -> str:
    """Return a fitted tagger's quality by class, and the labels that it doubts most."""
    quality = _with_brackets(tagger.quality(), ["precision", "recall"])
    quality.loc[quality["threshold"].isna(), "flag"] += ", so never given"
    quality["precision"] = stated_precision(quality, quality["precision"])
    table = quality[QUALITY].rename(columns={"average_precision": "AP"})
    heading = "Measured on the labelled photos that each fold left out, with 95% intervals:"
    if photos.is_reviewed and quality["unchecked"].all():
        heading = "A review's answers are mostly hard cases, so nothing is measured on them:"
        table = table.drop(columns=["AP", "recall"])
    if "unlabelled_tagged" in quality:
        shares = quality["unlabelled_tagged"].map("{:.1%}".format, na_action="ignore")
        table.insert(table.shape[1] - 1, "unlabelled tagged", shares)
    rarer = "Precision will be lower wherever a class is rarer than among these photos."
    lines = [heading, *_as_text(table), why_unchecked(tagger) or rarer]
    if len(doubts := tagger.doubtful_labels(_DOUBTS_SHOWN)):
        lines += ["", "Labels worth a second look:"]
        lines += [
            f"  {path}: {name} may be {doubt} (probability {probability:.2f})"
            for path, name, doubt, probability in doubts.itertuples(index=False)
        ]
    return "\n".join(lines)


def evaluation_summary(result: Evaluation) -> str:
    """Return an evaluation's figures by class and overall, with what each means."""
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
