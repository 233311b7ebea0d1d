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
# **Can a class's patches be so few that a person can look at them all, and still tag well?** The
# first paper's point is that few patches suffice.
#
# This notebook starts from LC2I-L1 of notebook 2, and makes six changes, one at a time. It ends
# at `Exemplars`, the tagger's model for a network's features. With $d_k$ the squared distance from
# kept patch $k$ to its nearest patch in the photo, a class's score is
#
# $$b + \sum_{k=1}^{20} w_k \, e^{-d_k / \sigma_k}$$
#
# The changes were made for DINOv2's features of real photos. The synthetic scenes are easy, so to
# see what each change is worth, set `source` to `"msrc"` or to a folder of your own.
#
# ## A toy
#
# The class *cat* keeps a face and a tail, and a photo is a point: its distances to the two. One cat
# hides its tail, and another its face.

# %%
import numpy as np

from c2i.plots import toys

toy_d = np.array([[0, 8], [7, 0], [1, 1], [3, 3], [4, 5], [7, 7]])
toy_methods = {
    "Minus the sum of the distances": lambda d: -d.sum(axis=1),
    "The sum of exp(−distance)": lambda d: np.exp(-d).sum(axis=1),
}
toy_axes = "distance to the face", "distance to the tail"
toys.scores(toy_d, [True] * 3 + [False] * 3, toy_methods, toy_axes)

# %% [markdown]
# On the left, both of those cats rank behind a photo that matches nothing well. On the right, a
# perfect match counts 1 and a missing part costs nothing more, so one good patch is enough.
#
# ## The photos
#
# Comparing variants is tuning, so the test photos stay unseen. All figures here are measured on
# **validation** photos, which are set aside from the training photos.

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
from c2i.notebook.parameters import checked_parameters, origin_of

# Refuse a wrong parameter, and turn text from papermill, such as "1e-2", into a value.
parameters = "origin features label random_state"
globals().update(checked_parameters(globals(), parameters))

# %%
from c2i.datasets import open_source
from c2i.experiments.splits import quarter_split, split_photos
from c2i.notebook import configured_features, describe, example_class, say

photos = open_source(**origin_of(globals()))
seen, _ = split_photos(photos, random_state)
train, validation = (seen[part] for part in quarter_split(seen, random_state))
label = example_class(train, validation, label)
extractor = configured_features(features, {}, source)
# A network's extractor may already make change 6, and we start without it.
plain = extractor.without_regions() if hasattr(extractor, "regions") else extractor
images, new_images = plain.patches(train), plain.patches(validation)
bags, new_bags = ([image.descriptors for image in part] for part in (images, new_images))
say(describe(photos), f"{len(train)} photos train, and {len(validation)} validate.")

# %% [markdown]
# ## The starting point: LC2I-L1
#
# Every variant has the same frame. It picks **candidate** patches, and turns their distances to
# each photo into a table of **matches**, photos × candidates. It masks each patch's own photo, as
# notebook 2 explains, and learns a weight for each column. The score is the weighted sum.
#
# A **recipe** names the parts. Each change makes a new recipe from the one before, and leaves that
# one as it is. So you can edit any change and run its cell again, to see its own effect.

# %%
from collections.abc import Callable
from dataclasses import dataclass, replace

from c2i import Collection
from c2i.notebook import OneClass, each_class, one_class
from c2i_core.distance import nearest_distances
from c2i_core.scoring import average_precision


@dataclass(frozen=True)
class Recipe:
    bags: list  # Of the training photos.
    new_bags: list  # Of the validation photos.
    candidates: Callable  # From a class to pairs of a photo and a place in its bag.
    match: Callable  # From distances to matches.
    weigh: Callable  # From matches to weights.


def tables(recipe: Recipe, one: OneClass) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the training and validation photos' matches, and which candidates count *for*."""
    sources, places = np.transpose(recipe.candidates(one))
    patches = np.array([one.bags[i][k] for i, k in zip(sources, places, strict=True)])
    D = one.masked(nearest_distances(patches, one.bags), sources)
    new_D = nearest_distances(patches, recipe.new_bags)
    return recipe.match(D, D), recipe.match(new_D, D), one.relevant[sources]


def measure(recipe: Recipe, train: Collection = train, validation: Collection = validation) -> dict:
    precisions, kept = [], []
    for one, tested in zip(each_class(train, recipe.bags), each_class(validation), strict=True):
        scores = np.zeros(len(validation))
        if one.is_learnable:
            matches, new_matches, counts_for = tables(recipe, one)
            weights = recipe.weigh(matches, counts_for, one)
            scores = new_matches @ weights
            kept.append(np.count_nonzero(weights))
        precisions.append(average_precision(tested.relevant, scores[tested.rows]))
    return {"MAP": np.nanmean(precisions), "patches per class": np.mean(kept)}


steps = {}


def step(title: str, recipe: Recipe) -> None:
    steps[title] = measure(recipe)
    print(f"{title}: MAP {steps[title]['MAP']:.3f}")


# %% [markdown]
# In LC2I-L1 the candidates are random patches of photos with the class, a match is minus the
# distance, and Eq. 5 gives the weights.

# %%
from c2i_core.solver import critical_C, solve


def random_patches(one: OneClass) -> list[tuple[int, int]]:
    rng = np.random.default_rng(random_state)
    sources = rng.choice(np.flatnonzero(one.relevant), 500)
    return [(i, rng.integers(len(one.bags[i]))) for i in sources]


def eq5(matches: np.ndarray, counts_for: np.ndarray, one: OneClass) -> np.ndarray:
    signs = np.where(counts_for, 1, -1)
    D = -signs * matches
    return signs * solve(D, one.relevant, C=min(10 * critical_C(D, one.relevant), 1e9)).weights


start = Recipe(bags, new_bags, random_patches, lambda distances, training: -distances, eq5)
step("LC2I-L1", start)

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


saturated = replace(start, match=saturating)
step("1. Matches saturate", saturated)

# %% [markdown]
# ## Change 2: patches lie on a sphere
#
# A few directions hold most of the descriptors' variance, and they decide every distance. Divide
# each principal component by the *square root* of its standard deviation, which goes halfway to
# whitening. Then scale each patch to unit length, so that a distance measures an angle.

# %%
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize


def on_sphere(bags: list, new_bags: list, exponent: float = 0.25) -> dict:
    sample = np.vstack([bag[:: -(-len(bag) // 32)] for bag in bags])
    pca = PCA(min(256, *sample.shape), svd_solver="full").fit(sample)
    variances = np.maximum(pca.explained_variance_ / pca.explained_variance_[0], 1e-3)
    return {
        name: [normalize(pca.transform(bag) / variances**exponent) for bag in part]
        for name, part in {"bags": bags, "new_bags": new_bags}.items()
    }


spherical = replace(saturated, **on_sphere(bags, new_bags))
step("2. On a sphere", spherical)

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
from c2i.models import PatchProbe
from c2i.notebook import fitted


def proposed_by(probe: PatchProbe, bags: list) -> Callable:
    log_odds = probe.decision_function(bags)

    def propose(one: OneClass) -> list[tuple[int, int]]:
        def best(i: int, count: int) -> list[tuple[int, int]]:
            scores = bags[one.rows[i]] @ probe.coef_[one.column]
            return [(i, k) for k in np.argsort(-scores)[:count]]

        positives = np.flatnonzero(one.relevant)[:175]
        likeliest = np.argsort(-log_odds[one.rows, one.column])
        confusing = likeliest[~one.relevant[likeliest]][:150]
        counts = [(i, 350 // len(positives)) for i in positives] + [(i, 1) for i in confusing]
        return [patch for i, count in counts for patch in best(i, count)]

    return propose


probe = fitted(PatchProbe(random_state=random_state), bags, train)
proposed = replace(spherical, candidates=proposed_by(probe, bags))
step("3. Proposed by a probe", proposed)

# %% [markdown]
# ## Change 4: patches are chosen one at a time
#
# An L1 penalty sets the number of patches only indirectly, and shrinks the weights that it keeps.
# So count them instead, under a logistic loss with a small L2 term. Add the candidate with which a
# **Newton step** would gain most, $\tfrac12 g^\top H^{-1} g$ for gradient $g$ and Hessian $H$.
# Refit all the weights, and drop a patch whose weight has turned to the wrong side of 0.

# %%
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from c2i.notebook import assert_equal
from c2i_core.solver import select_columns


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


taught = one_class(train, label, proposed.bags)
matches, _, counts_for = tables(proposed, taught)
chosen, likely = greedy(matches, taught.relevant, counts_for, count=3)
found = select_columns(matches, taught.relevant, 3, counts_for=counts_for)
library = expit(found.bias + matches[:, found.columns] @ found.weights)
assert_equal("equal to select_columns", likely, library, atol=1e-3)

# %% [markdown]
# The library finds the gains of all candidates in two matrix products. It does the rest here.


# %%
def one_at_a_time(targets: np.ndarray, count: int = 20) -> Callable:
    def weigh(matches: np.ndarray, counts_for: np.ndarray, one: OneClass) -> np.ndarray:
        found = select_columns(matches, targets[one.rows, one.column], count, counts_for=counts_for)
        return np.bincount(found.columns, found.weights, matches.shape[1])

    return weigh


counted = replace(proposed, weigh=one_at_a_time(train.labels))
step("4. One at a time", counted)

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
imitating = replace(counted, weigh=one_at_a_time(expit(probe.decision_function(bags) / 2)))
step("5. Imitating the probe", imitating)

# %% [markdown]
# ## Change 6: patches are pooled into regions
#
# A photo has hundreds of patches, and neighbours mostly say the same. **Ward's method** starts with
# a cluster for each patch, and keeps joining the two whose union adds least to the **spread**, the
# sum of squared distances from the clusters' means. Stop at 32 **regions**, and describe each by
# its mean patch. A patch takes part at unit length, with its place beside it, which keeps most
# regions in one piece.

# %%
from scipy.cluster.hierarchy import cut_tree, ward

from c2i.features.base import Patches
from c2i.features.regions import grid_boxes, pooled
from c2i.notebook import example_photo
from c2i.plots import photo_plots


def grid_of(image: Patches) -> tuple[int, int]:
    return len(set(image.centres[:, 1])), len(set(image.centres[:, 0]))  # Rows and columns.


def library_regions(image: Patches) -> np.ndarray:
    rows, columns = grid_of(image)
    boxes = grid_boxes(np.arange(columns + 1), np.arange(rows + 1))
    return pooled(image.descriptors, boxes, 32)["cells"].ravel()


def means(vectors: np.ndarray, regions: np.ndarray) -> np.ndarray:
    return np.array([vectors[regions == k].mean(axis=0) for k in range(regions.max() + 1)])


photo = example_photo(train, label)
image, grid = images[photo], grid_of(images[photo])
places = np.indices(grid).reshape(2, -1).T * 1.5 / max(grid)
points = np.c_[normalize(image.descriptors), places]
regions = cut_tree(ward(points), min(32, len(points))).ravel()  # A number for each patch.

# Rounding may settle a tie between two joins either way, so compare the spreads that are left.
spreads = [((points - means(points, r)[r]) ** 2).sum() for r in (regions, library_regions(image))]
assert_equal("equal to the spread of the library's regions", *spreads, rtol=0.02)
photo_plots.regions(train.paths[photo], image, regions.reshape(grid))

# %% [markdown]
# Now every bag is replaced by its regions, and the sphere and the probe are fitted anew. The index
# of a library and every search shrink with the bags. A network's patches of one object are alike,
# so their mean loses little. A mean of `classic` patches blurs their edges.

# %%
pooled_bags, new_pooled_bags = (
    [means(image.descriptors, library_regions(image)) for image in part]
    for part in (images, new_images)
)
pooled_probe = fitted(PatchProbe(random_state=random_state), pooled_bags, train)
regional = replace(
    imitating,
    **on_sphere(pooled_bags, new_pooled_bags),
    candidates=proposed_by(pooled_probe, pooled_bags),
    weigh=one_at_a_time(expit(pooled_probe.decision_function(pooled_bags) / 2)),
)
step("6. Pooled into regions", regional)

# %% [markdown]
# ## That is all of `Exemplars`
#
# The library makes change 6 only with a network's features, and skips change 5 for a class whose
# probe is clearly outdone by three patches on the training photos. It lets at most eleven patches
# count for a class, so that the strongest few carry most of the evidence. To the principal
# components of change 2 it adds each probe's direction, since a small object holds little of the
# variance. It samples the photos of a large set, and it also imitates the probe on photos without
# labels. So it keeps other patches than the recipe does, but its score is the formula at the top
# and nothing more.

# %%
from c2i import Tagger
from c2i.models import Exemplars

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
kept = model.class_patches(taught.column)


def projected(patches: np.ndarray) -> np.ndarray:
    return normalize((patches - model.origin_) @ model.axes_)


searched = [projected(bag) for bag in extractor.transform(validation)]
d = nearest_distances(projected(kept.descriptors), searched)
scores = model.intercepts_[taught.column] + np.exp(-d / kept.typical) @ kept.weights  # σ: typical.
tagger_scores = taggers[20].scores(validation)[label]
assert_equal("equal to Tagger.scores", scores, tagger_scores, atol=1e-2)

# %% tags=["nbval-ignore-output"]
import pandas as pd

from c2i.notebook import basis, table

maps = pd.Series({count: tagger.evaluate(validation).map for count, tagger in taggers.items()})
probe_scores = probe.decision_function(new_bags)
probe_map = np.nanmean(
    [average_precision(c.relevant, probe_scores[c.rows, c.column]) for c in each_class(validation)]
)
others = {
    "Exemplars": {"MAP": maps[20], "patches per class": model.n_kept_.mean()},
    "The patch probe": {"MAP": probe_map, "patches per class": 0},
}
formats = {"MAP": ".3f", "patches per class": ".0f"}
table(pd.DataFrame(steps | others).T, formats, basis(photos, features).caption)

# %% [markdown]
# A change need not help on every set, and on a few dozen validation photos a difference of 0.01 is
# noise. Here is the photo with the highest score for the class, and the matches behind that score.

# %%
from c2i.plots import charts, explanation_figure

explanation_figure(taggers[20].explain(tagger_scores.idxmax(), label))

# %% [markdown]
# ## MAP against the number of patches

# %%
curves = pd.DataFrame({"Exemplars": maps, "The patch probe": probe_map})
charts.lines(curves.rename_axis("most patches per class"), "validation MAP")

# %% [markdown]
# ## The widget
#
# Move the slider to see everything that a class keeps, and what that number of patches achieves.

# %% tags=["nbval-ignore-output"]
from c2i import widgets

widgets.exemplars_panel(taggers, validation, label)

# %% [markdown]
# ## Summary
#
# - The score is still a class-to-image distance: each kept patch seeks its nearest in the photo.
# - Which candidates are offered matters as much as how they are weighted.
# - The first few patches do most of the work. More of them add a little accuracy, at the price of
#   evidence that takes longer to read.

# %% [markdown]
# ## Exercises
#
# Edit a cell and run it again, or add one. Each solution runs in a new cell below the lesson, and
# its assertions hold for the default parameters.

# %% [markdown]
# **1.** Undo change 3 in the recipe of change 4, with
# `replace(counted, candidates=random_patches)`, and `measure` that. Do the probe's proposals still
# matter?
#
# <details><summary>Solution</summary>
#
# They do. The greedy choice can only be as good as the candidates that it is offered.
#
# ```python
# undone = measure(replace(counted, candidates=random_patches))
# print(undone["MAP"], steps["4. One at a time"]["MAP"])
# assert undone["MAP"] < steps["4. One at a time"]["MAP"]
# ```
#
# </details>

# %% [markdown]
# **2.** When does a class need patches *against* it? Make a class of the photos that show coins but
# no photographer, and `measure` it with candidates from its own photos, and then from all photos.
#
# <details><summary>Solution</summary>
#
# When something must be absent. No patch of the class's own photos can say so, but a patch of the
# photographer with a weight below 0 can.
#
# ```python
# def coins_only(part):
#     coins, man = (part.labels[:, part.classes.index(name)] for name in ("coins", "photographer"))
#     return Collection(part.paths, ["coins, no photographer"], (coins & ~man)[:, None])
#
#
# def from_all_photos(one):
#     return [(i, k) for i, bag in enumerate(one.bags) for k in range(0, len(bag), 10)]
#
#
# def from_its_own(one):
#     return [(i, k) for i, k in from_all_photos(one) if one.relevant[i]]
#
#
# parts = coins_only(train), coins_only(validation)
# base = replace(spherical, weigh=one_at_a_time(parts[0].labels))
# only_for = measure(replace(base, candidates=from_its_own), *parts)["MAP"]
# both_ways = measure(replace(base, candidates=from_all_photos), *parts)["MAP"]
# print(only_for, both_ways)
# assert both_ways > only_for + 0.05
# ```
#
# </details>

# %% [markdown]
# **3.** In change 2, set the `exponent` to 0 and to 0.5, and run that cell again each time. That is
# no whitening, and full whitening. Does either beat going halfway?
#
# <details><summary>Solution</summary>
#
# Neither does by more than the noise of so few validation photos.
#
# ```python
# by_exponent = {
#     exponent: measure(replace(saturated, **on_sphere(bags, new_bags, exponent)))["MAP"]
#     for exponent in (0, 0.25, 0.5)
# }
# print(pd.Series(by_exponent))
# assert np.isclose(by_exponent[0.25], steps["2. On a sphere"]["MAP"])
# assert max(by_exponent.values()) < by_exponent[0.25] + 0.01
# ```
#
# </details>

# %% [markdown]
# **Next:** [6. Your own photos](06_your_photos.ipynb)
