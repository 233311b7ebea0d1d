"""What unlabelled photos do to a calibration, since they show how rare each class really is.

People label mostly photos that have a class, so a threshold that suits those floods a library with
false tags. With few labels a rare class is learned among the unlabelled photos, and its log odds
hold there. Otherwise its calibration is corrected: the left-out positives tell what share of a
class lies above any cut, the unlabelled photos tell what share of the library does, and the ratio
of the two bounds how common the class is.
"""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from scipy.stats import binomtest, norm

from c2i.features.base import Extractor
from c2i.models.training import evenly
from c2i.photos.collection import Collection, photo_names
from c2i.photos.identity import IDENTITY, readable
from c2i.photos.index import fill
from c2i.photos.roles import masks_among
from c2i.runtime.wording import listed
from c2i.tagger.calibration import AMONG_UNLABELLED, FEW_LABELS, USUAL, Care, figures_at

LEAST_UNLABELLED = 50
TOO_MANY = "tags implausibly many"
_LEAST_RECALL = 0.6  # Above a higher cut lie too few of the labelled positives to judge by.
_AS_LABELLED = {f"labelled_{name}": name for name in ("threshold", "intercept", "slope")}

MOST_UNLABELLED = 1000
_FEW_LABELLED = 300


def care_for(n_labelled: int, n_unlabelled: int) -> Care:
    """Return how exemplars of a network's features are learned and given from so many photos."""
    if n_labelled > _FEW_LABELLED:
        return USUAL
    return AMONG_UNLABELLED if n_unlabelled >= max(LEAST_UNLABELLED, n_labelled) else FEW_LABELS


def unlabelled_sample(photos: Collection, extractor: Extractor) -> list[Path]:
    """Return evenly spaced photos with no known label: one of a group, and no mask or broken file.

    Those in a group with a labelled photo are left out, since they would score too well. A warning
    says so if the groups leave too few.
    """
    is_labelled = photos.known.any(axis=1)
    is_apart = ~np.isin(photos.groups, photos.groups[is_labelled])
    is_apart[list(masks_among(photo_names(photos)))] = False
    apart = photos[is_apart]
    firsts = apart[np.sort(np.unique(apart.groups, return_index=True)[1])]
    paths = firsts[evenly(len(firsts), MOST_UNLABELLED)].paths
    fill(paths, [IDENTITY, extractor.product()], "Unlabelled photos")
    found = readable(paths)
    sample = list({identity.content: path for path, identity in found.items()}.values())
    if len(sample) < LEAST_UNLABELLED <= (count := int((~is_labelled).sum())):
        warnings.warn(
            f"only {len(sample)} of the {count} unlabelled photos can be used, which is too few to "
            "show how rare each class is. A group counts once, and not at all if it has a labelled "
            "photo.",
            stacklevel=4,
        )
    return sample


def for_library(
    calibration: pd.DataFrame,
    scores: np.ndarray,
    labels: np.ndarray,
    known: np.ndarray,
    library: np.ndarray,
    cares: Sequence[Care] = (),
) -> pd.DataFrame:
    """Return the calibration for photos like the unlabelled ones, whose scores are `library`.

    `scores` are the labelled photos', out of fold. A warning names the classes that would still
    tag an implausible share.
    """
    if len(library) < LEAST_UNLABELLED:
        return calibration
    table = calibration.assign(
        **{kept: calibration[name] for kept, name in _AS_LABELLED.items()},
        unlabelled_estimate=np.nan,
        unlabelled_tagged=np.nan,
    )
    for i in np.flatnonzero(table["threshold"].notna()).tolist():
        scored = known[:, i] & np.isfinite(scores[:, i])
        own, relevant, others = scores[scored, i], labels[scored, i], library[:, i]
        if cares and cares[i] is AMONG_UNLABELLED:
            odds = _Odds(1.0, 0.0, 0.0, expit(others).mean())
        else:
            odds = _corrected(table.iloc[i], own, relevant, others)
        tagged = others >= odds.cut
        changes = {
            "slope": odds.slope,
            "intercept": odds.intercept,
            "threshold": expit(odds.slope * odds.cut + odds.intercept),
            **figures_at(odds.cut, own, relevant),
            "unlabelled_estimate": odds.share,
            "unlabelled_tagged": tagged.mean(),
            "flag": TOO_MANY if _is_implausible(tagged, relevant) else table["flag"].iloc[i],
        }
        for name, value in changes.items():
            table.loc[table.index[i], name] = value
    if len(shares := table.loc[table["flag"] == TOO_MANY, "unlabelled_tagged"]):
        names = listed([f"{name} ({share:.0%})" for name, share in shares.items()])
        warnings.warn(
            f"more of the unlabelled photos would be tagged than the labelled ones make plausible: "
            f"{names}. Look at some of them, and label those that are wrong.",
            stacklevel=2,
        )
    return table


def as_labelled(calibration: pd.DataFrame) -> pd.DataFrame:
    """Return the thresholds and log odds that hold among the labelled photos."""
    kept = {name: calibration[old] for old, name in _AS_LABELLED.items() if old in calibration}
    return calibration.assign(**kept)


class _Odds(NamedTuple):
    """A class's log odds in the library, the score from which it is given, and its share."""

    slope: float
    intercept: float
    cut: float
    share: float


def _corrected(
    row: pd.Series, scores: np.ndarray, relevant: np.ndarray, library: np.ndarray
) -> _Odds:
    """Raise the cut and lower the log odds, as far as the class is rarer in the library."""
    positives, slope, intercept = scores[relevant], row["slope"], row["intercept"]
    cut = (logit(row["threshold"]) - intercept) / slope
    if np.ptp(positives) == 0:
        return _Odds(slope, intercept, cut, np.nan)
    # A few positives give a ragged curve of recall, so a normal distribution stands for them.
    recall_at = norm(positives.mean(), positives.std(ddof=1)).sf
    ranked = np.sort(library)
    cuts = np.r_[ranked[0], (ranked[:-1] + ranked[1:]) / 2]
    tagged = np.asarray(1 - np.searchsorted(ranked, cuts) / len(ranked))
    recalls = recall_at(cuts)
    is_judged = recalls >= _LEAST_RECALL
    share = (tagged[is_judged] / recalls[is_judged]).min(initial=1)
    f1 = 2 * np.minimum(share * recalls, tagged) / (share + tagged)
    intercept += min(0, logit(share) - logit(relevant.mean()))
    return _Odds(slope, intercept, max(cut, cuts[f1.argmax()]), share)


def _is_implausible(tagged: np.ndarray, relevant: np.ndarray) -> bool:
    """Tell whether clearly more photos are tagged than are labelled so, or most without reason."""
    of_tagged, of_labelled = (
        binomtest(int(mask.sum()), len(mask)).proportion_ci() for mask in (tagged, relevant)
    )
    return of_tagged.low > of_labelled.high or of_tagged.low > 0.5 > of_labelled.low
