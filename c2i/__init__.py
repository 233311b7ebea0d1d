"""Multi-label image tagging with class-to-image distances."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from c2i_core import __version__ as __version__

if TYPE_CHECKING:
    from c2i.datasets import Collection, load_dataset, read_collection
    from c2i.experiments import compare
    from c2i.review import Review
    from c2i.runtime.cluster import on_cluster
    from c2i.tagger import Tagger

__all__ = [
    "Collection",
    "Review",
    "Tagger",
    "compare",
    "load_dataset",
    "on_cluster",
    "read_collection",
]

_HOMES = {
    "Collection": "datasets",
    "load_dataset": "datasets",
    "read_collection": "datasets",
    "compare": "experiments",
    "on_cluster": "runtime.cluster",
    "Review": "review",
    "Tagger": "tagger",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `c2i --help` does not wait for scikit-learn.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
