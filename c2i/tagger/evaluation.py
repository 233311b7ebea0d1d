"""A tagger's scores and tags on labelled photos, measured against the labels."""

import json
import warnings
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from c2i.photos.collection import Collection, labelled
from c2i.photos.decoding import PathLike
from c2i.runtime.files import write_text
from c2i.runtime.formulas import write_csv
from c2i.runtime.progress import progress
from c2i.runtime.wording import listed
from c2i.tagger.calibration import independent_photos, with_intervals
from c2i.tagger.validation import disagreements
from c2i_core.folds import bootstrap
from c2i_core.scoring import average_precision, weighted_ap

FORMAT = 1
_AP_COLUMNS = {"AP": "envelope", "AP_11_point": "11-point", "AP_uninterpolated": "uninterpolated"}
_OF_TAGS = ("CP", "CR", "CF1", "OP", "OR", "OF1")
_RESAMPLES = 400


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation:
    """What `Tagger.evaluate` measured. A label that is unknown plays no part in any figure.

    Attributes:
        tagger: the `Tagger`.
        photos: the labelled photos, with the tagger's classes in its order.
        scores: photos × classes.
        probabilities: likewise, or None for a tagger with `calibrate=False`. Only `map` and the
            AP of each class are measured then.
        thresholds: the probability from which each class is given.
        left_out: how many training photos, or photos in their groups, are not among `photos`.
    """

    tagger: BaseEstimator
    photos: Collection
    scores: np.ndarray
    probabilities: np.ndarray | None
    thresholds: pd.Series
    left_out: int = 0

    @property
    def map(self) -> float:
        """The mean AP of the classes that have photos with them and without them."""
        return float(self.per_class["AP"].mean())

    @property
    def precision(self) -> float:
        """The share of all the tags that is right. NaN if none was given."""
        right, given, _ = self.tag_counts
        return right / given if given else np.nan

    @property
    def recall(self) -> float:
        """The share of all the labels that was given as a tag."""
        right, _, true = self.tag_counts
        return right / true if self.probabilities is not None else np.nan

    @cached_property
    def per_class(self) -> pd.DataFrame:
        """A row per class, with NaN where a figure is undefined.

        The columns are its number of `photos`; `AP`, `AP_11_point` and `AP_uninterpolated`; and the
        tags' `precision`, `recall` and `F1`. Then come 95% intervals, as `AP_low`, `AP_high` and so
        on for precision and recall.
        """
        photos = self.photos
        labels, known = photos.labels, photos.known
        right, given, true = map(pd.Series, np.sum([self.tags & labels, self.tags, labels], axis=1))
        table = pd.DataFrame({"photos": true})
        for name, kind in _AP_COLUMNS.items():
            precisions = average_precision(labels, self.scores, known=known, kind=kind)
            table[name] = np.where((known & ~labels).any(axis=0), precisions, np.nan)
        if self.probabilities is None:
            right *= np.nan
        table = table.assign(
            precision=right / given, recall=right / true, F1=2 * right / (given + true)
        )
        positives, tags = (self._independent(chosen) for chosen in (labels, self.tags))
        table = with_intervals(table, positives, tags, "AP")
        return table.set_axis(pd.Index(photos.classes, name="class"))

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row per figure, with its `value` and its 95% interval from `low` to `high`.

        The rows are `MAP`, `MAP_11_point` and `MAP_uninterpolated`; the means over classes `CP` and
        `CR`, and their harmonic mean `CF1`; and `OP`, `OR` and `OF1` for all tags together. In CP,
        a class that is never given counts as 0. The intervals come from resampling whole groups.
        """
        tags = None if self.probabilities is None else self.tags
        return overall_figures(self.photos, self.scores, tags)

    def save(self, path: PathLike) -> None:
        """Write `summary` and `per_class` to one file, as JSON or CSV by its suffix."""
        path = Path(path).expanduser()
        check_suffix(path)
        if path.suffix.lower() == ".json":
            write_text(path, self.to_json() + "\n")
        else:
            write_csv(path, _long_table(self.summary, self.per_class))

    def to_json(self) -> str:
        """Return `summary` and `per_class` as JSON, with null where a figure is undefined."""
        return _as_json(self.photos, self.left_out, self.summary, self.per_class)

    @cached_property
    def tags(self) -> np.ndarray:
        """Boolean, photos × classes: the tags that were given where the truth is known."""
        return self._known_probabilities >= self.thresholds.to_numpy()

    @property
    def tag_counts(self) -> tuple[int, int, int]:
        """Over all classes: the right tags, the tags given, and the true labels."""
        labels = self.photos.labels
        return int((self.tags & labels).sum()), int(self.tags.sum()), int(labels.sum())

    @cached_property
    def errors(self) -> pd.DataFrame:
        """The disagreements with the labels, the surest first, as `doubtful_labels` lists them.

        Every label of a class that is never given counts as missed.
        """
        photos, thresholds = self.photos, self.thresholds.fillna(np.inf)
        return disagreements(photos.paths, photos.labels, self._known_probabilities, thresholds)

    def typical_photo(self, column: int) -> int:
        """Return the index of the photo with the middle score, of those with a class."""
        members = np.flatnonzero(self.photos.labels[:, column])
        return int(members[np.argsort(self.scores[members, column])[(len(members) - 1) // 2]])

    def _independent(self, chosen: np.ndarray) -> pd.Series:
        """Return for each class how many independent photos those under the mask are worth."""
        groups, classes = self.photos.groups, zip(chosen.T, self.photos.known.T, strict=True)
        return pd.Series([independent_photos(own[k], groups[k])[0] for own, k in classes])

    @property
    def _known_probabilities(self) -> np.ndarray:
        values = np.nan if self.probabilities is None else self.probabilities
        return np.where(self.photos.known, values, np.nan)

    def __repr__(self) -> str:
        text = (
            f"MAP {self.map:.3f} over {self.per_class['AP'].count()} of "
            f"{len(self.photos.classes)} classes, on {len(self.photos)} photos."
        )
        if self.probabilities is None:
            return text
        if np.isnan(self.precision):
            return f"{text} No tag was given."
        return f"{text} The tags have precision {self.precision:.2f} and recall {self.recall:.2f}."


def with_classes_of(photos: Collection, classes: list[str]) -> Collection:
    """Return the labelled photos under these classes, matched by name in any letter case."""
    photos = labelled(photos)
    spare = {name.casefold(): name for name in photos.classes if name not in classes}
    names = [n if n in photos.classes else spare.pop(n.casefold(), None) for n in classes]
    shared = [i for i, name in enumerate(names) if name is not None]
    columns = [photos.classes.index(name) for name in names if name is not None]
    if not photos.labels[:, columns].any():
        raise ValueError(
            f"no photo in {photos.name} has any of the tagger's classes: {listed(classes)}"
        )
    if unseen := [name for name in photos.classes if name not in names]:
        warnings.warn(f"the tagger does not know these classes: {listed(unseen)}", stacklevel=3)
    if absent := [own for own, name in zip(classes, names, strict=True) if name is None]:
        message = f"the labels say nothing of these classes, so they are left out: {listed(absent)}"
        warnings.warn(message, stacklevel=3)
    aligned = copy(photos)
    aligned.classes = list(classes)
    aligned.labels, aligned.known = np.zeros((2, len(photos), len(classes)), bool)
    aligned.labels[:, shared], aligned.known[:, shared] = (
        photos.labels[:, columns],
        photos.known[:, columns],
    )
    return labelled(aligned)


# The figures by which multi-label papers compare taggers, each with a 95% interval.


def overall_figures(
    photos: Collection, scores: np.ndarray, tags: np.ndarray | None
) -> pd.DataFrame:
    """Return a row per figure: `value`, `low` and `high`. Without tags, only MAP is defined."""
    # The first row counts each photo once, and the others are resamples.
    repeats = np.vstack(
        [np.ones(len(photos)), bootstrap(photos.groups, photos.labels, _RESAMPLES, 0)]
    )
    figures = _maps(photos, scores, repeats).reindex(
        columns=[*(f"M{n}" for n in _AP_COLUMNS), *_OF_TAGS]
    )
    if tags is not None:
        figures[list(_OF_TAGS)] = _tag_figures(photos.labels, tags, repeats)
    value, resampled = figures.iloc[0], figures.iloc[1:]
    # Resampling raises interpolated AP, so the intervals are moved back onto the values.
    bounds = (resampled - resampled.mean() + value).quantile([0.025, 0.975]).clip(0, 1)
    # Resamples of photos without an error never vary. Yet n successes prove only 0.025^(1/n).
    sure = 0.025 ** (1 / max(1, len(np.unique(photos.groups[photos.labels.any(axis=1)]))))
    low, high = bounds.iloc[0].clip(upper=sure), bounds.iloc[1].clip(lower=1 - sure)
    table = pd.DataFrame({"value": value, "low": low, "high": high})
    return table.rename_axis("figure")


def _maps(photos: Collection, scores: np.ndarray, repeats: np.ndarray) -> pd.DataFrame:
    labels, known = photos.labels, photos.known
    ranked = np.flatnonzero(labels.any(axis=0) & (known & ~labels).any(axis=0))
    precisions: dict[str, list[np.ndarray]] = {name: [] for name in _AP_COLUMNS}
    for label in progress(ranked, "Intervals"):
        rows = known[:, label]
        for name, kind in _AP_COLUMNS.items():
            found = weighted_ap(labels[rows, label], scores[rows, label], repeats[:, rows], kind)
            precisions[name].append(found)
    means = {f"M{name}": pd.DataFrame(rows).mean() for name, rows in precisions.items()}
    return pd.DataFrame(means, range(len(repeats)), dtype=float)


def _tag_figures(labels: np.ndarray, tags: np.ndarray, repeats: np.ndarray) -> pd.DataFrame:
    right, given, true = (
        pd.DataFrame(repeats @ counted) for counted in (labels & tags, tags, labels)
    )
    class_precision = (right / given.clip(lower=1)).where(true > 0).mean(axis=1)
    class_recall = (right / true).mean(axis=1)
    all_right, all_given, all_true = (counts.sum(axis=1) for counts in (right, given, true))
    figures = {
        "CP": class_precision,
        "CR": class_recall,
        "CF1": (2 * class_precision * class_recall / (class_precision + class_recall)).fillna(0),
        "OP": all_right / all_given,
        "OR": all_right / all_true,
        "OF1": 2 * all_right / (all_given + all_true),
    }
    return pd.DataFrame(figures)


# The files, which docs/formats.md describes.


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in (".json", ".csv"):
        raise ValueError(f"an evaluation is saved as .json or .csv, which {path.name} is not")


def _as_json(
    photos: Collection, left_out: int, summary: pd.DataFrame, per_class: pd.DataFrame
) -> str:
    record = {
        "format": FORMAT,
        "data": photos.name,
        "photos": len(photos),
        "training_photos_left_out": left_out,
        "summary": _rows(summary),
        "per_class": _rows(per_class),
    }
    return json.dumps(record, indent=2, allow_nan=False)


def _long_table(summary: pd.DataFrame, per_class: pd.DataFrame) -> pd.DataFrame:
    """Return a row per class and figure. The overall figures come first, and have no class."""
    figures = [name for name in per_class if not name.endswith(("_low", "_high"))]
    rows = [("", *row) for row in summary.itertuples()] + [
        (label, name, row[name], row.get(f"{name}_low"), row.get(f"{name}_high"))
        for label, row in per_class.iterrows()
        for name in figures
    ]
    table = pd.DataFrame(rows, columns=["class", "figure", *summary.columns])
    return table.set_index("class").assign(**{"c2i format": FORMAT})


def _rows(table: pd.DataFrame) -> dict[str, Any]:
    return table.astype(object).where(table.notna(), None).to_dict(orient="index")
