# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Annotation on Corel5k and MIRFlickr
#
# The notebook behind `docs/annotation-results.md`. Settings are chosen on folds of the training
# images, and the test images are then scored once.

# %% tags=["parameters"]
source = "corel5k"  # Or "mirflickr".

# %%
import numpy as np
import pandas as pd
from sklearn.base import clone

from benchmarks.annotation_search import ALTERNATING, NO_GRAPH, TUNED, Search, setting
from benchmarks.records import SEED, WORK, save
from c2i import load_dataset
from c2i.experiments.annotation import (
    CML,
    DISCRIMINANT,
    EUCLIDEAN,
    NO_CONTEXT,
    AnnotationTask,
    annotation_split,
)
from c2i.notebook.annotation_text import scores_table
from c2i.photos.collection import fingerprint
from c2i_core.metric import ContextualMetric, context_graph
from c2i_core.metric.contextual import relative_distances

photos = load_dataset(source, **({"words": 70} if source == "corel5k" else {}))
task = AnnotationTask.of(*annotation_split(photos, SEED), random_state=SEED)

# %% [markdown]
# The number of voters that suits the Euclidean baseline best serves for every method. The paper's
# methods run with the paper's settings too.

# %%
search = Search(task, WORK / f"annotation-{source}" / "parts")
methods = {
    EUCLIDEAN: search.euclidean,
    "ITML": search.best("ITML"),
    NO_CONTEXT: search.under(ContextualMetric(context_weight=0)),
    CML: search.under(ContextualMetric()),
    ALTERNATING: search.under(ContextualMetric(solver="alternating")),
    TUNED: search.best(TUNED),
    DISCRIMINANT: search.best(DISCRIMINANT),
}
methods[NO_GRAPH] = clone(methods[DISCRIMINANT]).set_params(metric__context_weight=0)
pd.DataFrame(search.trials)

# %%
result = task.compare(methods)
scores_table(result)

# %%
closed, exact = (result.annotators[method].metric_ for method in (CML, ALTERNATING))
facts = {
    "train": len(task.train),
    "test": len(task.test),
    "neighbours": context_graph(task.train.labels).sum(axis=1).mean(),
    "objective_closed": exact.history_[0],
    "objective_minimum": exact.history_[-1],
    "metric_distance": np.median(relative_distances(closed.metrics_, exact.metrics_)),
}
gains = {base: result.gains(base) for base in (EUCLIDEAN, "ITML", NO_CONTEXT, NO_GRAPH)}
tables = {
    "facts": pd.DataFrame([facts]),
    "validation": pd.DataFrame(search.trials),
    "test": result.summary.assign(setting=list(map(setting, methods.values()))).reset_index(),
    "gains": pd.concat(gains, names=["baseline"]).reset_index(),
}
save(f"annotation-{source}", tables, fingerprint(photos))
tables["facts"]
