"""The contextual metrics of Corel5k beside ITML's."""

from collections.abc import Iterator
from functools import partial

from benchmarks.peers.row import Row
from benchmarks.records import SEED
from benchmarks.timing import agreement, race
from c2i import Collection, load_dataset
from c2i.experiments.annotation import CML, AnnotationTask, annotation_split, standard_metrics


def rows(_: Collection) -> Iterator[Row]:
    task = AnnotationTask.of(*annotation_split(load_dataset("corel5k", words=70), SEED))
    learners, train = standard_metrics(SEED), task.train
    timed = race({n: partial(learners[n].fit, train.features, train.labels) for n in (CML, "ITML")})
    f1 = task.compare({name: found.answer.metrics_ for name, found in timed.items()}).summary["f1"]
    answers = agreement(f1[CML] > f1["ITML"] - 0.03, f"F1 {f1[CML]:.3f} and {f1['ITML']:.3f}")
    yield Row("All 70 Corel metrics", timed[CML].seconds, "ITML", timed["ITML"].seconds, answers)
