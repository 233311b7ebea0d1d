"""The outcome of a comparison: its tables, its paired intervals and its export."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from c2i.datasets.decoding import PathLike
from c2i.experiments.cells import interval, with_spread
from c2i.experiments.environment import environment
from c2i.experiments.export import write_csv, write_latex, write_text
from c2i.experiments.intervals import across_splits, percentile_interval, resampled_maps
from c2i.experiments.run import Data
from c2i_core.folds import Split

EXPORT_FORMAT = 1


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `compare` measured.

    Attributes:
        runs: a row per (method, split): `map`, `classes_scored`, `kept` (the share of candidate
            patches, for a model that counts them), `setting` (the model's `best_params_`),
            `fit_seconds` and `predict_seconds`; with costs, `seconds_per_image` and `megabytes`.
        average_precisions: the same rows × classes. NaN where a split has no test positive.
        scores: (method, split, image) × classes, for the test images.
        splits: the (train, test) indices.
        estimators: with `return_estimators`, each method's fitted copy for each split.
    """

    runs: pd.DataFrame
    average_precisions: pd.DataFrame
    scores: pd.DataFrame
    splits: list[Split]
    _data: Data  # Without the bags.
    _fingerprint: str | None
    estimators: dict[str, list[Any]] = field(default_factory=dict)

    @property
    def labels(self) -> pd.DataFrame:
        """Images × classes: 1, 0, or missing where the label is unknown."""
        table = pd.DataFrame(self._data.labels, columns=self.scores.columns, dtype="Int8")
        return table.where(self._data.known).rename_axis("image")

    @property
    def summary(self) -> pd.DataFrame:
        """A row per method: `map` and `kept` averaged over splits, and `map_sd` across them."""
        by_method = self.runs.groupby("method", sort=False)
        return by_method.agg(map=("map", "mean"), map_sd=("map", "std"), kept=("kept", "mean"))

    @property
    def per_class(self) -> pd.DataFrame:
        """Classes × methods: average precision, averaged over splits."""
        return self.average_precisions.groupby("method", sort=False).mean().T

    def gains(self, baseline: str) -> pd.DataFrame:
        """Return each other method's gain in MAP over the baseline, with its 95% interval.

        The interval is paired, from the spread across splits, widened because they share images.
        A single split has its test groups resampled instead.
        """
        names = self.summary.index.tolist()
        if baseline not in names:
            raise ValueError(f"{baseline!r} is not among the methods: {names}")
        maps = self.runs["map"].unstack("method")
        gains = maps.sub(maps[baseline], axis=0).mean().to_frame("gain")
        return gains.join(self.intervals(baseline)).drop(baseline)

    def intervals(self, baseline: str | None = None) -> pd.DataFrame:
        """Return the 95% interval, low to high, of each MAP or of its gain over a baseline."""
        several = len(self.splits) > 1
        maps = self.runs["map"].unstack("method") if several else self._resampled
        if baseline is not None:
            maps = maps.sub(maps[baseline], axis=0)
        ratio = float(np.mean([len(test) / len(train) for train, test in self.splits]))
        return across_splits(maps, ratio) if several else percentile_interval(maps)

    @cached_property
    def _resampled(self) -> pd.DataFrame:
        scores = {name: self.scores.loc[name].to_numpy() for name in self.summary.index}
        data, test = self._data, self.splits[0][1]
        maps = resampled_maps(scores, data.labels[test], data.known[test], data.groups[test])
        # Resampling raises interpolated AP, and more for a weak method than for a strong one.
        return maps - maps.mean() + self.summary["map"]

    def export(
        self,
        folder: PathLike,
        *,
        baseline: str | None = None,
        image_names: Sequence[object] | None = None,
    ) -> None:
        """Write the scores, splits and tables as CSV, and the summary as LaTeX too.

        Args:
            folder: where to write. Files of an earlier export are replaced.
            baseline: the method against which gains are measured; by default the first.
            image_names: a name or path for each image, to go beside its number.
        """
        folder, labels, groups = Path(folder).expanduser(), self.labels, self._data.groups
        names = range(len(labels)) if image_names is None else image_names
        if len(names) != len(labels):
            raise ValueError(f"there are {len(labels)} images, but {len(names)} image_names")
        baseline = self.summary.index[0] if baseline is None else baseline
        gains = self.gains(baseline)
        parts = [
            (number, image, part)
            for number, split in enumerate(self.splits)
            for part, images in zip(("train", "test"), split, strict=True)
            for image in images
        ]
        images = pd.DataFrame({"name": map(str, names), "group": groups})
        tables = {
            "summary": self.summary.join(gains),
            "runs": self.runs,
            "average_precisions": self.average_precisions,
            "scores": self.scores,
            "splits": pd.DataFrame(parts, columns=["split", "image", "part"]).set_index("split"),
            "images": images.rename_axis("image"),
            "labels": labels,
        }
        for name, table in tables.items():
            write_csv(folder / f"{name}.csv", table)
        cells = with_spread(self.runs["map"], ".3f").to_frame("MAP").rename_axis("Method")
        cells[f"Gain over {baseline} (95%)"] = pd.Series(
            {name: interval(*row) for name, *row in gains.itertuples()}, dtype=object
        )
        write_latex(folder / "summary.tex", cells.fillna(""))
        record = {"format": EXPORT_FORMAT, "baseline": str(baseline), "data": self._fingerprint}
        text = json.dumps(record | {"environment": environment()}, indent=2, ensure_ascii=False)
        write_text(folder / "export.json", text + "\n")

    def __repr__(self) -> str:
        return repr(self.summary)
