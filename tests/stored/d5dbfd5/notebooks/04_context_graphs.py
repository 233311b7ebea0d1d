# ---
# jupyter:
#   jupytext:
#     cell_metadata_filter: tags,-all
#     formats: ipynb,py:percent
#     notebook_metadata_filter: -jupytext.text_representation.jupytext_version
#     text_representation:
#       extension: .py
#       format_name: percent
#       format_version: '1.3'
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 4. Context graphs and contextual metrics
#
# To tag a photo, look at its nearest training photos and let them vote. But near in what sense?
# Colour says much about *sunset* and little about *car*, so Liu, Zhou, Xiang and Zheng (*Learning
# Contextual Metrics for Automatic Image Annotation*) learn a **metric** $M_i$ for each class,
#
# $$d_i(x, z) = \sqrt{(x - z)^\top M_i \, (x - z)},$$
#
# and ask classes that appear together to have similar ones. Does that **context** help?

# %% tags=["parameters"]
source = "scenes"  # The built-in synthetic set, "corel5k", "mirflickr", or a folder of photos.
labels = None  # For a folder: its labels, if they are not found in it.
group_by = None  # "folder", "time" or a column: related photos stay on one side of a split.
gap = 60.0  # For "time": the pause in seconds that ends a group.
vectors = "paper"  # Or "dinov2", which needs that extra.
label = None  # The class to look at closely. None picks one.
n_classes = 70  # Only this many of the commonest classes are used, as in the paper.
n_tags = None  # Tags per image. None takes the paper's number, or the usual number of labels.
context_weight = 0.1  # λ. This and the next two are where the widget starts.
threshold = 0.1  # P0.
dissimilar_weight = 0  # γd.
random_state = 0

# %%
import numpy as np
import pandas as pd
from c2i_core.datasets.collection import commonest_classes
from c2i_core.datasets.named import open_source
from c2i_core.experiments.annotation import CML, DISCRIMINANT, EUCLIDEAN, NO_CONTEXT
from c2i_core.experiments.annotation_task import AnnotationTask, annotation_split
from c2i_core.workbook import annotation_plots, annotation_text, graph_plots, widgets
from c2i_core.workbook.examples import describe, example_class, example_photo
from c2i_core.workbook.settings import check_parameters
from c2i_core.workbook.text import say, table

from c2i_core.metric import ContextualMetric, context_graph
from c2i_core.metric.contextual import relative_distances

check_parameters(globals())

# %% [markdown]
# ## One vector per image
#
# There are no patches here. An image is its Gist, three colour histograms and a bag of SIFT words,
# each reduced by PCA. With `vectors = "dinov2"` it is a pretrained network's vector instead.

# %%
origin = {"source": source, "labels": labels, "group_by": group_by, "gap": gap}
photos = open_source(**origin)
train, test = annotation_split(photos, random_state, n_classes)
photos = commonest_classes(photos, n_classes)
label = example_class(train, test, label)
task = AnnotationTask.of(train, test, vectors=vectors, n_tags=n_tags, random_state=random_state)
X, Y = task.train.features, task.train.labels
say(
    describe(photos),
    f"{len(train)} images train and {len(test)} test. Each becomes {X.shape[1]} numbers,",
    f"and is given {task.n_tags} tags.",
)

# %% [markdown]
# ## The context graph
#
# Class $j$ is a **neighbour** of class $i$ when at least a tenth of $i$'s images also show $j$
# (Eq. 9). The graph is directed: most pictures of a jet have sky, but few skies have a jet.


# %%
def is_neighbour(i: int, j: int) -> bool:
    shows_j = Y[Y[:, i] & train.known[:, j], j]
    return i != j and shows_j.sum() / max(1, len(shows_j)) >= 0.1


graph = context_graph(Y, known=train.known)
print("as defined:", all(graph[i, j] == is_neighbour(i, j) for i, j in np.ndindex(graph.shape)))
print(f"neighbours per class: {graph.sum(axis=1).mean():.2f}")

# %%
graph_plots.whole_graph(train)

# %%
graph_plots.around_class(train, label)

# %% [markdown]
# ## From pairs to a closed form
#
# The loss asks the pairs of a class's images to be close (Eq. 4). Half the mean of
# $(x - z)(x - z)^\top$ over those pairs is just the class's covariance $\Sigma_i$, so no pair has
# to be listed. Without context, the best metric is $(I + \Sigma_i)^{-1}$: it shrinks the directions
# in which the class varies.

# %%
column = train.classes.index(label)
alone = ContextualMetric(context_weight=0).fit(X, Y, known=train.known).metrics_[column]
members = X[Y[:, column]]
covariance = np.cov(members.T) if len(members) > 1 else 0
print("equal:", np.allclose(alone, np.linalg.inv(np.eye(X.shape[1]) + covariance)))

# %% [markdown]
# With a weight $\lambda$ on context, each $M_i^{-1}$ also grows towards its neighbours' means and
# is averaged with their $M_j^{-1}$ (Eq. 22). The paper derives this from a gradient that leaves out
# the terms in which class $i$ is *someone else's* neighbour, so it is not the minimum of the
# objective, Eq. 17. The alternating solver keeps those terms. How far apart are the two?

# %% tags=["nbval-ignore-output"]
rows = {}
for weight in 0.01, 0.1, 1.0:
    closed, exact = (
        ContextualMetric(context_weight=weight, solver=solver).fit(X, Y, known=train.known)
        for solver in ("closed-form", "alternating")
    )
    distance = np.median(relative_distances(closed.metrics_, exact.metrics_))
    rows[f"λ = {weight:g}"] = [exact.history_[0], exact.history_[-1], distance]
columns = ["Eq. 17, closed form", "Eq. 17, minimum", "median difference in M"]
table(pd.DataFrame(rows, columns).T, dict(zip(columns, [".1f", ".1f", ".1%"], strict=True)))

# %% [markdown]
# ## What a metric does to a neighbourhood
#
# The paper's metric ignores where most other images lie. The **discriminant** metric, which is not
# in the paper, looks at them: it stretches the direction that best tells the class from the
# rest, and a little of every other class's, so its context is the whole vocabulary.
#
# Each ellipse joins points that are equally far from the class's mean. A metric cares little about
# an ellipse's long axis, and much about its short one.

# %%
result = task.compare()
shown = {name: result.annotators[name] for name in (EUCLIDEAN, CML, DISCRIMINANT)}
annotation_plots.ellipses(task, shown, label)

# %% [markdown]
# The same in photos: a test photo of the class on the left, then its nearest training photos. Those
# with the class are framed in light blue.

# %%
photo = example_photo(test, label)
annotation_plots.retrieved(task, shown, photo, label)

# %% [markdown]
# ## Annotation
#
# A neighbour's weight falls as $\exp(-w_i \, d_i)$, with a decay $w_i$ learned for each class, and
# a class's probability is the weight of the neighbours that have it (Eqs. 23 and 24). The likeliest
# classes become the tags. These come from the paper's metric.

# %%
annotation_plots.annotated(task, result.annotators[CML])

# %% [markdown]
# Every tag can therefore name the training photos that voted for it.

# %%
annotation_plots.voters(task, result.annotators[CML], photo)

# %% [markdown]
# ## The paper's Figs. 2 and 3
#
# Precision and recall are averaged over classes, and F1 is their harmonic mean. N+ counts the
# classes that were recalled at least once. ITML is the paper's baseline among learned metrics.

# %%
annotation_plots.score_bars(result.summary)

# %% [markdown]
# ## The paper's Table 1
#
# The intervals above are wide, partly because some test images are easy for every metric and some
# hard. A *paired* interval resamples the same images for both sides, so that part cancels.

# %%
annotation_text.scores_table(result)

# %% tags=["nbval-ignore-output"]
say(
    annotation_text.verdict(result, CML, NO_CONTEXT),
    annotation_text.verdict(result, CML, EUCLIDEAN),
    annotation_text.verdict(result, DISCRIMINANT, EUCLIDEAN),
)

# %% [markdown]
# ## A sweep of λ
#
# Choosing λ is tuning, so it is scored on three folds of the *training* images. The folds share
# the vocabulary and the PCA, which see no labels.

# %%
metrics = {f"{w:g}": ContextualMetric(context_weight=w) for w in (0, 0.01, 0.03, 0.1, 0.3, 1, 3)}
annotation_plots.context_sweep(task.cross_validate({EUCLIDEAN: None, **metrics}, 3), EUCLIDEAN)

# %% [markdown]
# ## Try it
#
# $P_0$ is the share from which a class counts as a neighbour, and $\gamma_d$ weighs a push away
# from the images without the class. Too large a push leaves no valid metric, and the widget then
# says how far it may go. F1 is measured on a quarter of the training images. *Save settings* writes
# a parameter file for `c2i report -f` or `papermill -f`.

# %%
start = ContextualMetric(
    context_weight=context_weight, threshold=threshold, dissimilar_weight=dissimilar_weight
)
shared = origin | {"vectors": vectors, "n_classes": n_classes}
widgets.context_panel(task, label, start, shared | {"n_tags": n_tags, "random_state": random_state})

# %% [markdown]
# ## Summary
#
# - The context graph comes from label counts alone, and it is directed.
# - The paper's metric costs one covariance per class and one small linear system. Its closed form
#   is near the minimum of its objective, but not at it.
# - Differences between metrics can be smaller than the noise of a test set, so read the paired
#   intervals before the bars.
# - The synthetic scenes only show the workings. For the paper's experiment set
#   `source = "corel5k"`; `docs/annotation-results.md` says which claims hold there.
