"""Correcting a calibration by unlabelled photos, which show how rare each class really is.

People label mostly photos that have a class, so a threshold that suits those floods a library with
false tags. The left-out positives tell what share of a class lies above any cut. The unlabelled
photos tell what share of the library does. The ratio of the two bounds how common the class is.
"""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from scipy.stats import binomtest, norm

from c2i.models.training import evenly
from c2i.photos.collection import Collection, photo_names
from c2i.photos.identity import readable
from c2i.photos.listing import masks_among
from c2i.runtime.wording import listed

LEAST_UNLABELLED = 50
TOO_MANY = "tags implausibly many"
_LEAST_RECALL = 0.6  # Above a higher cut lie too few of the labelled positives to judge by.
_AS_LABELLED = {"labelled_threshold": "threshold", "labelled_intercept": "intercept"}

MOST_UNLABELLED = 1000


def unlabelled_sample(photos: Collection) -> list[Path]:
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
    found = readable(paths, "Unlabelled photos")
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
) -> pd.DataFrame:
    """Return the calibration for photos like the unlabelled ones, whose scores are `library`.

    `scores` are the labelled photos', out of fold. Thresholds only rise, and probabilities only
    fall. A warning names the classes that would still tag an implausible share.
    """
    if len(library) < LEAST_UNLABELLED:
        return calibration
    table = calibration.assign(
        **{kept: calibration[name] for kept, name in _AS_LABELLED.items()},
        unlabelled_estimate=np.nan,
        unlabelled_tagged=np.nan,
    )
    for i in np.flatnonzero(table["threshold"].notna()):
        scored = known[:, i] & np.isfinite(scores[:, i])
        changes = _corrected(table.iloc[i], scores[scored, i], labels[scored, i], library[:, i])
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


def _corrected(
    row: pd.Series, scores: np.ndarray, relevant: np.ndarray, library: np.ndarray
) -> dict[str, float | str]:
    positives, slope = scores[relevant], row["slope"]
    cut = (logit(row["threshold"]) - row["intercept"]) / slope
    changes: dict[str, float | str] = {}
    if np.ptp(positives) > 0:
        # A few positives give a ragged curve of recall, so a normal distribution stands for them.
        recall_at = norm(positives.mean(), positives.std(ddof=1)).sf
        ranked = np.sort(library)
        cuts = np.r_[ranked[0], (ranked[:-1] + ranked[1:]) / 2]
        tagged = np.asarray(1 - np.searchsorted(ranked, cuts) / len(ranked))
        recalls = recall_at(cuts)
        is_judged = recalls >= _LEAST_RECALL
        share = (tagged[is_judged] / recalls[is_judged]).min(initial=1)
        f1 = 2 * np.minimum(share * recalls, tagged) / (share + tagged)
        cut = max(cut, cuts[f1.argmax()])

        is_tagged = scores >= cut
        intercept = row["intercept"] + min(0, logit(share) - logit(relevant.mean()))
        changes = {
            "intercept": intercept,
            "threshold": expit(slope * cut + intercept),
            "precision": relevant[is_tagged].mean() if is_tagged.any() else np.nan,
            "recall": np.mean(positives >= cut),
            "unlabelled_estimate": share,
        }
    if _is_implausible(library >= cut, relevant):
        changes["flag"] = TOO_MANY
    return changes | {"unlabelled_tagged": np.mean(library >= cut)}


def _is_implausible(tagged: np.ndarray, relevant: np.ndarray) -> bool:
    """Tell whether clearly more photos are tagged than are labelled so, or most without reason."""
    of_tagged, of_labelled = (
        binomtest(int(mask.sum()), len(mask)).proportion_ci() for mask in (tagged, relevant)
    )
    return of_tagged.low > of_labelled.high or of_tagged.low > 0.5 > of_labelled.low
