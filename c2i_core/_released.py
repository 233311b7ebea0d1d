"""RELEASED IMPORTS ONLY. No code of ours but `c2i_core/__init__.py` may import this module.

The first release kept the whole workbook in `c2i_core`. Programs and notebooks that were written
against it find each module and name in its new home, which is imported only when it is asked for.
"""

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

# From a released module to the present one. A package's entry serves for its modules too.
MODULES = {
    "datasets": "c2i.datasets",
    "datasets.labels": "c2i.labels",
    "datasets.corel": "c2i.datasets.named_sets.corel",
    "datasets.locations": "c2i.datasets.named_sets.locations",
    "datasets.mirflickr": "c2i.datasets.named_sets.mirflickr",
    "datasets.msrc": "c2i.datasets.named_sets.msrc",
    "datasets.scenes": "c2i.datasets.named_sets.scenes",
    "datasets.voc": "c2i.datasets.named_sets.voc",
    "experiments": "c2i.experiments",
    "experiments.comparing": "c2i.experiments.comparison",
    "experiments.crowding": "c2i.experiments.crowded_images",
    "experiments.evidence": "c2i.experiments.on_object",
    "experiments.held_out": "c2i.tagger.evaluation",
    "features": "c2i.features",
    "models": "c2i.models",
    "models.itml": "c2i_core.metric.itml",
    "store": "c2i.runtime",
    "store.table": "c2i.runtime.pair_table",
    "tagger": "c2i.tagger",
    "workbook": "c2i.notebook",
    "workbook.annotation_plots": "c2i.plots.annotation_plots",
    "workbook.charts": "c2i.plots.charts",
    "workbook.cli": "c2i.cli.commands",
    "workbook.figure": "c2i.plots.figure",
    "workbook.graph_plots": "c2i.plots.graph_plots",
    "workbook.match_plots": "c2i.plots.match_plots",
    "workbook.paper_charts": "c2i.plots.paper_charts",
    "workbook.paper_tables": "c2i.plots.paper_tables",
    "workbook.photo_plots": "c2i.plots.photo_plots",
    "workbook.plots": "c2i.plots",
    "workbook.report": "c2i.report",
    "workbook.tagging": "c2i.tagger.tagging",
    "workbook.widgets": "c2i.widgets",
}
# The names that were changed, or did not move with their module.
NAMES = {
    "experiments.held_out:HeldOut": "c2i.tagger:Tagger.evaluate",
    "experiments.splits:held_out_split": "c2i.experiments:split_indices",
    "experiments.splits:hold_out": "c2i.experiments:split_photos",
    "store.table:uncached": "c2i.runtime.context:uncached",
    "workbook.training:check_destination": "c2i.tagger:check_destination",
}
_TOP_LEVEL = ["Collection", "Tagger", "compare", "load_dataset", "on_cluster", "read_collection"]
_PREFIX = "c2i_core."


def forward(package: str) -> Callable[[str], Any]:
    """Make the released modules importable, and return the package's own `__getattr__`."""
    sys.meta_path.insert(0, _ReleasedModules())

    def top_level(name: str) -> Any:
        if name == "__all__":
            return list(_TOP_LEVEL)
        if name in _TOP_LEVEL:
            return resolve_name(f"c2i:{name}")
        if name in MODULES:
            return import_module(f"{package}.{name}")
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return top_level


def _home(released: str) -> str | None:
    """The present module for a released one, by the longest entry that its name starts with."""
    parts = released.split(".")
    for length in range(len(parts), 0, -1):
        if home := MODULES.get(".".join(parts[:length])):
            return ".".join([home, *parts[length:]])
    return None


class _ReleasedModules(MetaPathFinder, Loader):
    """Imports each released module as an empty one that looks every name up in its new home."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        home = _home(name.removeprefix(_PREFIX)) if name.startswith(_PREFIX) else None
        if home is None or find_spec(home) is None:
            return None
        return ModuleSpec(name, self, is_package=True)

    def exec_module(self, module: ModuleType) -> None:
        released = module.__name__.removeprefix(_PREFIX)
        home = import_module(str(_home(released)))

        def look_up(name: str) -> Any:
            if moved := NAMES.get(f"{released}:{name}"):
                return resolve_name(moved)
            is_module = isinstance(getattr(home, name, None), ModuleType)
            if f"{released}.{name}" in MODULES or (is_module and hasattr(home, "__path__")):
                return import_module(f"{module.__name__}.{name}")
            return getattr(home, name)

        vars(module).update(__getattr__=look_up, __dir__=lambda: dir(home), __doc__=home.__doc__)
