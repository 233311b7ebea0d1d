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
# **Does it help a metric to know which classes go together?** This is the second paper.
#
# To tag a photo, look at its nearest training photos and let them vote. But near in what sense?
# Colour says much about *sunset* and little about *car*, so Liu, Zhou, Xiang and Zheng (*Learning
# Contextual Metrics for Automatic Image Annotation*) learn a **metric** $M_i$ for each class,
#
# $$d_i(x, z) = \sqrt{(x - z)^\top M_i \, (x - z)},$$
#
# and ask classes that appear together to have similar ones. That is the **context**.
#
# ## A toy
#
# An image is a point with a colour and a texture. Two sunsets have the same colour, and very
# different textures: their variances are 0 and 18. Without context, the paper's metric divides
# each squared difference by 1 plus that variance.

# %%
import numpy as np

from c2i.plots import toys

toy_images, toy_sunsets = np.array([[2, 1], [2, 7], [4, 4], [5, 6]]), [True, True, False, False]
toy_new = np.array([2, 4])
toy_M = np.linalg.inv(np.eye(2) + np.cov(toy_images[toy_sunsets].T))


def distance(gaps: np.ndarray, M: np.ndarray) -> np.ndarray:
    return np.sqrt((gaps @ M * gaps).sum(axis=1))


toy_methods = {
    "Euclidean distance from the star": lambda x: distance(x - toy_new, np.eye(2)),
    "Under the metric of “sunset”": lambda x: distance(x - toy_new, toy_M),
}
toys.scores(toy_images, toy_sunsets, toy_methods, ("colour", "texture"), new={"new": toy_new})

# %% [markdown]
# The new image has a sunset's colour, yet its nearest neighbour is no sunset. Under the metric, a
# difference of 3 in texture counts only $3 / \sqrt{19} = 0.69$, and both sunsets come first.
#
# ## One vector per image
#
# There are no patches here. An image is its Gist, three colour histograms and a bag of SIFT words,
# each reduced by PCA. With `features = "dinov2"` it is a pretrained network's vector instead.

# %% tags=["parameters"]
source = "scenes"  # The built-in synthetic set, "corel5k", "mirflickr", or a folder of photos.
labels = None  # For a folder: its labels, if they are not found in it.
group_by = None  # "folder", "time" or a column: related photos stay on one side of a split.
gap = 60.0  # For "time": the pause in seconds that ends a group.
features = "sift"  # The paper's. Or "auto" for the tagger's, "dinov2", "classic" or "hf:NAME".
vectors = None  # "paper" or "dinov2": build the vectors on those, whatever `features` says.
label = None  # The class to look at closely. None picks one.
n_classes = 70  # Only this many of the commonest classes are used, as in the paper.
n_tags = None  # Tags per image. None takes the paper's number, or the usual number of labels.
context_weight = 0.1  # λ. This and the next two are where the widget starts.
threshold = 0.1  # P0.
dissimilar_weight = 0  # γd.
scale = None  # The vectors' variance per dimension, for CML. None chooses it on training folds.
out = None  # A folder for the results.

# How to read the labels, where that is not plain.
image_column = None
tags_column = None
separator = None  # What separates the tags in a cell.
classes = None  # The only classes to keep.
missing = None  # "unknown" or "absent": what it means if the labels say nothing.

random_state = 0

# %%
from c2i.notebook.parameters import checked_parameters, origin_of

# Refuse a wrong parameter, and turn text from papermill, such as "1e-2", into a value.
parameters = "origin features vectors label n_classes n_tags context_weight threshold"
parameters += " dissimilar_weight scale out random_state"
globals().update(checked_parameters(globals(), parameters))

# %%
from c2i.datasets import open_source
from c2i.experiments import AnnotationTask, annotation_split, missing_classes
from c2i.notebook import configured_features, describe, example_class, say

origin = origin_of(globals())
photos = open_source(**origin)
train, test = annotation_split(photos, random_state, n_classes)
built_on = vectors or configured_features(features, {}, photos)
task = AnnotationTask.of(train, test, vectors=built_on, n_tags=n_tags, random_state=random_state)
X, Y = task.train.features.astype(float), train.labels  # Images × dimensions, and × classes.
label = example_class(train, test, label)
say(
    describe(photos),
    f"{len(train.classes)} classes are used. {len(train)} images train and {len(test)} test.",
    f"Each becomes {X.shape[1]} numbers, and is given its top {task.n_tags} of the tags.",
    *missing_classes(train, test),
    f"The class to follow is “{label}”.",
)

# %% [markdown]
# ## The context graph
#
# Class $j$ is a **neighbour** of class $i$ when at least a tenth of $i$'s images also show $j$
# (Eq. 9). The graph is directed: most pictures of a jet have sky, but few skies have a jet.

# %%
from c2i.notebook import assert_equal
from c2i_core.metric import context_graph


def is_neighbour(i: int, j: int) -> bool:
    shows_j = Y[Y[:, i], j]
    return i != j and shows_j.sum() / max(1, len(shows_j)) >= 0.1


graph = context_graph(Y)
by_hand = [[is_neighbour(i, j) for j in range(len(graph))] for i in range(len(graph))]
assert_equal("equal to context_graph", by_hand, graph)
print(f"neighbours per class: {graph.sum(axis=1).mean():.2f}")

# %% [markdown]
# Arrows to all neighbours would hide each other, so the drawing has only each class's strongest.
# Classes that go together share a colour. The matrix below it has every edge: a row holds one
# class's neighbours, and a full column is a class that comes with nearly everything.

# %%
from c2i.plots import annotation_plots, graph_plots

graph_plots.whole_graph(train)

# %%
graph_plots.neighbour_matrix(train)

# %%
graph_plots.around_class(train, label)

# %% [markdown]
# ## The metrics, by hand
#
# The loss asks the pairs of a class's images to be close (Eq. 4). Half the mean of
# $(x - z)(x - z)^\top$ over those pairs is just the class's covariance $\Sigma_i$, so no pair has
# to be listed. Without context, the best metric is the toy's, $(I + \Sigma_i)^{-1}$: it shrinks the
# directions in which the class varies.
#
# With a weight $\lambda$ on context, it also shrinks the directions from its mean $\mu_i$ towards
# its neighbours' means (Eq. 20), and is blended with their metrics (Eqs. 21 and 22). $N$ is the
# graph as a matrix, and class $i$ has $n_i$ neighbours.
#
# $$\tilde Y_i = I + \Sigma_i + \frac\lambda2 \sum_j N_{ij} (\mu_i - \mu_j)(\mu_i - \mu_j)^\top$$
#
# $$\tilde H = \Big(\mathrm{diag}\big(1 + \tfrac\lambda2 n_i\big) - \tfrac\lambda2 N\Big)^{-1}
# \qquad M_i = \Big(\sum_j \tilde H_{ij} \, \tilde Y_j\Big)^{-1}$$


# %%
def eq_22(graph: np.ndarray, weight: float) -> np.ndarray:
    means = Y.T @ X / np.maximum(Y.sum(axis=0), 1)[:, None]
    targets = []
    for i, members in enumerate(Y.T):
        covariance = np.cov(X[members].T) if members.sum() > 1 else 0
        gaps = means[i] - means[graph[i]]
        targets.append(np.eye(X.shape[1]) + covariance + weight / 2 * gaps.T @ gaps)  # Eq. 20
    H = np.linalg.inv(np.diag(1 + weight / 2 * graph.sum(axis=1)) - weight / 2 * graph)  # Eq. 21
    return np.linalg.inv(np.tensordot(H, targets, axes=1))  # Eq. 22


M = eq_22(graph, 0.1)
print("classes × dimensions × dimensions:", M.shape)

# %% [markdown]
# The library has this as a function of any graph, and as an estimator that builds the graph itself.

# %%
from c2i_core.metric import ContextualMetric, contextual_metrics

from_function = contextual_metrics(X, Y, graph, context_weight=0.1)
from_estimator = ContextualMetric(context_weight=0.1).fit(X, Y).metrics_
assert_equal("equal to contextual_metrics", M, from_function)
assert_equal("equal to ContextualMetric", M, from_estimator)

# %% [markdown]
# The paper derives Eq. 22 from a gradient that leaves out the terms in which class $i$ is *someone
# else's* neighbour, so it is not the minimum of the objective, Eq. 17. The alternating solver
# starts from it and keeps those terms. How far apart are the two?

# %% tags=["nbval-ignore-output"]
import pandas as pd

from c2i.notebook import table

rows = {}
for weight in 0.01, 0.1, 1.0:
    exact = ContextualMetric(context_weight=weight, solver="alternating").fit(X, Y)
    differences = np.linalg.norm(eq_22(graph, weight) - exact.metrics_, axis=(1, 2))
    relative = differences / np.linalg.norm(exact.metrics_, axis=(1, 2))
    rows[f"λ = {weight:g}"] = [exact.history_[0], exact.history_[-1], np.median(relative)]
formats = {"Eq. 17, closed form": ".1f", "Eq. 17, minimum": ".1f", "median difference in M": ".1%"}
table(pd.DataFrame(rows, list(formats)).T, formats, task.basis.caption)

# %% [markdown]
# ## The vote, by hand
#
# To score an image $x$ for class $i$, each training image $k$ votes for the class if it has it, and
# against it otherwise. Its weight falls with its distance, at a **decay** $w_i$ (Eqs. 23 and 24):
#
# $$p_i(x) = \sum_k \pi_k \, y_{ik} \qquad
# \pi_k = \frac{\exp(-w_i \, d_i(x, x_k))}{\sum_l \exp(-w_i \, d_i(x, x_l))}$$
#
# An image votes $1 - \varepsilon$ or $\varepsilon$ for $y_{ik}$, so that no probability is exactly
# 0 or 1.

# %%
from c2i.notebook import one_class

taught = one_class(train, label)
voters, has_class, class_metric = X[taught.rows], taught.relevant, M[taught.column]


def eq_23(distances: np.ndarray, decay: float, epsilon: float = 1e-5) -> float:
    weights = np.exp(-decay * (distances - distances.min()))  # The shift cancels in the ratio.
    return weights @ np.where(has_class, 1 - epsilon, epsilon) / weights.sum()


# %% [markdown]
# `Annotator` learns the decay: it takes the one under which the training images best predict each
# other's labels. We borrow that number, and compare the probabilities of the test images.

# %%
from c2i.models import Annotator
from c2i_core.metric import vote

annotator = Annotator(metric=class_metric, n_neighbors=None).fit(voters, has_class[:, None])
decay = annotator.decays_[0]
queries = task.test.features[:100]
distances = np.array([distance(voters - x, class_metric) for x in queries])
probabilities = [eq_23(row, decay) for row in distances]

from_annotator = annotator.predict_proba(queries)[:, 0]
print(f"decay: {decay:.2f}")
assert_equal("equal to vote", probabilities, vote(distances, has_class, decay))
assert_equal("equal to Annotator", probabilities, from_annotator, rtol=1e-3)

# %% [markdown]
# ## The scale of the vectors
#
# Eq. 20 adds a covariance to the identity, so the vectors' **scale**, their mean variance per
# dimension, decides how much is learned. The paper does not say what its own was. Small vectors
# leave every metric at the identity, and CML then cannot differ from Euclidean distance. Large ones
# whiten each class, noise and all. A fair test therefore tunes the scale, on folds of the training
# images, and says how far from the identity the metrics ended.

# %%
from IPython.display import display

from c2i_core.metric import distance_from_identity

chosen_scale = scale or task.best_scale(ContextualMetric())
rows = {}
for variance in 0.004, 0.04, 0.2, 1, 5:
    scaled = ContextualMetric(scale=variance).fit(X, Y).metrics_
    rows[f"{variance:g}"] = np.median(distance_from_identity(scaled))
by_scale = pd.Series(rows, name="distance from the identity").rename_axis("scale")
display(table(by_scale.to_frame(), ".0%", task.basis.caption))
say(f"From here on the scale is {chosen_scale:#.2g}.")

# %% [markdown]
# ## What a metric does to a neighbourhood
#
# The paper's metric ignores where most other images lie. The **discriminant** metric, which is not
# in the paper, looks at them: it stretches the direction that best tells the class from the
# rest, and a little of every other class's, so its context is the whole vocabulary.
#
# From here on the library does the work. `task.compare` fits an `Annotator` under each metric, with
# its default of only the nearest images as voters. ITML is the paper's baseline among learned
# metrics, and CML is Eq. 22.
#
# Each ellipse joins points that are equally far from the class's mean. A metric cares little about
# an ellipse's long axis, and much about its short one.

# %%
from c2i_core.metric import ITML, DiscriminantMetric

metrics = {
    "Euclidean": None,
    "ITML": ITML(random_state=random_state),
    "CML, λ = 0": ContextualMetric(context_weight=0, scale=chosen_scale),
    "CML, λ = 0.1": ContextualMetric(context_weight=0.1, scale=chosen_scale),
    "Discriminant": DiscriminantMetric(),
}
result = task.compare(metrics)
shown = {name: result.annotators[name] for name in ("Euclidean", "CML, λ = 0.1", "Discriminant")}
annotation_plots.ellipses(task, shown, label)

# %% [markdown]
# The same in photos: a test photo of the class on the left, then its nearest training photos. Those
# with the class are framed in light blue.

# %%
from c2i.notebook import example_photo

photo = example_photo(test, label)
annotation_plots.retrieved(task, shown, photo, label)

# %% [markdown]
# ## Annotation
#
# Every class holds such a vote, and an image's likeliest classes become its tags. These come from
# the paper's metric.

# %%
annotation_plots.annotated(task, result.annotators["CML, λ = 0.1"])

# %% [markdown]
# Every tag can therefore name the training photos that voted for it.

# %%
annotation_plots.voters(task, result.annotators["CML, λ = 0.1"], photo)

# %% [markdown]
# ## The paper's Figs. 2 and 3
#
# Precision and recall are averaged over classes, and F1 is their harmonic mean. N+ counts the
# classes that were recalled at least once.

# %%
from c2i.plots.figure import captioned

bars = captioned(annotation_plots.score_bars(result.summary), task.basis.caption)
bars

# %% [markdown]
# ## The paper's Table 1
#
# The intervals above are wide, partly because some test images are easy for every metric and some
# hard. A *paired* interval resamples the same images for both sides, so that part cancels.

# %%
from c2i.notebook import annotation_text

annotation_text.scores_table(result)

# %% tags=["nbval-ignore-output"]
display(say(annotation_text.verdict(result, "CML, λ = 0.1", "CML, λ = 0")))
annotation_text.differences(result.differences())

# %% [markdown]
# `export` writes the table as CSV and LaTeX, with every test image's scores and tags.

# %%
from pathlib import Path

from c2i.notebook import saved_in

folder = Path(out).expanduser() if out else None
if folder:
    result.export(folder / "metrics", image_names=test.paths)
    bars.save(folder / "metrics" / "summary.pdf")
say(saved_in(folder))

# %% [markdown]
# ## A sweep of λ
#
# Choosing λ is tuning, so it is scored on three folds of the *training* images. The folds share
# the vocabulary and the PCA, which see no labels.

# %%
lambdas = 0, 0.01, 0.03, 0.1, 0.3, 1, 3
swept = {f"{w:g}": ContextualMetric(context_weight=w, scale=chosen_scale) for w in lambdas}
folds = task.cross_validate({"Euclidean": None, **swept}, 3)
annotation_plots.context_sweep(folds, "Euclidean")

# %% [markdown]
# ## Move the settings
#
# $P_0$ is the share from which a class counts as a neighbour, and $\gamma_d$ weighs a push away
# from the images without the class. Too large a push leaves no valid metric, and the widget then
# says how far it may go. F1 is measured on a quarter of the training images. *Save settings* writes
# a parameter file for `c2i report -f` or `papermill -f`, and *Load* reads it back.

# %% tags=["nbval-ignore-output"]
from c2i import widgets
from c2i.notebook import basis

start = ContextualMetric(context_weight=context_weight, threshold=threshold, scale=chosen_scale)
start.set_params(dissimilar_weight=dissimilar_weight)
shared = {"paper_features": basis(photos, features).features, "vectors": vectors}
shared |= {"n_classes": n_classes, "n_tags": n_tags, "random_state": random_state}
widgets.context_panel(task, label, start, origin | shared)

# %% [markdown]
# ## Summary
#
# - The context graph comes from label counts alone, and it is directed.
# - The paper's metric costs one covariance per class and one small linear system. Its closed form
#   is near the minimum of its objective, but not at it.
# - Differences between metrics can be smaller than the noise of a test set, so read the paired
#   intervals before the bars.
# - The synthetic scenes only show the workings. [The claims notebook](claims.ipynb) tunes every
#   metric with the same care, and says which of the paper's claims hold on any data.

# %% [markdown]
# ## Exercises
#
# Edit a cell and run it again, or add one. Each solution runs in a new cell below the lesson, and
# its assertions hold for the default parameters.

# %% [markdown]
# **1.** Does it matter *which* classes are neighbours? `task.compare` also takes matrices as a
# metric. Compare `eq_22(graph, 0.1)` with the same for the opposite graph, which joins the classes
# that do not go together.
#
# <details><summary>Solution</summary>
#
# Not on the scenes: the right graph has no measurable lead over the opposite one.
#
# ```python
# opposite = ~graph & ~np.eye(len(graph), dtype=bool)
# by_graph = task.compare({"Right": eq_22(graph, 0.1), "Opposite": eq_22(opposite, 0.1)})
# gain, low, high = by_graph.gains("Right").loc["Opposite"]
# print(f"F1 differs by {gain:+.3f} ({low:+.3f} to {high:+.3f})")
# assert high > 0
# ```
#
# </details>

# %% [markdown]
# **2.** Call `eq_23(distances[0], decay=0)`, and then with `decay=1e6`. What does the vote become
# in each case?
#
# <details><summary>Solution</summary>
#
# Without decay all images vote alike, which gives the class's share of them. With a huge one,
# only the nearest image votes.
#
# ```python
# flat, sharp = eq_23(distances[0], decay=0), eq_23(distances[0], decay=1e6)
# print(flat, sharp)
# assert np.isclose(flat, has_class.mean(), atol=1e-4)
# assert np.isclose(sharp, has_class[distances[0].argmin()], atol=1e-4)
# ```
#
# </details>

# %% [markdown]
# **3.** The tuned scale leaves the metrics so near the identity that context can hardly show. In
# the widget, set *Scale* to 5 and λ to 3, and raise $P_0$ until no arrow is left. Then move λ. Why
# does F1 no longer change?
#
# <details><summary>Solution</summary>
#
# A class without neighbours has no context. As $P_0$ rises, the metrics approach those of λ = 0,
# and with an empty graph they equal them.
#
# ```python
# alone = ContextualMetric(context_weight=0, scale=5).fit(X, Y).metrics_
# apart = {}
# for p0 in 0.1, 0.4, 0.7:
#     joined = ContextualMetric(context_weight=3, threshold=p0, scale=5).fit(X, Y)
#     apart[p0] = np.linalg.norm(joined.metrics_ - alone) / np.linalg.norm(alone)
#     print(f"P0 = {p0}: {joined.graph_.sum()} arrows, and {apart[p0]:.0%} from λ = 0")
# assert apart[0.1] > apart[0.4] > 1e-6 > apart[0.7]
# ```
#
# </details>

# %% [markdown]
# **Next:** [the claims of both papers](claims.ipynb), each with a verdict. After that,
# [notebook 8](08_curation.ipynb) is the first of three lessons that go beyond the papers.
