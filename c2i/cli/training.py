"""What `c2i train` and `c2i evaluate` do and print."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from c2i.datasets import Collection
from c2i.datasets.collection import in_parts, labelled_parts
from c2i.datasets.wording import counted
from c2i.models import Annotator
from c2i.tagger import Evaluation, Tagger
from c2i.tagger.calibration import QUALITY

_DOUBTS_SHOWN = 5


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


def fit_and_save(tagger: Tagger, photos: Collection, out: Path) -> None:
    # A folder's reader has named its near-duplicates.
    model = tagger.set_params(check_duplicates=photos.dataset is not None).fit(photos).model_
    learned = model.decays_ if isinstance(model, Annotator) else model.n_kept_
    if not learned.any():
        hint = "A class also needs photos without it: give those a row too."
        if len(set(photos.groups)) < 3:
            hint = "Nearly all the photos are in one group."
        raise ValueError(f"no class could be learned, so nothing was saved. {hint}")
    tagger.save(out)


def summary(tagger: Tagger) -> str:
    quality = tagger.quality().rename_axis(None)
    quality.loc[quality["threshold"].isna(), "flag"] += ", so never given"
    table = quality[QUALITY].rename(columns={"average_precision": "AP"})
    for name in "precision", "recall":
        table[name] = [
            np.nan if np.isnan(value) else f"{value:.2f} ({low:.2f}–{high:.2f})"
            for value, low, high in quality[[name, f"{name}_low", f"{name}_high"]].to_numpy()
        ]
    text = table.to_string(float_format="{:.2f}".format, na_rep="–")
    lines = [
        "Measured on photos that each fold left out, with 95% intervals:",
        *map(str.rstrip, text.splitlines()),
        "Precision will be lower wherever a class is rarer than among these photos.",
    ]
    if len(doubts := tagger.doubtful_labels(_DOUBTS_SHOWN)):
        lines += ["", "Labels worth a second look:"]
        lines += [
            f"  {path}: {name} may be {doubt} (probability {probability:.2f})"
            for path, name, doubt, probability in doubts.itertuples(index=False)
        ]
    return "\n".join(lines)


def evaluation_summary(result: Evaluation) -> str:
    table = result.per_class.rename_axis(None)
    table.insert(0, "photos", result.photos.labels.sum(axis=0))
    text = table.to_string(float_format="{:.2f}".format, na_rep="–")
    return f"{text}\n\n{result!r}"
