"""What the report measures and says. notebooks/report lays it out."""

import json
import warnings
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from c2i_core.datasets import Collection
from c2i_core.datasets.collection import fingerprint, labelled
from c2i_core.experiments import Comparison, MetricComparison, compare
from c2i_core.experiments.annotation import CML, DISCRIMINANT, EUCLIDEAN, standard_metrics
from c2i_core.experiments.annotation_task import AnnotationTask
from c2i_core.experiments.environment import environment
from c2i_core.experiments.evidence import weight_on_object
from c2i_core.experiments.splits import chance_map, hold_out, quarter_split
from c2i_core.features import DenseSIFT
from c2i_core.folds import stratified_folds
from c2i_core.models import C2I, I2C, LC2IL1, LC2IL1FS
from c2i_core.models.bag_model import WHAT_A_CLASS_NEEDS
from c2i_core.models.base import EmptyClassWarning
from c2i_core.store.files import replacing
from c2i_core.tagger import Tagger
from c2i_core.workbook.settings import Settings

RESULTS_FORMAT = 1
MAIN_METHOD = "LC2I-L1"
_METRICS = (EUCLIDEAN, CML, DISCRIMINANT)


@dataclass(frozen=True)
class Findings:
    settings: Settings
    photos: Collection  # The labelled ones, which the splits number.
    comparison: Comparison
    # The main method on the first split, for the figures.
    tagger: Tagger
    train: Collection
    test: Collection
    on_object: pd.DataFrame
    task: AnnotationTask
    annotation: MetricComparison

    @cached_property
    def _fingerprint(self) -> str:
        return fingerprint(self.photos)  # It reads every photo.

    def headline(self) -> str:
        summary = self.comparison.summary
        chance = np.mean([chance_map(self.photos[test]) for _, test in self.comparison.splits])
        others = ", ".join(f"{name} {value:.3f}" for name, value in summary["map"][:-1].items())
        return (
            f"On held-out images of {self.photos.name}, {MAIN_METHOD} reaches a mean average "
            f"precision (MAP) of {summary['map'][MAIN_METHOD]:.3f} and keeps "
            f"{summary['kept'][MAIN_METHOD]:.2%} of its candidate patches. The others reach: "
            f"{others}. Scoring every image alike would give {chance:.3f}."
        )

    def protocol(self) -> str:
        if self.settings.protocol == "paper":
            return (
                "This is the paper's protocol: all patches, and the mean over ten seeded folds. "
                "The spread is the standard deviation across folds."
            )
        return (
            f"These figures come from one seeded split, with {len(self.train)} images for training "
            f"and {len(self.test)} held out, so another seed will move them. Every method draws on "
            f"the same sample of at most {self.settings.patches_per_image} patches per training "
            "image. For all patches and ten folds, run with -p protocol paper."
        )

    def notes(self) -> list[str]:
        """Everything that was skipped, doubted or could not be measured."""
        notes = [*self.photos.problems]
        notes += [f"Skipped {name}: {reason}." for name, reason in self.photos.skipped.items()]
        classes = np.array(self.photos.classes)
        if len(unscored := classes[self.comparison.per_class[MAIN_METHOD].isna()]):
            notes.insert(0, f"No held-out image, so left out of MAP: {', '.join(unscored)}.")
        if len(empty := classes[self.tagger.model_.n_kept_ == 0]):
            notes.insert(
                0, f"{MAIN_METHOD} kept no patch for: {', '.join(empty)}. {WHAT_A_CLASS_NEEDS}"
            )
        return notes

    def methods_table(self) -> pd.DataFrame:
        names = {"map": "MAP", "map_sd": "spread", "kept": "patches kept"}
        return self.comparison.summary.rename(columns=names).dropna(axis=1, how="all")

    def classes_table(self) -> pd.DataFrame:
        counts = {"images": self.photos.labels.sum(axis=0), "kept": self.tagger.model_.n_kept_}
        return self.comparison.per_class.assign(**counts).rename_axis("class")

    def example_classes(self) -> list[str]:
        """The main method's best, middle and worst class on the first split."""
        precisions = self.comparison.average_precisions.loc[MAIN_METHOD, 0]
        ranked = precisions[self.tagger.model_.n_kept_ > 0].dropna().sort_values(kind="stable")
        ends = [-1, len(ranked) // 2, 0] if len(ranked) else []
        return list(dict.fromkeys(ranked.index[ends]))

    def evidence(self) -> str:
        if self.on_object.empty:
            return "There are no masks to tell how much of the weight lies on the objects."
        means = self.on_object.mean()
        return (
            f"Averaged over classes, {means['kept patches']:.1%} of the weight lies inside the "
            f"class's mask, against {means['any patch']:.1%} for a random patch. On held-out "
            f"images, {means['their matches']:.1%} of it matches inside the mask."
        )

    def annotation_protocol(self) -> str:
        task = self.task
        return (
            f"On one seeded split, each of {len(task.test)} held-out images is given its likeliest "
            f"{task.n_tags} of the {len(task.train.classes)} classes."
        )

    def provenance(self) -> pd.DataFrame:
        facts = {**self.settings.model_dump(), "data fingerprint": self._fingerprint}
        return pd.DataFrame({"value": {k: str(v) for k, v in (facts | environment()).items()}})

    def save(self, path: Path) -> None:
        summary, per_class = self.comparison.summary, self.comparison.per_class
        results = {
            "format": RESULTS_FORMAT,
            "parameters": self.settings.model_dump(),
            "environment": environment(),
            "data": {
                "name": self.photos.name,
                "images": len(self.photos),
                "classes": self.photos.classes,
                "fingerprint": self._fingerprint,
                "notes": self.notes(),
            },
            "methods": {
                name: {
                    **_numbers(summary.loc[name]),
                    "map_per_split": self.comparison.runs.loc[name, "map"].tolist(),
                    "average_precision": _numbers(per_class[name]),
                }
                for name in summary.index
            },
            "annotation": {
                "n_tags": self.task.n_tags,
                "metrics": self.annotation.summary.to_dict(orient="index"),
            },
        }
        with replacing(path) as partial:
            text = json.dumps(results, indent=2, ensure_ascii=False, allow_nan=False)
            partial.write_text(text + "\n", encoding="utf-8")


def evaluate(photos: Collection, settings: Settings) -> Findings:
    photos, seed = labelled(photos), settings.random_state
    sample: dict[str, Any] = {"random_state": seed}
    if settings.protocol == "paper":
        splits = stratified_folds(photos.labels, 10, groups=photos.groups, random_state=seed)
    else:
        splits = [quarter_split(photos, seed)]
        sample["patches_per_image"] = settings.patches_per_image
    learning = sample | settings.model_dump(include={"C", "relative_C", "solver"})
    methods = {
        "I2C": I2C(**sample),
        "C2I": C2I(**sample),
        "LC2I-L1-FS": LC2IL1FS(**learning),
        MAIN_METHOD: LC2IL1(**learning),
    }
    train, test = (photos[part] for part in splits[0])
    # The report's notes name these classes.
    with warnings.catch_warnings(action="ignore", category=EmptyClassWarning):
        comparison = compare(
            methods,
            DenseSIFT().transform(photos),
            photos.labels,
            cv=splits,
            groups=photos.groups,
            known=photos.known,
            classes=photos.classes,
        )
        if comparison.runs["map"].isna().any():
            raise ValueError("too few photos have a tag: a held-out part has none to measure with")
        tagger = Tagger(features="sift", model=methods[MAIN_METHOD], calibrate=False).fit(train)
    on_object = weight_on_object(tagger, train, test)
    task = _annotation_task(photos, settings)
    annotation = task.compare({name: standard_metrics()[name] for name in _METRICS})
    return Findings(settings, photos, comparison, tagger, train, test, on_object, task, annotation)


def _annotation_task(photos: Collection, settings: Settings) -> AnnotationTask:
    """The quick protocol's split, so that both parts of the report hold out the same images."""
    train, test = hold_out(photos, settings.random_state)
    return AnnotationTask.of(
        train, test, n_tags=settings.n_tags, random_state=settings.random_state
    )


def _numbers(values: pd.Series) -> dict[str, float | None]:
    return {name: None if np.isnan(value) else float(value) for name, value in values.items()}
