"""The methods that the claims name, run on one kind of features with the same care."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np
from sklearn.base import BaseEstimator, clone

from c2i.datasets import StoredBags
from c2i.experiments import paper_methods
from c2i.experiments.annotation import DISCRIMINANT, EUCLIDEAN, vector_extractor, vectors_in_words
from c2i.experiments.claims.plan import Plan
from c2i.experiments.claims.statements import CML, DENSE, HALF_GRAPH, LARGE_C, NO_CONTEXT, SMALL_C
from c2i.experiments.claims.verdicts import Trial, UntestableError
from c2i.experiments.comparison import Comparison, compare, joined
from c2i.experiments.paper_methods import MAIN
from c2i.experiments.splits import Protocol, measurable_classes
from c2i.features import DINOv2Vectors, PatchExtractor
from c2i.features.image_vectors import Components
from c2i.features.network import NetworkExtractor
from c2i.models import LC2IL1, LocalNBNN, TunedAnnotator
from c2i.models.training import evenly
from c2i.models.tuned_annotator import SCALES
from c2i.photos.collection import Collection
from c2i.runtime.progress import progress
from c2i.tagger.choices import AUTO, build_model
from c2i_core.folds import Split
from c2i_core.metric import ITML, ContextualMetric, DiscriminantMetric
from c2i_core.metric.graph import co_occurrence

# As multiples of the critical C. On MSRC the paper's ends, 0.001 and 10, are about 4 and 40,000.
_SMALL_C, _LARGE_C = 2, 10_000
_DENSER = 2.5  # The paper goes from a patch every 10 pixels to one every 4.
_DIMENSIONS = 100  # Of a network's vectors. It is the second paper's most.
_COMPARING_CLASSES = "LI2C", "NBNN kernel", "C2I, relative", "I2C, relative"
_P0 = ContextualMetric().threshold
_VOTERS = {"n_neighbors": (50, 20, 100, 10)}
_WITH_CONTEXT = {"scale": SCALES, "context_weight": (0.1, 0.03, 0.3, 1.0)}
NEEDS_TWO_CLASSES = "It takes at least two classes."


@dataclass(frozen=True)
class Trials:
    """Runs a plan on the patches of `extractor`, or without one on the photos' stored bags."""

    plan: Plan
    extractor: PatchExtractor | None
    resume: Path | None
    seed: int

    def matching(self) -> tuple[Trial, str]:
        """Run the first paper's methods and the tagger's model. Also say what their patches are."""
        protocol, seed = self.plan.matching, self.seed
        whole = _bags(protocol.photos, self.extractor)
        bags = paper_methods.with_distances(_sampled(whole, self.plan.max_patches), protocol.splits)
        methods = paper_methods.table_1(seed)
        del methods["Local NBNN, relative"]  # It is slow, and no claim is about it.
        if len(protocol.photos.classes) < 2:
            methods = {name: own for name, own in methods.items() if name not in _COMPARING_CLASSES}
        methods[SMALL_C] = LC2IL1(relative_C=_SMALL_C, random_state=seed)
        methods[LARGE_C] = LC2IL1(relative_C=_LARGE_C, tol=0.01, random_state=seed)
        taggers = build_model(AUTO, self.extractor, seed)
        methods[type(taggers).__name__] = taggers
        result = self._compare(methods, bags, protocol.photos, protocol.splits, costs=True)
        used, total = (np.mean([len(bag) for bag in own]) for own in (bags, whole))
        count = f"{used:.0f}" + (f" of the {total:.0f}" if round(used) < round(total) else "")
        words = f"{count} descriptors of a photo, in {bags[0].shape[1]} dimensions"
        return Trial(protocol.photos, result, single=self.plan.single), words

    def dense(self) -> Trial:
        """Run LC2I-L1 on the usual patches, and Local NBNN on a grid that is 2.5 times as fine."""
        photos, splits = self.plan.dense.photos, self.plan.dense.splits
        if not (step := getattr(self.extractor, "step", None)):
            raise UntestableError("These features have no grid that could be made denser.")
        if not measurable_classes(photos, splits[0]).any():
            raise UntestableError("The classes are too rare for the few photos of this test.")
        most = self.plan.max_patches
        finer = clone(self.extractor).set_params(step=max(1, round(step / _DENSER)))
        sides = [
            ({MAIN: LC2IL1(random_state=self.seed)}, self.extractor, most),
            ({DENSE: LocalNBNN(random_state=self.seed)}, finer, most and round(most * _DENSER**2)),
        ]
        results = [
            self._compare(method, _sampled(_bags(photos, extractor), count), photos, splits)
            for method, extractor, count in sides
        ]
        return Trial(photos, joined(results))

    def voting(self, n_tags: int) -> tuple[Trial, str]:
        """Run the annotator under each metric. Also say what its vectors are."""
        protocol = self.plan.voting
        if len(protocol.photos.classes) < 2:
            raise UntestableError(NEEDS_TWO_CLASSES)
        photos, results = protocol.photos, []
        has_context = all(len(_edges(photos[train])) for train, _ in protocol.splits)
        for train, test in progress(protocol.splits, "Splits"):
            # The reduction of the vectors is learned too, so each split has its own.
            extractor = self._vector_extractor(protocol)
            described = extractor.fit_transform(photos[train])
            vectors = np.zeros((len(photos), described.shape[1]))
            vectors[train], vectors[test] = described, extractor.transform(photos[test])
            methods = {
                name: TunedAnnotator(
                    metric=metric, grids=grids | _VOTERS, n_tags=n_tags, random_state=self.seed
                )
                for name, (metric, grids) in self._metrics(photos[train], has_context).items()
            }
            results.append(self._compare(methods, vectors, photos, [(train, test)]))
        return Trial(photos, joined(results), n_tags), vectors_in_words(extractor, vectors.shape[1])

    def _metrics(self, train: Collection, has_context: bool) -> dict[str, tuple[Any, dict]]:
        """Return each metric, and the values that it tries: four for each of its settings."""
        metrics: dict[str, tuple[Any, dict]] = {
            EUCLIDEAN: (None, {}),
            "ITML": (ITML(random_state=self.seed), {"slack": (0.03, 0.3, 0.003, 0.0003)}),
            CML: (ContextualMetric(), _WITH_CONTEXT if has_context else {"scale": SCALES}),
        }
        if has_context:
            stronger_half = float(np.nextafter(np.median(_edges(train)), 1))
            metrics[NO_CONTEXT] = ContextualMetric(context_weight=0), {"scale": SCALES}
            metrics[HALF_GRAPH] = ContextualMetric(threshold=stronger_half), _WITH_CONTEXT
        metrics[DISCRIMINANT] = DiscriminantMetric(), {"ridge": (0.003, 0.03, 0.3, 3.0)}
        return metrics

    def _vector_extractor(self, protocol: Protocol) -> Any:
        if self.extractor is None:
            return MeanDescriptor()
        if isinstance(self.extractor, NetworkExtractor):
            return DINOv2Vectors(patches=self.extractor, n_components=_DIMENSIONS)
        return vector_extractor(self.extractor, protocol.photos, self.seed)

    def _compare(
        self,
        methods: Mapping[str, Any],
        bags: Any,
        photos: Collection,
        splits: list[Split],
        *,
        costs: bool = False,
    ) -> Comparison:
        return compare(
            methods,
            bags,
            photos.labels,
            cv=splits,
            groups=photos.groups,
            known=photos.known,
            classes=photos.classes,
            costs=costs,
            resume=self.resume,
        )


class MeanDescriptor(BaseEstimator):
    """One vector for each stored bag: its mean, reduced as a network's vectors are."""

    def fit_transform(self, images: StoredBags) -> np.ndarray:
        self.components_ = Components.of(_means(images), _DIMENSIONS)
        return self.transform(images)

    def transform(self, images: StoredBags) -> np.ndarray:
        return self.components_.half_whitened(_means(images))


def _means(images: StoredBags) -> np.ndarray:
    return np.array([bag.mean(axis=0, dtype=float) for bag in images.bags])


def _bags(photos: Collection, extractor: PatchExtractor | None) -> list[np.ndarray]:
    return cast(StoredBags, photos).bags if extractor is None else extractor.transform(photos)


def _sampled(bags: list[np.ndarray], most: int | None) -> list[np.ndarray]:
    return [bag[evenly(len(bag), most)] for bag in bags]


def _edges(train: Collection) -> np.ndarray:
    """Return P(j | i) for each edge of the context graph."""
    shares = co_occurrence(train.labels, train.known)
    return shares[shares >= _P0]
