"""What `c2i train` does and prints."""

import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone

from c2i.datasets import Collection
from c2i.datasets.collection import in_parts, labelled_parts
from c2i.datasets.wording import counted
from c2i.experiments.curation import StruckPatch, as_strikes
from c2i.features.patches import PatchExtractor
from c2i.runtime.files import check_writable
from c2i.tagger import Tagger
from c2i.tagger.calibration import QUALITY
from c2i.tagger.choices import build_features, build_model
from c2i.tagger.model_file import is_model_file

_DOUBTS_SHOWN = 5


def configured_features(name: str, options: dict[str, Any]) -> PatchExtractor:
    """None leaves an option at its default."""
    extractor = build_features(name)
    given = {name: value for name, value in options.items() if value is not None}
    if foreign := [name for name in given if name not in extractor.get_params()]:
        raise ValueError(f"{foreign[0]} needs the features dinov2")
    return extractor.set_params(**given)


def configured_tagger(features: str, model: str, options: dict[str, Any], seed: int = 0) -> Tagger:
    """`options` are the extractor's."""
    return Tagger(features=configured_features(features, options), model=build_model(model, seed))


def fitted_without(
    struck: Iterable[StruckPatch], tagger: Tagger, train: Collection, photos: Collection
) -> Tagger:
    """A copy of `tagger`, fitted on `train`. The struck patches lie in any of `photos`."""
    return clone(tagger)._fit(train, as_strikes(struck, photos, build_features(tagger.features)))


def check_destination(out: Path) -> None:
    check_writable(out)
    if out.exists() and out.stat().st_size and not is_model_file(out):
        raise FileExistsError(f"{out} exists and is not a c2i model: choose another name")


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
    tagger._fit(photos, [], vetted=photos.dataset is None)  # A folder's reader has named them.
    if not tagger.model_.n_kept_.any():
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
