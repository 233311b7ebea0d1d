"""Splits, comparisons, the papers' protocols, and the studies that the notebooks run."""

from c2i.experiments import paper_methods, published
from c2i.experiments.annotation import (
    AnnotationTask,
    MetricComparison,
    annotation_split,
    compare_metrics,
)
from c2i.experiments.claims.study import ClaimStudy, check_claims
from c2i.experiments.comparison import Comparison, compare
from c2i.experiments.crowded_images import crowding
from c2i.experiments.curation import CurationStudy
from c2i.experiments.explanation_checks import deletion_test, pointing_game, weight_on_object
from c2i.experiments.splits import (
    chance_map,
    missing_classes,
    paper_protocol,
    split_indices,
    split_photos,
)
from c2i.experiments.sweeps import Sweep, sweep
from c2i.experiments.weights import Setting, WeightStudy, sweep_C, trace

__all__ = [
    "AnnotationTask",
    "ClaimStudy",
    "Comparison",
    "CurationStudy",
    "MetricComparison",
    "Setting",
    "Sweep",
    "WeightStudy",
    "annotation_split",
    "chance_map",
    "check_claims",
    "compare",
    "compare_metrics",
    "crowding",
    "deletion_test",
    "missing_classes",
    "paper_methods",
    "paper_protocol",
    "pointing_game",
    "published",
    "split_indices",
    "split_photos",
    "sweep",
    "sweep_C",
    "trace",
    "weight_on_object",
]
