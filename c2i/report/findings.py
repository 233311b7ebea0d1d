"""What the report has measured, as tables and as results.json."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from c2i.experiments import Comparison, MetricComparison
from c2i.experiments.annotation import AnnotationTask
from c2i.experiments.environment import environment
from c2i.experiments.splits import random_map
from c2i.notebook.parameters import Settings
from c2i.photos.collection import Collection, fingerprint
from c2i.plots.figure import evenly_spaced
from c2i.report.sharing import shareable, without_folders
from c2i.runtime.files import write_text
from c2i.tagger import Evaluation, Tagger

RESULTS_FORMAT = 1
TAGGER, CONTEXTUAL = "Tagger", "CML"
MOST_CLASSES_SHOWN = 24


@dataclass(frozen=True)
class Findings:
    """All that `evaluate` has measured, from which the report's sections are written."""

    settings: Settings
    photos: Collection  # All that was read.
    comparison: Comparison  # Of the classes that can be measured.
    held_out: Evaluation  # The tagger of the first split.
    on_object: pd.DataFrame
    tagger: Tagger  # The one to save, fitted on all but the test part of a split.
    unlabelled: pd.DataFrame  # Its probabilities for a sample of the photos without labels.
    task: AnnotationTask | None  # None with a single class.
    annotation: MetricComparison | None
    notices: list[str]

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.photos)  # It reads every photo.

    @cached_property
    def methods(self) -> pd.DataFrame:
        """`Comparison.summary`, MAP's interval, and the gain over the tagger with its own."""
        comparison = self.comparison
        gains = comparison.gains(TAGGER).rename(columns={"low": "gain_low", "high": "gain_high"})
        return comparison.summary.join(
            [comparison.intervals().clip(0, 1).add_prefix("map_"), gains]
        )

    @cached_property
    def chance(self) -> float:
        """The MAP of a random ranking of the held-out photos."""
        truth = self.comparison.labels
        labels, known = truth.fillna(0).to_numpy(bool), truth.notna().to_numpy()
        tests = [test for _, test in self.comparison.splits]
        return float(np.mean([random_map(labels[test], known[test]) for test in tests]))

    @property
    def tested(self) -> np.ndarray:
        """The labels of the photos that any split holds out."""
        tests = np.concatenate([test for _, test in self.comparison.splits])
        return self.comparison.labels.fillna(0).to_numpy(bool)[tests]

    @property
    def unmeasured(self) -> list[str]:
        """The classes with too few photos to be both learned and tested."""
        return [name for name in self.photos.classes if name not in self.held_out.photos.classes]

    @cached_property
    def shown_classes(self) -> list[str]:
        """From the tagger's best class to its worst; of many, evenly spaced ones."""
        ranked = self.held_out.per_class["AP"].dropna().sort_values(ascending=False, kind="stable")
        return evenly_spaced(ranked.index.to_numpy(), MOST_CLASSES_SHOWN).tolist()

    def which_classes(self) -> str:
        """Return a sentence on `shown_classes`, if they are not all."""
        shown, total = len(self.shown_classes), len(self.photos.classes)
        if shown == total:
            return ""
        return (
            f"These are {shown} of {total} classes, from the best to the worst that was measured."
        )

    def save(self, folder: Path) -> None:
        """Write model.c2i and results.json."""
        self.tagger.save(folder / "model.c2i")
        text = json.dumps(without_folders(self._record(), self.settings), indent=2, allow_nan=False)
        write_text(folder / "results.json", text + "\n")

    def _record(self) -> dict[str, Any]:
        annotation = None
        if self.task and self.annotation:
            metrics = self.annotation.summary.to_dict(orient="index")
            annotation = {
                "n_tags": self.task.n_tags,
                "features": self.task.basis.features,
                "scale": self.annotation.annotators[CONTEXTUAL].metric.scale,
                "metrics": metrics,
            }
        return {
            "format": RESULTS_FORMAT,
            "parameters": shareable(self.settings).plain(),
            "network": self.tagger.features_.fingerprint(),
            "environment": environment(),
            "data": {
                "name": self.photos.name,
                "images": len(self.photos),
                "classes": self.photos.classes,
                "unmeasured": self.unmeasured,
                "fingerprint": self.fingerprint,
                "skipped": self.photos.skipped,
                "problems": self.photos.problems,
            },
            "notices": self.notices,
            "methods": {
                name: {
                    **_numbers(row),
                    "map_per_split": self.comparison.runs.loc[name, "map"].tolist(),
                    "average_precision": _numbers(self.comparison.per_class[name]),
                }
                for name, row in self.methods.iterrows()
            },
            "annotation": annotation,
        }


def _numbers(values: pd.Series) -> dict[str, float | None]:
    return {name: None if np.isnan(value) else float(value) for name, value in values.items()}
