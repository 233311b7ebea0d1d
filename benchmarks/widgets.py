"""How long each widget takes from a change to its new picture, with a warm cache."""

import time
from collections.abc import Callable, Iterator
from functools import partial

import pandas as pd

from benchmarks.records import SEED, save
from c2i import Tagger, load_dataset, widgets
from c2i.datasets import Collection
from c2i.experiments.annotation import AnnotationTask
from c2i.experiments.curation import CurationStudy
from c2i.experiments.splits import quarter_split
from c2i.experiments.weights import Setting, WeightStudy
from c2i.features import Classic
from c2i.models import C2I, I2C
from c2i.notebook.examples import example_class
from c2i.photos.collection import fingerprint
from c2i.widgets.panel import Panel
from c2i_core.metric import ContextualMetric

_CHANGES_PER_CONTROL = 8


def run() -> None:
    rows = []
    for source in "scenes", "msrc":
        photos = load_dataset(source)
        for name, panel in panels(photos).items():
            seconds = pd.Series([_until_redrawn(panel, change) for change in _changes(panel)])
            facts = {"changes": len(seconds), "median": seconds.median(), "slowest": seconds.max()}
            rows.append({"source": source, "widget": name, **facts})
    save("widgets", {"redraws": pd.DataFrame(rows)}, fingerprint(photos))


def panels(photos: Collection) -> dict[str, Panel]:
    train, test = (photos[part] for part in quarter_split(photos, SEED))
    label = example_class(train, test)
    taggers = {
        kind.__name__: Tagger(features="sift", model=kind(patches_per_image=100), calibrate=False)
        for kind in (I2C, C2I)
    }
    fitted = {name: tagger.fit(train) for name, tagger in taggers.items()}
    study, task = WeightStudy(train, patches_per_image=100), AnnotationTask.of(train, test)
    return {
        "Matches": widgets.matches_panel(fitted, test, 0, label),
        "Weights": widgets.weights_panel(study, label, Setting(10, 0, "exact"), {}),
        "Striking": widgets.curation_panel(CurationStudy(train, Classic()), label, [], {}),
        "Context": widgets.context_panel(task, label, ContextualMetric(), {}),
    }


def _changes(panel: Panel) -> Iterator[Callable[[], None]]:
    """Each control runs through its range, and then goes back."""
    for control in panel.controls.values():
        name = "index" if hasattr(control, "options") else "value"
        count = len(control.options) if name == "index" else getattr(control, "max", -1) + 1
        start = getattr(control, name)
        for position in range(0, count, max(1, count // _CHANGES_PER_CONTROL)):
            if position != getattr(control, name):
                yield partial(setattr, control, name, position)
        setattr(control, name, start)
    if strike := panel.buttons.get("Strike out and refit"):
        for position in range(_CHANGES_PER_CONTROL):
            panel.controls["label"].index = position
            yield strike.click


def _until_redrawn(panel: Panel, change: Callable[[], None]) -> float:
    """A setting that is refused draws nothing, and counts until its message shows."""
    times: list[float] = []

    def note(_: object) -> None:
        times.append(time.perf_counter())

    panel.picture.observe(note, "value")
    started = time.perf_counter()
    change()
    panel.picture.unobserve(note, "value")
    return [*times, time.perf_counter()][0] - started
