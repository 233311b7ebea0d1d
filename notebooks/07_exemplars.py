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
# # 7. Twenty patches a class
#
# The first paper's point is that few patches suffice. Can they be so few that a person can look at
# them all, and still tag well?
#
# This notebook starts from LC2I-L1 of notebook 2, and makes five changes, one at a time. It ends
# at `Exemplars`, the tagger's model for a network's features. With $d_k$ the squared distance from
# kept patch $k$ to its nearest patch in the photo, a class's score is
#
# $$b + \sum_{k=1}^{20} w_k \, e^{-d_k / \sigma_k}$$
#
# The changes were made for DINOv2's features of real photos. By default, a "patch" is there one of
# a photo's 32 **regions**: the mean of some like patches of the network. The synthetic scenes are
# easy, so to see what each change is worth, set `source` to `"voc2007"` or to a folder of your own.

# %% tags=["parameters"]
source = "scenes"  # The built-in synthetic set, another such as "msrc", or a folder of photos.
labels = None  # For a folder: its labels, if they are not found in it.
group_by = None  # "folder", "time" or a column: related photos stay on one side of a split.
gap = 60.0  # For "time": the pause in seconds that ends a group.
features = "auto"  # DINOv2, which is downloaded once. Or "classic", or "hf:NAME".
label = None  # The class to look at closely. None picks one.

# How to read the labels, where that is not plain.
image_column = None
tags_column = None
separator = None  # What separates the tags in a cell.
classes = None  # The only classes to keep.
missing = None  # "unknown" or "absent": what it means if the labels say nothing.

random_state = 0

# %%
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from c2i import Tagger, widgets
from c2i.datasets import open_source
from c2i.experiments import split_photos
from c2i.models import Exemplars, PatchProbe
from c2i.notebook import basis, configured_features, describe, example_class, say, table
from c2i.notebook.equalities import assert_equal
from c2i.notebook.parameters import checked_parameters, origin_of
from c2i.plots import charts, explanation_figure
from c2i_core.distance import mask_own_group, nearest_distances
from c2i_core.scoring import mean_average_precision
from c2i_core.solver import critical_C, select_columns, solve

# Refuse a wrong parameter, and turn text from papermill, such as "1e-2", into a value.
parameters = "origin features label random_state"
globals().update(checked_parameters(globals(), parameters))

# %% [markdown]
# ## The photos
#
# Comparing variants is tuning, so the test photos stay unseen. All figures here are measured on
# **validation** photos, which are set aside from the training photos.

# %%
photos = open_source(**origin_of(globals()))
train, validation = split_photos(split_photos(photos, random_state)[0], random_state)
label = example_class(train, validation, label)
extractor = configured_features(features, {}, source)
bags, new_bags = extractor.transform(train), extractor.transform(validation)
say(describe(photos), f"{len(train)} photos train, and {len(validation)} validate.")

# %% [markdown]
# ## The starting point: LC2I-L1
#
# Every variant has the same frame. It picks **candidate** patches, and turns their distances to
# each photo into a table of **matches**, photos × candidates. It masks each patch's own group, as
# notebook 2 explains, and learns a weight for each column. The score is the weighted sum.
#
# A **recipe** names the parts. In LC2I-L1 the candidates are random patches of photos with the
# class, a match is minus the distance, and Eq. 5 gives the weights.


# %%
def tables(recipe: dict, column: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the training and validation photos' matches, and which candidates count *for*."""
    (seen, new), known = recipe["bags"], np.flatnonzero(train.known[:, column])
    images, places = np.transpose(recipe["candidates"](column))
    patches = np.array([seen[i][k] for i, k in zip(images, places, strict=True)])
    D = nearest_distances(patches, [seen[i] for i in known])
    masked = mask_own_group(D, train.groups[known], train.groups[images])
    matches = [recipe["match"](d, masked) for d in (masked, nearest_distances(patches, new))]
    return *matches, train.labels[images, column]


def measure(recipe: dict) -> dict:
    scores, kept = np.zeros(validation.labels.shape), []
    for column, (has, known) in enumerate(zip(train.labels.T, train.known.T, strict=True)):
        if len(set(train.groups[has])) > 1 and not has[known].all():  # Else it cannot be learned.
            matches, new_matches, counts_for = tables(recipe, column)
            weights = recipe["weigh"](matches, counts_for, column)
            scores[:, column] = new_matches @ weights
            kept.append(np.count_nonzero(weights))
    found = mean_average_precision(validation.labels, scores, known=validation.known)
    return {"MAP": found, "patches per class": np.mean(kept)}


def random_patches(column: int) -> list[tuple[int, int]]:
    rng = np.random.default_rng(random_state)
    images = rng.choice(np.flatnonzero(train.labels[:, column]), 500)
    return [(i, rng.integers(len(bags[i]))) for i in images]


def eq5(matches: np.ndarray, counts_for: np.ndarray, column: int) -> np.ndarray:
    signs, relevant = np.where(counts_for, 1, -1), train.labels[train.known[:, column], column]
    D = -signs * matches
    return signs * solve(D, relevant, C=min(10 * critical_C(D, relevant), 1e9)).weights


recipe = {"bags": (bags, new_bags), "candidates": random_patches, "weigh": eq5}
recipe["match"] = lambda distances, training: -distances
steps = {"LC2I-L1": measure(recipe)}

# %% [markdown]
# ## Change 1: matches saturate
#
# In a sum of distances, the difference between a far match and a very far one counts as much as
# that between a near match and a far one. But both only say that the thing is absent. So let a
# match be $e^{-d/\sigma}$, which is 1 for a twin and near 0 for anything unlike the patch. Each
# patch has its own $\sigma$, since a patch of sky finds near matches more easily than a wheel.


# %%
def saturating(distances: np.ndarray, training: np.ndarray) -> np.ndarray:
    near = np.quantile(training, 0.1, axis=0)
    sigma = 0.6 * np.maximum(near, 0.05 * np.median(near))  # A flat patch would get 0.
    return np.exp(-distances / sigma)


recipe["match"] = saturating
steps["1. Matches saturate"] = measure(recipe)

# %% [markdown]
# ## Change 2: patches lie on a sphere
#
# A few directions hold most of the descriptors' variance, and they decide every distance. Divide
# each principal component by the *square root* of its standard deviation, which goes halfway to
# whitening. Then scale each patch to unit length, so that a distance measures an angle.

# %%
sample = np.vstack([bag[:: -(-len(bag) // 32)] for bag in bags])
pca = PCA(min(256, *sample.shape), svd_solver="full").fit(sample)
variances = np.maximum(pca.explained_variance_ratio_ / pca.explained_variance_ratio_[0], 1e-3)
recipe["bags"] = [
    [normalize(pca.transform(bag) / variances**0.25) for bag in part] for part in (bags, new_bags)
]
steps["2. On a sphere"] = measure(recipe)

# %% [markdown]
# ## Change 3: a probe proposes the candidates
#
# Most random patches show background. A **patch probe** is a linear classifier of patches, whose
# log odds for a photo are a soft maximum of its patches' scores. It is accurate, but it has no
# patches to show. Its direction does tell which patches are worth trying.
#
# Take the best patches of the photos with the class. Also take the best patch of each photo that
# comes closest to fooling the probe. These may count **against** the class, with a weight below 0.

# %%
probe = PatchProbe(random_state=random_state).fit(bags, train.labels, known=train.known)
log_odds = probe.decision_function(bags)


def proposed_patches(column: int) -> list[tuple[int, int]]:
    def best(i: int, count: int) -> list[tuple[int, int]]:
        return [(i, k) for k in np.argsort(-bags[i] @ probe.coef_[column])[:count]]

    has = train.labels[:, column]
    positives, negatives = np.flatnonzero(has)[:175], np.flatnonzero(train.known[:, column] & ~has)
    confusing = negatives[np.argsort(-log_odds[negatives, column])[:150]]
    counts = [(i, 350 // len(positives)) for i in positives] + [(i, 1) for i in confusing]
    return [patch for i, count in counts for patch in best(i, count)]


recipe["candidates"] = proposed_patches
steps["3. Proposed by a probe"] = measure(recipe)

# %% [markdown]
# ## Change 4: patches are chosen one at a time
#
# An L1 penalty sets the number of patches only indirectly, and shrinks the weights that it keeps.
# So count them instead, under a logistic loss with a small L2 term. Add the candidate with which a
# **Newton step** would gain most, $\tfrac12 g^\top H^{-1} g$ for gradient $g$ and Hessian $H$.
# Refit all the weights, and drop a patch whose weight has turned to the wrong side of 0.


# %%
def greedy(matches: np.ndarray, relevant: np.ndarray, counts_for: np.ndarray, count: int) -> tuple:
    signs, untried = np.where(counts_for, 1, -1), list(range(matches.shape[1]))
    chosen, weights, likely = np.empty(0, int), np.empty(0), np.full(len(matches), relevant.mean())

    def gain(k: int) -> float:
        design = np.c_[matches[:, chosen], matches[:, k], np.ones(len(matches))]
        ridge = np.r_[np.full(len(chosen) + 1, 1e-3), 0]  # The bias is free.
        g = design.T @ (likely - relevant) + ridge * np.r_[weights, 0, 0]
        H = design.T * (likely * (1 - likely)) @ design + np.diag(ridge)
        return g @ np.linalg.solve(H, g) / 2 if g[-2] * signs[k] < 0 else 0

    while len(chosen) < count and gain(best := max(untried, key=gain)) > 1e-6:
        untried.remove(best)
        chosen, holds = np.r_[chosen, best], np.r_[np.full(len(chosen), True), False]
        while not holds.all():
            model = LogisticRegression(C=1e3, solver="newton-cholesky", tol=1e-10)
            weights = model.fit(matches[:, chosen].astype(float), relevant).coef_[0]
            likely = model.predict_proba(matches[:, chosen].astype(float))[:, 1]
            holds = weights * signs[chosen] > 0
            chosen = chosen[holds]
    return chosen, likely


column = train.classes.index(label)
matches, _, counts_for = tables(recipe, column)
relevant = train.labels[train.known[:, column], column]
chosen, likely = greedy(matches, relevant, counts_for, count=3)
found = select_columns(matches, relevant, 3, counts_for=counts_for)
library = expit(found.bias + matches[:, found.columns] @ found.weights)
assert_equal("equal to select_columns", likely, library, atol=1e-3)

# %% [markdown]
# The library finds the gains of all candidates in two matrix products. It does the rest here.


# %%
def one_at_a_time(targets: np.ndarray, count: int = 20) -> Callable:
    def weigh(matches: np.ndarray, counts_for: np.ndarray, column: int) -> np.ndarray:
        own = targets[train.known[:, column], column]
        found = select_columns(matches, own, count, counts_for=counts_for)
        return np.bincount(found.columns, found.weights, matches.shape[1])

    return weigh


recipe["weigh"] = one_at_a_time(train.labels)
steps["4. One at a time"] = measure(recipe)

# %% [markdown]
# ## Change 5: the weights imitate the probe
#
# Twenty patches that were chosen from 500 can separate the training labels by luck. The probe's
# probabilities say more than a yes or no does: which photos are clear, and which only nearly show
# the class. Halving its log odds brings those differences out. The probe is only a teacher, and
# has no part in the score.
#
# This helps only if the teacher knows better. With a network's features it does. With `classic`
# features, as on the scenes, no linear rule describes most classes, and this change does harm.

# %%
recipe["weigh"] = one_at_a_time(expit(log_odds / 2))
steps["5. Imitating the probe"] = measure(recipe)

# %% [markdown]
# ## That is all of `Exemplars`
#
# The library skips change 5 for a class whose probe is clearly outdone by three patches on the
# training photos. It lets at most eleven patches count for a class, so that the strongest few carry
# most of the evidence. To the principal components of change 2 it adds each probe's direction,
# since a small object holds little of the variance. It samples the photos of a large set, and it
# also imitates the probe on photos without labels. So it keeps other patches than the recipe does,
# but its score is the formula at the top and nothing more.

# %%
taggers = {
    count: Tagger(
        features=extractor,
        model=Exemplars(n_patches=count, random_state=random_state),
        calibrate=False,
        check_duplicates=False,
    ).fit(train)
    for count in (1, 2, 3, 5, 10, 20, 40)
}
model = taggers[20].model_
kept = model.class_patches(column)


def on_sphere(patches: np.ndarray) -> np.ndarray:
    return normalize((patches - model.origin_) @ model.axes_)


d = nearest_distances(on_sphere(kept.descriptors), [on_sphere(bag) for bag in new_bags])
scores = model.intercepts_[column] + np.exp(-d / kept.typical) @ kept.weights  # σ is `typical`.
library = taggers[20].scores(validation)[label]
assert_equal("equal to Tagger.scores", scores, library, atol=1e-2)

# %% tags=["nbval-ignore-output"]
maps = pd.Series({count: tagger.evaluate(validation).map for count, tagger in taggers.items()})
probe_scores = probe.decision_function(new_bags)
probe_map = mean_average_precision(validation.labels, probe_scores, known=validation.known)
steps["Exemplars"] = {"MAP": maps[20], "patches per class": model.n_kept_.mean()}
steps["The patch probe"] = {"MAP": probe_map, "patches per class": 0}
formats = {"MAP": ".3f", "patches per class": ".0f"}
table(pd.DataFrame(steps).T, formats, basis(photos, features).caption)

# %% [markdown]
# A change need not help on every set, and on a few dozen validation photos a difference of 0.01 is
# noise. Here is the photo with the highest score for the class, and the matches behind that score.

# %%
explanation_figure(taggers[20].explain(library.idxmax(), label))

# %% [markdown]
# ## MAP against the number of patches

# %%
curves = pd.DataFrame({"Exemplars": maps, "The patch probe": probe_map})
charts.lines(curves.rename_axis("most patches per class"), "validation MAP")

# %% [markdown]
# ## The widget
#
# Move the slider to see everything that a class keeps, and what that number of patches achieves.

# %%
widgets.exemplars_panel(taggers, validation, label)

# %% [markdown]
# ## Summary
#
# - The score is still a class-to-image distance: each kept patch seeks its nearest in the photo.
# - Which candidates are offered matters as much as how they are weighted.
# - The first few patches do most of the work. More of them add a little accuracy, at the price of
#   evidence that takes longer to read.
#
# ## Things to try
#
# 1. Undo one early change in the final recipe, such as `recipe["candidates"] = random_patches`,
#    and call `measure(recipe)`. Does it matter more now than when it was made?
# 2. In `proposed_patches`, leave out the `confusing` photos. Which classes suffer? Look for pairs
#    that resemble each other, such as cows and horses.
# 3. Replace the exponent 0.25 of change 2 by 0 and by 0.5: no whitening, and full whitening.
